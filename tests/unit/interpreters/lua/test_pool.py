"""The limits on a script, and the lives of the workers."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua.protocol import ScriptRequest
from support.waiting import until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
ENDLESS = "while true do end"


@pytest.fixture
def pool():
    with LuaPool() as pool:
        yield pool


def run(pool, body, *arguments, owner="test"):
    """`body` starts on line 2."""
    return pool.run(owner, ScriptRequest(f"function F(a, b)\n{body}\nend", "F", list(arguments)))


def state_and_parent(pid):
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return "Z", 0
    return state, int(parent)


def workers_of(parent):
    pids = [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()]
    children = [pid for pid in pids if state_and_parent(pid)[1] == parent]
    return {pid for pid in children if b"lua.worker" in Path(f"/proc/{pid}/cmdline").read_bytes()}


@pytest.fixture
def new_workers():
    before = workers_of(os.getpid())
    return lambda: workers_of(os.getpid()) - before


MISTAKES = {
    "endless loop": (ENDLESS, "CPU time", 2),
    "loop in pcall": (f"while true do pcall(function() {ENDLESS} end) end", "CPU time", 2),
    "looping xpcall handler": (f"xpcall(error, function() {ENDLESS} end)", "CPU time", 2),
    "doubling string": ("local s = 'x' while true do s = s .. s end", "memory", 2),
    "growing table": ("local t = {} while true do t[#t + 1] = a .. #t end", "memory", 2),
    "memory in pcall": (
        "while true do pcall(function() local s = a while true do s = s .. s end end) end",
        "memory",
        2,
    ),
    "memory around kube": (
        "local t = {} while true do t[#t + 1] = a .. #t .. require('kube').resourceAdd('1') end",
        "memory",
        2,
    ),
    "recursion": ("local function f() return 1 + f() end return f()", "stack overflow|memory", 2),
    "string.rep": ("local s = ('x'):rep(2e9)", "string.rep is not available", 2),
    "cyclic result": ("local t = {} t.t = t return t", "contains itself", None),
    "deep result": ("local t = {} for i = 1, 5000 do t = {t} end return t", "nested more than", None),
    "huge result": ("local t = {a} for i = 1, 40 do t = {t, t} end return t", "larger than 4 MiB", None),
    "slow pattern": ("return a:find('.-.-.-.-.-b')", "slow string pattern", None),
}


@pytest.mark.parametrize(("body", "causes", "line"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_fails_its_call_and_the_pool_goes_on(pool, body, causes, line):
    reply = run(pool, body, "a" * 100_000)
    assert any(cause in reply.failure for cause in causes.split("|")), reply.failure
    assert reply.line == line
    assert run(pool, "return a + b", 1, 2).values == [3]


def test_a_loop_outside_any_function_is_stopped_too(pool):
    assert "CPU time" in pool.run("test", ScriptRequest(ENDLESS, "F")).failure


def test_garbage_of_earlier_calls_does_not_count_against_a_call(pool):
    for attempt in range(12):
        assert run(pool, "big = 'x' for i = 1, 23 do big = big .. big end return #big", attempt).values == [2**23]


def test_a_repeated_call_gives_an_equal_result_that_shares_nothing(pool):
    run(pool, "return a", {"n": 1}).values[0]["n"] = 2
    assert run(pool, "return a", {"n": 1}).values == [{"n": 1}]


def test_a_call_that_reads_chance_or_the_clock_is_not_remembered(pool):
    assert len({run(pool, "return math.random()").values[0] for attempt in range(5)}) > 1
    first = run(pool, "return os.time()").values
    until(lambda: run(pool, "return os.time()").values != first, "the time moves on")


def test_threads_get_their_own_answers(pool):
    with ThreadPoolExecutor(8) as threads:
        replies = threads.map(lambda n: run(pool, "return a * 2", n, owner=f"owner-{n % 6}"), range(200))
        assert [reply.values for reply in replies] == [[n * 2] for n in range(200)]


@on_linux
def test_one_customizations_loops_hold_one_worker_and_delay_no_other(pool, new_workers):
    with ThreadPoolExecutor(30) as threads:
        loops = [threads.submit(run, pool, ENDLESS, owner="looping") for attempt in range(30)]
        until(new_workers, "a worker starts")
        assert run(pool, "return 1", owner="sound").values == [1]
        assert sum(loop.done() for loop in loops) < 15
        assert len(new_workers()) <= 2
        pool.close()
        assert all(loop.result().failure for loop in loops)
    assert not new_workers()


@on_linux
def test_time_spent_waiting_for_the_cpu_does_not_count(pool, new_workers):
    run(pool, "return 1")
    (worker,) = new_workers()
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(run, pool, "local n = 0 for i = 1, 5e6 do n = n + 1 end return n")
        until(lambda: state_and_parent(worker)[0] == "R" or call.done(), "it runs")
        os.kill(worker, signal.SIGSTOP)
        with LuaPool() as other:  # This call outlasts both of a worker's limits on time.
            assert "slow string pattern" in run(other, MISTAKES["slow pattern"][0], "a" * 100_000).failure
        os.kill(worker, signal.SIGCONT)
        assert call.result().values == [5_000_000]


@on_linux
def test_workers_start_on_demand_and_a_dead_one_is_replaced(pool, new_workers):
    assert not new_workers()
    run(pool, "return 1")
    (worker,) = new_workers()
    os.kill(worker, signal.SIGKILL)
    os.waitid(os.P_PID, worker, os.WEXITED | os.WNOWAIT)
    assert run(pool, "return 2").values == [2]


@on_linux
def test_a_worker_that_grew_large_is_not_kept(pool, new_workers):
    assert run(pool, "big = {} for i = 1, 30 do big[i] = a .. i end return #big", "x" * 2**20).values == [30]
    assert not new_workers()


@on_linux
def test_a_worker_inherits_no_variables(pool, new_workers, monkeypatch):
    monkeypatch.setenv("K8S_AUTH_API_KEY", "hunter2")
    run(pool, "return 1")
    (worker,) = new_workers()
    assert b"hunter2" not in Path(f"/proc/{worker}/environ").read_bytes()


def test_a_worker_that_cannot_start_says_why_and_is_tried_again(pool, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/nonexistent/python")
        assert "did not start" in run(pool, "return 1").failure
    assert run(pool, "return 1").values == [1]


@on_linux
def test_a_worker_dies_with_a_killed_parent_even_if_a_fork_holds_its_input():
    program = f"""
import os, sys
from {LuaPool.__module__} import LuaPool
from {ScriptRequest.__module__} import ScriptRequest
pool = LuaPool()
pool.run("test", ScriptRequest("function F() end", "F"))
if os.fork():
    print("started", flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"started\n"
        (worker,) = workers_of(parent.pid)
        parent.kill()
        until(lambda: state_and_parent(worker)[0] == "Z", "the worker has died")
