"""Lua in a running engine: an edit counts at once, and a script's failure stays its own."""

from __future__ import annotations

import time

import pytest
from support.api import ref
from support.examples import config_map, on, policy, weighted
from support.waiting import until
from support.widgets import served_widgets, status_on_hub

# The body of each begins on line 2.
WORKING = {
    "replicaResource": ("GetReplicas(obj)", "return obj.spec.size"),
    "replicaRevision": ("ReviseReplica(obj, size)", "obj.spec.size = size return obj"),
    "retention": ("Retain(obj, observed)", "return obj"),
    "statusReflection": ("ReflectStatus(obj)", "return {size = obj.spec.size}"),
    "statusAggregation": ("AggregateStatus(obj, items)", "obj.status = {members = #(items or {})} return obj"),
    "healthInterpretation": ("InterpretHealth(obj)", "return true"),
}
HUB_LEASE = ref("coordination.k8s.io/v1", "Lease", "flotilla-hub", "karmada-system")


def scripts(**preludes):
    return {
        field: f"function {signature}\n{preludes.get(field, '')}\n{body}\nend"
        for field, (signature, body) in WORKING.items()
    }


def errors_of(hub, template):
    conditions = (hub.binding(template) or {}).get("status", {}).get("conditions", [])
    return " ".join(condition["message"] for condition in conditions)


@pytest.fixture
def widgets(hub):
    with served_widgets(hub, "member1", "member2") as kind:
        yield kind


def sizes(hub, widget):
    return {name: copy["spec"]["size"] for name, copy in hub.copies(widget).items()}


def test_adding_editing_and_deleting_a_customization_takes_effect_at_once(hub, widgets):
    widget = widgets.new(size=4)
    hub.apply(policy(widget, weighted(member1=3, member2=1)), widget)
    with hub.reconciler():
        until(lambda: sizes(hub, widget) == {"member1": 4, "member2": 4}, "a kind with no replicas is copied")

        hub.apply(widgets.scripts(**scripts()))
        until(lambda: sizes(hub, widget) == {"member1": 3, "member2": 1}, "it is divided")
        until(lambda: status_on_hub(hub, widget) == {"members": 2} and hub.is_healthy(widget), "status is scripted")

        hub.apply(widgets.scripts(**scripts(healthInterpretation="if obj.spec.size < 2 then return false end")))
        until(lambda: errors_of(hub, widget).count("member2: it is unhealthy"), "the new rule is applied")

        hub.server.delete(widgets.scripts())
        until(lambda: sizes(hub, widget) == {"member1": 4, "member2": 4} and hub.is_healthy(widget), "defaults return")


def test_a_failing_script_shows_on_its_binding_deletes_nothing_and_clears_with_no_event(hub, widgets):
    """Each widget trips one operation, until a time that no event announces."""
    templates = {field: widgets.new(field.lower(), size=2, trips=field) for field in [*WORKING, "nothing"]}
    hub.apply(policy(templates["nothing"], weighted(member1=1, member2=1), by_name=False), *templates.values())
    hub.apply(widgets.scripts(**scripts()))

    def break_until(moment):
        trap = 'if obj.spec.trips == "{}" and os.time() < {} then error("not now") end'
        hub.apply(widgets.scripts(**scripts(**{field: trap.format(field, int(moment)) for field in WORKING})))

    with hub.reconciler() as reconciler:
        until(lambda: all(map(hub.is_healthy, templates.values())), "all are placed")
        reconciler.settle()
        recording = hub["member1"].record()

        break_until(time.time() + 3600)
        for field in WORKING:
            told = f"({field}), line 2: not now"
            until(lambda field=field, told=told: told in errors_of(hub, templates[field]), f"the binding says {told}")
        assert (errors_of(hub, templates["nothing"]).strip(), hub.is_healthy(templates["nothing"])) == ("", True)
        assert not hub.is_healthy(templates["healthInterpretation"])

        break_until(time.time() + 3)
        until(lambda: not any(errors_of(hub, each).strip() for each in templates.values()), "the failures clear")
    assert all(map(hub.is_healthy, templates.values()))
    assert recording.writes(resource="widgets") == []


def test_a_looping_script_holds_up_no_other_kind_and_no_lease(hub, namespace, widgets):
    first, *others = [widgets.new(f"widget-{number}", size=1) for number in range(30)]
    settings = config_map(namespace)
    hub.apply(widgets.scripts(**scripts(replicaResource="while true do end")), first)
    hub.apply(policy([first, settings], on("member1"), by_name=False))

    with hub.reconciler():
        until(lambda: "InterpretReplica" in errors_of(hub, first), "the loop is stopped, and shows on the binding")
        hub.apply(*others, settings)
        lease = hub.server.get(HUB_LEASE)["spec"]
        until(lambda: hub.is_healthy(settings), "another kind is served")
        until(lambda: hub.server.get(HUB_LEASE)["spec"]["renewTime"] != lease["renewTime"], "the Lease is renewed")
        assert not errors_of(hub, others[-1]), "the loops are still going on"


def test_a_retain_that_changes_nothing_writes_nothing(hub, widgets):
    widget = widgets.new(size=1, volume={"emptyDir": {}}, ports=[], ratio=0.5, large=2**53 + 1)
    hub.apply(policy(widget, on("member1")), widget)
    hub.converge()

    recording = hub["member1"].record()
    hub.apply(widgets.scripts(retention=scripts()["retention"]))
    widgets.report("member1", widget, phase="Ready")
    hub.converge()
    assert status_on_hub(hub, widget) == {"phase": "Ready"}
    assert (recording.writes(user="engine"), hub["member1"].get(widget)["spec"]) == ([], widget["spec"])


def test_what_a_retain_keeps_survives_an_edit_of_the_template(hub, widgets):
    widget = widgets.new(size=1, paused=False)
    keep = "obj.spec.paused = observed.spec.paused"
    hub.apply(widgets.scripts(retention=scripts(retention=keep)["retention"]), policy(widget, on("member1")), widget)
    with hub.reconciler() as reconciler:
        until(lambda: hub.copies(widget), "it arrives")
        hub["member1"].merge(widget, {"spec": {"paused": True}})
        hub.apply(widgets.new(size=2, paused=False))
        until(lambda: sizes(hub, widget) == {"member1": 2}, "the edit arrives")
        reconciler.settle()
    assert hub["member1"].get(widget)["spec"] == {"size": 2, "paused": True}
