"""Scripts as the engine meets them: through the registry."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.customizations import Operation
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind, canonical
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import (
    Dependency,
    InterpreterError,
    Replicas,
    StatusItem,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.registry import Interpreters
from hypothesis import given, settings
from hypothesis import strategies as st
from support.customizations import customization, widget

WIDGET = ("example.com/v1", "Widget")
COPY_FIRST_STATUS = """
    o.status = o.status or {}
    for key, value in pairs(b and b[1].status or {}) do o.status[key] = value end
    o.status.observedGeneration = o.metadata.generation
    return o
"""


@pytest.fixture(scope="module")
def lua():
    with LuaPool() as pool:
        yield pool


def scripts(**bodies):
    """Each body is that of the operation's function, with the arguments `o` and `b`, and starts on line 2."""
    return {
        Operation[name].field: f"function {Operation[name].function}(o, b)\n{body}\nend"
        for name, body in bodies.items()
    }


def interpreter(lua, target=WIDGET, **bodies):
    return Interpreters([customization(target=target, **scripts(**bodies))], lua).of(*target)


def test_each_operation_falls_back_to_the_builtin_rule(lua):
    deployment = widget(apiVersion="apps/v1", kind="Deployment", spec={"replicas": 3, "template": {}})
    found = interpreter(lua, ("apps/v1", "Deployment"), InterpretHealth="return o.spec.replicas == 3")
    assert found.scripted
    assert found.health(deployment).is_healthy
    assert found.replicas(deployment) == Replicas(3)
    assert found.revise(deployment, 1)["spec"]["replicas"] == 1


def test_a_script_applies_to_one_version_and_a_scale_to_all(lua):
    scales = {GroupKind("example.com", "Widget"): (".spec.pool.size", ".status.size")}
    interpreters = Interpreters([customization(**scripts(Retain="return o"))], lua, scales)
    for version, scripted in (("example.com/v1", True), ("example.com/v2", False)):
        found = interpreters.of(version, "Widget")
        assert found is interpreters.of(version, "Widget")
        assert found.scripted is interpreters.retains_by_script(version, "Widget") is scripted
        assert found.replicas(widget(spec={"pool": {"size": 4}})) == Replicas(4)


def test_the_first_customization_by_name_answers_but_all_name_dependencies(lua):
    def naming(*names):
        return "return {" + ", ".join(f"{{apiVersion = 'v1', kind = 'Secret', name = '{n}'}}" for n in names) + "}"

    later = scripts(InterpretHealth="return false", InterpretReplica="return 2", InterpretDependency=naming("a", "b"))
    first = scripts(InterpretHealth="return true", InterpretDependency=naming("c", "b"))
    found = Interpreters([customization("z", **later), customization("a", **first)], lua).of(*WIDGET)
    assert found.health(widget()).is_healthy
    assert found.replicas(widget()) == Replicas(2)
    assert found.dependencies(widget()) == [Dependency("v1", "Secret", "", name) for name in "abc"]


def test_requirements_are_read_as_the_typed_api_reads_them(lua):
    body = """return 2.9, {ResourceRequest = {cpu = 0.5, memory = '1024Mi'}, colour = 'red',
                           nodeClaim = {nodeSelector = {}, tolerations = {{key = 'gpu', value = ''}}}}"""
    requirements = {"resourceRequest": {"cpu": "500m", "memory": "1Gi"}, "nodeClaim": {"tolerations": [{"key": "gpu"}]}}
    assert interpreter(lua, InterpretReplica=body).replicas(widget()) == Replicas(2, requirements)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "b", "", "é.\n"]), inner),
    max_leaves=15,
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(JSON, JSON)
def test_a_script_that_changes_nothing_changes_nothing(lua, spec, observed):
    found = interpreter(lua, Retain="return o", ReviseReplica="o.size = b return o")
    desired = widget(spec=spec)
    assert found.retain(desired, widget(spec=observed)) is desired
    assert canonical(found.revise(desired, 3)) == canonical({**desired, "size": 3})


def test_values_taken_from_the_member_keep_their_form(lua):
    body = "o.spec.taken = b.spec.taken  table.insert(o.spec.volumes, 1, {name = 'new'})  o.spec.made = {}  return o"
    volumes, taken = [{"emptyDir": {}, "id": 2**60 + 1}], {"map": {}, "list": [], "id": 2**53 + 1}
    retained = interpreter(lua, Retain=body).retain(widget(spec={"volumes": volumes}), widget(spec={"taken": taken}))
    assert retained["spec"] == {"volumes": [{"name": "new"}, *volumes], "taken": taken}


@pytest.mark.parametrize("field", ["apiVersion", "kind", "metadata.name", "metadata.namespace"])
def test_a_script_cannot_change_an_objects_identity(lua, field):
    body = f"o.{field} = 'other' return o"
    found = interpreter(lua, Retain=body, ReviseReplica=body)
    with pytest.raises(InterpreterError, match=f"changed {field}"):
        found.retain(widget(), widget())
    with pytest.raises(InterpreterError, match=f"changed {field}"):
        found.revise(widget(), 1)


