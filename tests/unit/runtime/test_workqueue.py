"""The queue of due keys, on an event loop whose clock jumps ahead whenever all tasks wait."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import selectors

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.workqueue import Priority, WorkQueue

LOW, NORMAL, HIGH = Priority


class SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for ever"
        self.now += timeout
        return []


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.skipping = SkippingSelector()
        super().__init__(self.skipping)

    def time(self):
        return self.skipping.now


class Bench:
    """A running queue. A reconcile takes `seconds[key]`, and raises `errors[key]`."""

    def __init__(self, loop, **settings):
        self.reconciles, self.seconds, self.errors = [], {}, {}
        self.expecting = set()
        self.queue = WorkQueue(self._handle, expects_edits=self.expecting.__contains__, **settings)
        self.task = loop.create_task(self.queue.run())
        self._loop = loop

    async def _handle(self, key):
        self.reconciles.append((key, self._loop.time()))
        await asyncio.sleep(self.seconds.get(key, 0))
        if key in self.errors:
            raise self.errors[key]

    def after(self, seconds, *actions):
        """Does `actions`, lets `seconds` go by, and returns the keys of all reconciles so far."""

        async def run():
            for action in actions:
                action()
            await asyncio.sleep(seconds)

        self._loop.run_until_complete(run())
        return [key for key, _time in self.reconciles]

    def adding(self, *keys, priority=HIGH):
        return lambda: [self.queue.add(key, priority) for key in keys]

    def stop(self):
        self.task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self.task)


@pytest.fixture
def bench():
    """Two reconciles at once in each lane. A key's first letter is its lane."""
    with contextlib.closing(SkippingLoop()) as loop:
        running = Bench(loop, width=2, lane_of=lambda key: key[0])
        yield running
        running.stop()


def test_a_burst_of_normal_adds_becomes_one_reconcile(bench):
    for _ in range(4):
        bench.after(0.01, bench.adding("a", priority=NORMAL))
    assert (bench.queue.is_queued("a"), bench.after(60), bench.queue.depth) == (True, ["a"], 0)


def test_adds_during_a_reconcile_lead_to_one_more_after_it(bench):
    bench.seconds["a"] = 5
    bench.after(1, bench.adding("a"))
    bench.after(60, bench.adding("a", "a"), bench.adding("a", priority=NORMAL))
    assert bench.reconciles == [("a", 0), ("a", 5)]


def test_urgent_keys_go_first_and_an_urgent_add_promotes_a_normal_one(bench):
    reconciles = bench.after(1, bench.adding("a1", "a2", priority=NORMAL), bench.adding("a3", "a2"))
    assert reconciles == ["a3", "a2", "a1"]


def test_a_full_lane_holds_up_no_other(bench):
    bench.seconds = {"a1": 100, "a2": 100}
    assert bench.after(1, bench.adding("a1", "a2", "a3", "b")) == ["a1", "a2", "b"]
    assert bench.queue.depth == 3


def test_a_normal_key_is_not_starved_by_urgent_ones(bench):
    urgent = [f"a{number}" for number in range(100)]
    bench.seconds = dict.fromkeys(urgent, 1) | {"a0": 0.5}  # So that the lane is never empty.
    assert "a" in bench.after(12, bench.adding(*urgent), bench.adding("a", priority=NORMAL))


def test_a_few_spare_keys_go_with_the_normal_ones(bench):
    assert bench.after(0.1, bench.adding("a1", "a2", priority=LOW), bench.adding("a3")) == ["a3", "a1", "a2"]


def test_many_spare_keys_wait_for_a_burst_to_end_unless_there_is_news_of_them(bench):
    bench.after(0, bench.adding("a1", "a2", "a3", "a4", priority=LOW))
    for _ in range(20):
        bench.after(0.1, bench.adding("a"))
    assert set(bench.after(0.1, bench.adding("a4", priority=NORMAL))) == {"a", "a4"}
    assert [key for key in bench.after(1) if key != "a"] == ["a4", "a1", "a2", "a3"]


@pytest.mark.parametrize(("gap", "prompt"), [(0.25, 40), (0.02, 2)])
def test_a_follow_up_overtakes_a_resync_and_waits_only_for_a_flood_of_edits(bench, gap, prompt):
    resync = [f"a-resync{number}" for number in range(10)]
    bench.after(0, bench.adding(*resync, priority=LOW))
    for number in range(40):
        bench.after(0.001, bench.adding(f"a{number}"))
        bench.after(gap, lambda number=number: bench.queue.follow_up(f"a-status{number}"))
    assert len([key for key in bench.after(0) if "status" in key]) == prompt
    assert len(bench.after(1)) == 90


def test_a_follow_up_waits_while_its_lane_expects_edits_however_slowly_they_come(bench):
    bench.expecting.add("a")
    bench.after(20, lambda: [bench.queue.follow_up(key) for key in ("a1", "b1")], bench.adding("a2", priority=NORMAL))
    assert sorted(bench.after(0)) == ["a2", "b1"]
    assert bench.after(0.1, bench.expecting.clear)[2:] == ["a1"]


