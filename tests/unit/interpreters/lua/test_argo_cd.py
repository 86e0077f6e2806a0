"""Health scripts in Argo CD's dialect, from a folder."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.interpret import interpret
from support.customizations import customization, widget

WIDGETS = "example.com/Widget"


@pytest.fixture(scope="module")
def lua():
    with LuaPool(workers=1) as pool:
        yield pool


@pytest.fixture
def judge(lua, tmp_path):
    def run(scripts, obj=None, customizations=None):
        for place, source in scripts.items():
            (tmp_path / place).mkdir(parents=True, exist_ok=True)
            (tmp_path / place / "health.lua").write_text(source)
        result = interpret(lua, customizations, "InterpretHealth", obj or widget(), health_scripts=tmp_path)
        return result["health_state"], result["health_reason"]

    return run


def saying(status, message="'why'"):
    return f"return {{status = '{status}', message = {message}}}"


@pytest.mark.parametrize(
    ("status", "state", "reason", "when_behind"),
    [
        ("Healthy", "Healthy", "", "Progressing"),
        ("Suspended", "Healthy", "Suspended: why", "Healthy"),
        ("Progressing", "Progressing", "why", "Progressing"),
        ("Missing", "Progressing", "Missing: why", "Progressing"),
        ("Degraded", "Failed", "Degraded: why", "Progressing"),
        ("Unknown", "Unknown", "Unknown: why", "Progressing"),
    ],
)
def test_each_status_has_a_state_unless_it_is_of_an_older_generation(judge, status, state, reason, when_behind):
    assert judge({WIDGETS: saying(status)}) == (state, reason)
    behind = widget(metadata={"name": "web", "generation": 2}, status={"observedGeneration": 1})
    assert judge({}, behind)[0] == when_behind


def test_the_most_specific_script_answers_and_karmadas_before_any(judge):
    for place in ("_/_", "_.com/_", "example.com/_", "example.com/Widget_", WIDGETS):
        assert judge({place: saying("Progressing", f"'{place}'")}, widget(apiVersion="example.com/v7"))[1] == place
    boolean = customization(healthInterpretation="function InterpretHealth() return true end")
    assert judge({}, customizations=boolean) == ("Healthy", "")


def test_a_script_reads_obj_may_use_gsub_and_may_leave_it_to_the_defaults(judge):
    assert judge({WIDGETS: saying("Progressing", "(obj.kind:gsub('W', 'F'))")})[1] == "Fidget"
    unready = widget(status={"conditions": [{"type": "Ready", "status": "False"}]})
    assert judge({WIDGETS: "return {}"}, unready) == ("Progressing", "Ready=False")


def test_a_script_cannot_tell_of_a_secret(judge):
    secret = widget(apiVersion="v1", kind="Secret", data={"key": "hunter2"})
    assert "hunter2" not in judge({"Secret": saying("Degraded", "obj.data.key")}, secret)[1]
    with pytest.raises(FlotillaError, match="withheld"):
        judge({"Secret": "error(obj.data.key)"}, secret)


@pytest.mark.parametrize(
    ("scripts", "cause"),
    [
        ({}, "holds no health script"),
        ({"example.com": saying("Healthy")}, "must be at GROUP/KIND/health.lua"),
        ({f"repo/{WIDGETS}": saying("Healthy")}, "must be at GROUP/KIND/health.lua"),
        ({WIDGETS: "\nreturn ("}, "Widget/health.lua, line 2"),
        ({WIDGETS: ""}, "the script is empty"),
        ({"_/_": "return", "*/*": "return"}, "the same kinds"),
        ({"example.com/Gadget": saying("Healthy")}, "but the customization targets"),
        ({WIDGETS: saying("Fine")}, "result.status must be one of Healthy"),
        ({WIDGETS: "return true"}, "must be a table"),
        ({WIDGETS: "return io.open('x')"}, "health.lua, line 1: attempt to index global 'io'"),
        ({WIDGETS: "local s = 'xxxxxxxx' while true do s = s:gsub('.+', '%0%0%0%0') end"}, "used more than"),
    ],
)
def test_a_bad_folder_or_script_is_an_error_that_says_where(judge, scripts, cause):
    with pytest.raises(FlotillaError, match=cause):
        judge(scripts)
