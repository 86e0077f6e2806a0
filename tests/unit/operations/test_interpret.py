"""`interpret`: the operation itself, then the module and the filter in a real playbook."""

from __future__ import annotations

import json
import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.interpret import interpret
from support.customizations import customization, widget
from support.playbooks import run_tasks

WIDGETS = customization(
    retention="function Retain(d, o) d.spec.node = o.spec.node return d end",
    replicaResource="function GetReplicas(o) return o.spec.size, {resourceRequest = {cpu = '1'}} end",
    componentResource="function GetComponents(o) return {{name = 'main', replicas = o.spec.size}} end",
    replicaRevision="function ReviseReplica(o, n) o.spec.size = n return o end",
    statusReflection="function ReflectStatus(o) return {note = o.spec.note} end",
    statusAggregation="function AggregateStatus(o, items) o.status = {members = #items} return o end",
    healthInterpretation="function InterpretHealth(o) return o.spec.size > 0 end",
    dependencyInterpretation="function GetDependencies() return {{apiVersion = 'v1', kind = 'Secret', name = 'a'}} end",
)
WIDGET = widget(spec={"size": 3, "note": "hello"})
POD = {"spec": {"containers": [{"name": "web", "envFrom": [{"configMapRef": {"name": "settings"}}]}]}}
DEPLOYMENT = widget(apiVersion="apps/v1", kind="Deployment", spec={"replicas": 2, "template": POD})


@pytest.fixture(scope="module")
def lua():
    with LuaPool() as pool:
        yield pool


@pytest.mark.parametrize(
    ("operation", "options", "expected"),
    [
        (
            "Retain",
            {"observed": widget(spec={"node": "n"})},
            {"retained": widget(spec={**WIDGET["spec"], "node": "n"})},
        ),
        ("InterpretReplica", {}, {"replica": 3, "requires": {"resourceRequest": {"cpu": "1"}}}),
        ("InterpretComponent", {}, {"components": [{"name": "main", "replicas": 3}]}),
        ("ReviseReplica", {"replicas": 0}, {"revised": widget(spec={"size": 0, "note": "hello"})}),
        ("InterpretStatus", {}, {"status": {"note": "hello"}}),
        ("AggregateStatus", {"status_items": []}, {"aggregatedStatus": {**WIDGET, "status": {"members": 0}}}),
        ("InterpretHealth", {}, {"healthy": True, "health_state": "Healthy", "health_reason": ""}),
        ("InterpretDependency", {}, {"dependencies": [{"apiVersion": "v1", "kind": "Secret", "name": "a"}]}),
    ],
)
def test_each_operation_answers_under_its_own_keys(lua, operation, options, expected):
    assert interpret(lua, WIDGETS, operation, desired=WIDGET, **options) == {"scripted": True, **expected}
    builtin = interpret(lua, None, operation, desired=WIDGET, **options)
    assert builtin.pop("scripted") is False
    assert builtin.keys() == expected.keys()


def test_the_builtin_rule_answers_where_there_is_no_script(lua):
    health_only = customization(target=("apps/v1", "Deployment"), healthInterpretation="function InterpretHealth() end")
    assert interpret(lua, health_only, "InterpretReplica", observed=yaml.safe_dump(DEPLOYMENT))["replica"] == 2
    assert interpret(lua, [], "InterpretDependency", desired=DEPLOYMENT)["dependencies"] == [
        {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "settings"}
    ]
    items = [{"clusterName": name, "applied": True, "status": {"readyReplicas": 1}} for name in "ab"]
    merged = interpret(lua, None, "AggregateStatus", desired=DEPLOYMENT, status_items=items)
    assert merged["aggregatedStatus"]["status"]["readyReplicas"] == 2


