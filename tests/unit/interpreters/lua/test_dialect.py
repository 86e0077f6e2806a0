"""What a script can say and reach: Karmada's dialect, the `kube` library, and nothing else."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua.protocol import ScriptRequest

PRELUDE = (
    "local kube = require('kube') local function keys(t) local s = '' for k in pairs(t) do s = s .. k end return s end "
)


@pytest.fixture(scope="module")
def pool():
    with LuaPool(workers=1) as pool:
        yield pool


def run(pool, body, argument=None):
    """`body` starts on line 2."""
    return pool.run("test", ScriptRequest(f"{PRELUDE} function F(a)\n{body}\nend", "F", [argument]))


def value(pool, body, argument=None):
    reply = run(pool, body, argument)
    assert reply.failure is None
    return reply.values[0]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return 6 / 2 .. ''", "3"),
        ("return '10' + 1", 11),
        ("return string.format('%v %%v %d %s', true, 2.5, 3)", "true %v 2 3"),
        ("return math.huge < 1 / 0", True),
        ("return {0.1, 2 ^ 53, -7, 1e300}", [0.1, 2**53, -7, 1e300]),
        ("for i = 1, 3 do if i < 3 then goto continue end do return i end ::continue:: end", 3),
        (r"return 'a\.b\x41\65\n\\.'", "a.bx41A\n\\."),
        (r"return [[\.{]] .. [=[]]}]=] -- it's {", r"\.{]]}"),
        ("--[[ { ' \n ]] return '{' .. \"'}\"", "{'}"),
        (r"return 'é\255\0\"'", 'é\ufffd\0"'),
        ("local t = {} t.z = 1 t.a = 1 t.m = 1 t.z = 2 return keys(t)", "zam"),
        ("local t = {z = 1, a = {y = 1}, 'first'} t.y = 1 t.b = 1 return keys(t)", "1zayb"),
        ("return keys{z = 1, a = 1}", "za"),
        ("local t = {a = 1, b = 1} local n = 0 for k in pairs(t) do t.b = nil n = n + 1 end return n", 1),
        ("local t = {} table.insert(t, 1, 'b') table.insert(t, 1, 'a') table.insert(t, 9, 'c') return keys(t)", "129"),
        ("local t = {1, 2, 3} table.remove(t, 7) table.remove(t, 1) table.remove(t) return t", [2]),
        ("return {table.getn({1, 2}), table.maxn({[5] = 1}), math.mod(7, 4), unpack({8, 9})}", [2, 5, 3, 8, 9]),
        ("return {pcall(error, 'no', 0)}", [False, "no"]),
        ("return {xpcall(function() error('no', 0) end, string.upper)}", [False, "NO"]),
        ("function string.twice(s) return s .. s end return ('a'):twice()", "aa"),
        ("print('ignored') return os.date('!%Y-%m-%d', os.time({year = 2024, month = 2, day = 29}))", "2024-02-29"),
        ("local shared = {1} return {shared, shared}", [[1], [1]]),
    ],
)
def test_scripts_mean_what_they_do_in_karmada(pool, body, expected):
    assert value(pool, body) == expected


def test_the_keys_of_an_input_come_sorted(pool):
    assert value(pool, "return keys(a)", dict.fromkeys("qwerty", 1)) == "eqrtwy"


def test_nulls_vanish_and_lists_close_up(pool):
    assert value(pool, "return {#a.list, keys(a)}", {"list": [1, None, 2], "none": None}) == [2, "list"]


@pytest.mark.parametrize(
    ("body", "failure", "line"),
    [
        ("local t = {\n}\nreturn a.status.phase", "attempt to index field 'status' (a nil value)", 4),
        ("\nerror('no phase')", "no phase", 3),
        ("\nerror({})", "raised a table value as an error", 3),
        ("\nfor k in pairs(a.missing) do end", "bad argument #1 to 'pairs' (table expected, got nil)", 3),
        ("local t = {}\nt[nil] = 1", "table index is nil", 3),
        ("\nlocal t {}", "unexpected symbol near '{'", 3),
        ("\nlocal s = ('a'):gsub('a', 'b')", "string.gsub is not available to interpreters", 3),
        ("\nlocal n = kube.resourceAdd(1)", "kube.resourceAdd: a quantity must be a string or nil", 3),
        ("\nlocal n = kube.getResourceQuantity('-1')", "kube.getResourceQuantity: the quantity is negative", 3),
        ("\nlocal n = kube.getPodDependencies({spec = {volumes = 1}}, nil)", "cannot read its arguments", 3),
        ("return {1, nil, 3}", "a list with gaps", None),
        ("return {1, a = 2}", "both a list and a map", None),
        ("return {0 / 0}", "NaN", None),
        ("return {keys}", "cannot hold a function", None),
    ],
)
def test_a_failure_gives_its_cause_and_line(pool, body, failure, line):
    reply = run(pool, body, {})
    assert failure in reply.failure
    assert reply.line == line


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("resourceAdd()", "0"),
        ("resourceAdd('1Gi', nil, '512Mi')", "1536Mi"),
        ("resourceAdd('0', '1Ki', '1024')", "2Ki"),
        ("resourceAdd('1024', '1Ki')", "2048"),
        ("resourceAdd('250m', '1')", "1250m"),
        ("resourceAdd('1e3', '1e3')", "2e3"),
        ("getResourceQuantity(nil)", 0),
        ("getResourceQuantity('1Ki')", 1024),
        ("getResourceQuantity('1.5Gi')", 1610612736),
        ("getResourceQuantity('2k')", 2000),
        ("getResourceQuantity('700m')", 0.7000000000000001),
        ("getResourceQuantity('0.25')", 0.25),
        ("accuratePodRequirements({})", None),
        ("getPodDependencies({spec = {containers = {{name = 'a', env = {}}}}}, 'shop')", None),
        (
            "accuratePodRequirements({spec = {containers = {{resources = {limits = {cpu = 2}}}}}})",
            {"resourceRequest": {"cpu": "2"}},
        ),
        (
            "getPodDependencies({spec = {imagePullSecrets = {{name = 'pull'}}}}, nil)",
            [{"apiVersion": "v1", "kind": "Secret", "namespace": "default", "name": "pull"}],
        ),
    ],
)
def test_the_kube_library(pool, call, expected):
    assert value(pool, f"return kube.{call}") == expected


def test_nothing_that_a_call_changes_reaches_the_next(pool):
    value(pool, "left = 1 string.upper = nil table.concat = nil math.pi = 3 os.time = nil kube.resourceAdd = nil")
    after = "return {left == nil, ('a'):upper(), table.concat({1, 2}), math.pi > 3, os.time() > 0, kube.resourceAdd()}"
    assert value(pool, after) == [True, "A", "12", True, True, "0"]


def test_a_script_reaches_only_tables_and_functions_of_the_listed_libraries(pool):
    survey = """
        local found = {}
        for name, member in pairs(_G) do found[name] = type(member) end
        for name in pairs(os) do found['os.' .. name] = 'function' end
        return found
    """
    found = value(pool, survey)
    assert {name for name, kind in found.items() if kind != "function"} == {
        *("_G", "_VERSION", "math", "os", "string", "table")
    }
    assert {name for name in found if name.startswith("os.")} == {"os.date", "os.time"}


@pytest.mark.parametrize(
    "attempt",
    [
        *(f"require('{name}')" for name in ("io", "debug", "python", "package", "coroutine")),
        *(f"{name}('return 1')" for name in ("load", "loadstring", "loadfile", "dofile", "getfenv", "getmetatable")),
        "string.dump(keys)",
        "require('os').getenv('TZ')",
    ],
)
def test_the_ways_to_files_programs_and_python_are_closed(pool, attempt):
    assert run(pool, f"local reached = {attempt}").line == 2


def test_an_error_in_python_reaches_the_script_as_text(pool):
    assert (
        value(pool, "return type(select(2, pcall(kube.getPodDependencies, {spec = {volumes = 1}}, 'a')))") == "string"
    )


def test_bytecode_is_refused(pool):
    assert pool.run("test", ScriptRequest("\x1bLuaR\0", "F")).failure