def test_edits_that_wait_are_a_backlog_and_retries_are_none(bench):
    keys, seen = ["a1", "a2", "a3", "a4"], []
    bench.seconds, bench.errors = dict.fromkeys(keys, 100), dict.fromkeys(keys, FlotillaError("refused"))
    bench.after(1, bench.adding(*keys))
    for _ in range(2):
        bench.after(449, lambda: seen.append((bench.queue.has_urgent, bench.queue.has_backlog("a"))))
    assert seen == [(True, True), (True, False)]


def test_the_lag_is_the_wait_of_the_oldest_key_that_is_not_spare(bench):
    lags = []
    bench.seconds = {"a1": 5, "a2": 5}
    bench.after(1, bench.adding("a1", "a2"), bench.adding("a3", priority=LOW))
    bench.after(
        2, lambda: lags.append(max(bench.queue.lags().values(), default=0)), bench.adding("a4", priority=NORMAL)
    )
    bench.after(9, lambda: lags.append(max(bench.queue.lags().values(), default=0)))
    bench.after(0, lambda: lags.append(max(bench.queue.lags().values(), default=0)))
    assert lags == [1, 3, 0]


def test_the_lag_keeps_counting_when_a_key_is_promoted_or_in_its_reconcile(bench):
    lags = []
    bench.seconds = {"a1": 5, "a2": 5, "a3": 5}
    bench.after(1, bench.adding("a1", "a2"))
    bench.after(2, bench.adding("a3", priority=NORMAL))
    bench.after(1, bench.adding("a3"), bench.adding("a1", priority=NORMAL))
    bench.after(2, lambda: lags.append(bench.queue.lags()))
    bench.after(0, lambda: lags.append(bench.queue.lags()))
    assert lags == [{"a1": 4, "a2": 4, "a3": 3}, {"a1": 3, "a3": 5}]


def test_overdue_spare_keys_take_turns_in_one_place_of_a_lane_that_is_never_calm(bench):
    spare = [f"a{number}" for number in range(9)]
    bench.seconds = dict.fromkeys(spare, 1)
    bench.after(0, bench.adding(*spare, priority=LOW))
    for _ in range(325):
        bench.after(0.1, bench.adding("a"))
    assert [time for key, time in bench.reconciles if key in spare] == pytest.approx([30, 31, 32], abs=0.1)
    assert len([key for key, _time in bench.reconciles if key == "a"]) == 325


def test_a_failure_is_retried_without_limit_and_with_capped_back_off(bench):
    bench.errors["a"] = FlotillaError("refused")
    bench.after(100_000, bench.adding("a"))
    gaps = [later - earlier for (_, earlier), (_, later) in itertools.pairwise(bench.reconciles)]
    assert gaps[:3] == pytest.approx([0.1, 0.2, 0.4])
    assert (max(gaps), gaps[-1]) == pytest.approx((30, 30))
    assert bench.queue.failures == {"a": (len(bench.reconciles), "refused")}


def test_a_failure_counts_as_due_only_for_its_first_tries(bench):
    bench.errors["a"] = FlotillaError("refused")
    bench.after(0.05, bench.adding("a"))
    assert bench.queue.depth == 1
    bench.after(1)
    assert bench.queue.depth == 0


def test_an_add_cuts_the_back_off_short_and_success_ends_the_retries(bench):
    bench.errors["a"] = FlotillaError("refused")
    failed = len(bench.after(100, bench.adding("a")))
    bench.errors.clear()
    assert len(bench.after(0.01, bench.adding("a"))) == failed + 1
    assert (len(bench.after(100)), bench.queue.failures) == (failed + 1, {})


def test_an_unexpected_error_is_reported_without_its_text(bench):
    bench.errors["a"] = KeyError("hunter2")
    assert bench.after(0.01, bench.adding("a", "a2")) == ["a", "a2"]
    message = bench.queue.failures["a"].message
    assert message.startswith("unexpected KeyError at test_workqueue.py:") and "hunter2" not in message


def test_the_earliest_timer_wins_and_only_an_awaited_one_is_due(bench):
    queue = bench.queue
    bench.after(1, *(lambda delay=delay: queue.add_after("a", delay) for delay in (9, 5, 7)))
    bench.after(1, lambda: queue.add_after("b", 2, awaited=True))
    assert (queue.is_queued("a"), queue.is_queued("b")) == (False, True)
    bench.after(60)
    assert bench.reconciles == [("b", 3), ("a", 5)]


def test_stopping_cancels_reconciles_and_timers(bench):
    bench.seconds["a"], bench.errors["a"] = 5, FlotillaError("too late")
    bench.after(1, bench.adding("a"), lambda: bench.queue.add_after("b", 5))
    bench.stop()
    assert (bench.after(60), bench.queue.failures, bench.queue.is_queued("b")) == (["a"], {}, False)