def test_a_check_names_every_problem(lua):
    broken = customization(
        retention="function Retain(d, o)\n  return d +\nend",
        replicaResource="function GetReplica(o) return 1 end",
        statusReflection="local function ReflectStatus(o) return {} end",
        healthInterpreter="function InterpretHealth(o) return true end",
    )
    with pytest.raises(InvalidInput) as error:
        interpret(lua, broken)
    unknown, syntax, misnamed, local = str(error.value).splitlines()
    assert "healthInterpreter: unknown field; did you mean healthInterpretation?" in unknown
    assert "Retain (retention), line 3: unexpected symbol" in syntax
    assert misnamed.endswith("must define a global function GetReplicas; it defines GetReplica")
    assert local.endswith("must define a global function ReflectStatus")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give a customization"),
        ({"customization": WIDGET}, "must be a ResourceInterpreterCustomization"),
        ({"customization": customization(retention=5)}, "luaScript: must be a string"),
        ({"customization": "", "operation": "InterpretHealth", "desired": WIDGET}, "holds no object"),
        ({"customization": WIDGETS, "desired": WIDGET}, "need an operation"),
        ({"customization": WIDGETS, "operation": "InterpretHealth", "desired": DEPLOYMENT}, "targets example.com/v1"),
        ({"operation": "InterpretReplicas", "desired": WIDGET}, "did you mean InterpretReplica"),
        ({"operation": "Retain", "desired": WIDGET}, "needs both"),
        ({"operation": "InterpretHealth", "desired": WIDGET, "observed": WIDGET}, "needs one object"),
        ({"operation": "InterpretHealth", "desired": {"spec": {}}}, "with apiVersion and kind"),
        ({"operation": "ReviseReplica", "desired": WIDGET}, "needs replicas"),
        ({"operation": "AggregateStatus", "desired": WIDGET, "status_items": ["a"]}, "list of mappings"),
        ({"operation": "InterpretReplica", "desired": {**DEPLOYMENT, "spec": {"template": 1}}}, "wrong type"),
    ],
)
def test_unusable_input_is_refused(lua, options, message):
    with pytest.raises(InvalidInput, match=message):
        interpret(lua, **options)


def test_the_module_and_the_filter_work_in_a_playbook(tmp_path):
    secrets = customization(
        target=("v1", "Secret"),
        retention="function Retain(d, o) return o end",
        healthInterpretation="function InterpretHealth(o) error(o.data.key) end",
    )
    files = {
        "widgets": WIDGETS,
        "widget": widget(spec={"size": 3, "note": "{{ 6 * 7 }}"}),
        "secrets": secrets,
        "secret": widget(apiVersion="v1", kind="Secret", data={"key": "hunter2"}),
    }
    for name, content in files.items():
        (tmp_path / name).write_text(yaml.safe_dump(content))

    def module(**options):
        looked_up = {name: f"{{{{ lookup('file', '{value}') }}}}" for name, value in options.items() if value in files}
        return {"flotilla.kube.interpret": options | looked_up}

    def show(expression):
        return {"ansible.builtin.debug": {"msg": f"{{{{ {expression} }}}}"}}

    through_filter = "lookup('file', 'widgets') | from_yaml | flotilla.kube.interpret"
    run = run_tasks(
        [
            module(customization="widgets"),
            {**module(customization="widgets", operation="InterpretStatus", observed="widget"), "register": "answer"},
            show("answer.status.note"),
            show(f"({through_filter}('InterpretStatus', observed=lookup('file', 'widget'))).status.note"),
            show(f"({through_filter}('ReviseReplica', desired=inline, replicas=1)).revised.spec"),
            show(f"{through_filter}('InterpretHealth', observed=inline | combine(dict(spec=dict(size=none))))"),
            show(f"{through_filter}('InterpretHealth', observed=no_such_variable)"),
            module(customization="secrets", operation="Retain", desired="secret", observed="secret"),
            module(customization="secrets", operation="InterpretHealth", observed="secret"),
        ],
        tmp_path,
        "--check",
        "-vvv",
        variables={"inline": widget(spec={"size": "{{ 1 + 2 }}", "note": "{{ 'a' ~ 'b' }}"})},
    )
    checked, answered, registered, filtered, revised, failed, undefined, masked, withheld = run
    assert len(checked["operations"]) == 8
    assert not answered["changed"]
    assert registered["msg"] == filtered["msg"] == "{{ 6 * 7 }}"
    assert revised["msg"] == {"size": 1, "note": "ab"}
    assert "widgets, InterpretHealth (healthInterpretation), line 1: attempt to compare" in failed["msg"]
    assert "'no_such_variable' is undefined" in undefined["msg"]
    assert masked["retained"]["data"].keys() == {"key"}
    assert withheld["failed"]
    assert "hunter2" not in run.output + json.dumps(run.results)


def test_the_guides_example_passes_the_guides_tests(tmp_path):
    guide = (Path(__file__).parents[3] / "docs" / "interpreters.md").read_text()
    example, tasks = re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL)
    (tmp_path / "widget-interpreter.yaml").write_text(example)
    assert len(run_tasks(yaml.safe_load(tasks), tmp_path).succeeded().results) == 2