def test_a_failure_names_its_place_and_clears_when_the_object_changes(lua):
    found = interpreter(lua, InterpretHealth="return o.status.phase == 'Ready'")
    with pytest.raises(InterpreterError, match=r"Customization widgets, InterpretHealth .*, line 2: .*'status'"):
        found.health(widget())
    assert found.health(widget(status={"phase": "Ready"})).is_healthy


@pytest.mark.parametrize(
    ("operation", "method", "body", "cause"),
    [
        ("InterpretHealth", "health", "return o.ready", "result must be true or false, but is nil"),
        ("InterpretReplica", "replicas", "return '2'", "replicas must be a number, but is a string"),
        ("InterpretReplica", "replicas", "return -1", "replicas must be from 0 to"),
        ("InterpretReplica", "replicas", "return 1, {resourceRequest = {cpu = 'lots'}}", "cpu must be a quantity"),
        ("InterpretStatus", "reflect", "return o.status", "result must be a table"),
        ("InterpretComponent", "components", "return {name = 'a'}", "result must be a list"),
        ("InterpretDependency", "dependencies", "return nil", "result must be a list, but is nil"),
        ("InterpretDependency", "dependencies", "return {{kind = 'Secret', name = 'a'}}", r"\[1\].apiVersion must be"),
        ("InterpretDependency", "dependencies", "return {{apiVersion = 'v1', kind = 'Secret'}}", "no labelSelector"),
    ],
)
def test_a_result_of_the_wrong_shape_is_a_failure(lua, operation, method, body, cause):
    with pytest.raises(InterpreterError, match=f"in the function at line 1: .*{cause}"):
        getattr(interpreter(lua, **{operation: body}), method)(widget())


@pytest.mark.parametrize("body", ["error(o.data.key)", "local n = require('kube').resourceAdd(o.data.key)"])
def test_an_error_never_quotes_a_secret(lua, body):
    found = interpreter(lua, ("v1", "Secret"), InterpretHealth=body)
    with pytest.raises(InterpreterError, match="line 2") as error:
        found.health(widget(apiVersion="v1", kind="Secret", data={"key": "hunter2"}))
    assert "hunter2" not in str(error.value)


def test_a_field_that_leaves_the_members_leaves_the_hub(lua):
    template = widget(status={"observedGeneration": 4, "lastError": "gone"})
    items = [StatusItem("a", {"phase": "Ready"}, current=True)]
    status = interpreter(lua, AggregateStatus=COPY_FIRST_STATUS).aggregate(template, items)
    assert status == {"observedGeneration": 5, "phase": "Ready"}


@pytest.mark.parametrize(("template", "held_at"), [(widget(), 0), (widget(status={"observedGeneration": 4}), 4)])
@pytest.mark.parametrize("items", [[], [StatusItem("a", {}, current=True), StatusItem("b", None)]])
def test_the_observed_generation_waits_for_every_member(lua, template, held_at, items):
    status = interpreter(lua, AggregateStatus=COPY_FIRST_STATUS).aggregate(template, items)
    assert status == {"observedGeneration": held_at}


def test_the_observed_generation_waits_for_a_controller_that_is_behind(lua):
    found = interpreter(lua, AggregateStatus=COPY_FIRST_STATUS, InterpretStatus="return {phase = o.status.phase}")
    for seen, expected in ((4, 0), (5, 5)):
        reflected = found.reflect(widget(status={"observedGeneration": seen, "phase": "Ready"}))
        status = found.aggregate(widget(), [StatusItem("a", reflected, current=True)])
        assert status == {"observedGeneration": expected, "phase": "Ready"}


@pytest.mark.parametrize(
    "reflected",
    [None, {"generation": 1}, {"generation": 3, "observedGeneration": 2}],
    ids=["no status", "never observed", "behind by a built-in reflection"],
)
def test_the_observed_generation_waits_for_a_copy_that_is_applied_and_not_acted_on(lua, reflected):
    found = interpreter(lua, AggregateStatus=COPY_FIRST_STATUS)
    assert found.aggregate(widget(), [StatusItem("a", reflected, current=True)])["observedGeneration"] == 0


def test_no_generation_advances_for_a_copy_of_which_only_the_script_has_something_to_say(lua):
    stamped = "{observedGeneration = o.metadata.generation}"
    merge = f"o.status = {stamped} o.status.conditions = {{{stamped}}} return o"
    found = interpreter(lua, AggregateStatus=merge, InterpretStatus="return {phase = 'Pending'}")
    status = found.aggregate(widget(), [StatusItem("a", found.reflect(widget()), current=True)])
    assert status == {"observedGeneration": 0, "conditions": [{"observedGeneration": 0}]}


def test_status_items_come_sorted_and_without_their_empty_fields(lua):
    found = interpreter(lua, AggregateStatus="return {status = {items = b or 'nil'}}")
    items = [StatusItem("b", None, applied=False, message="denied"), StatusItem("a", {"n": 1}, health="Healthy")]
    assert found.aggregate(widget(), items)["items"] == [
        {"clusterName": "a", "status": {"n": 1}, "applied": True, "health": "Healthy"},
        {"clusterName": "b", "appliedMessage": "denied"},
    ]
    assert found.aggregate(widget(), []) == {"items": "nil"}
