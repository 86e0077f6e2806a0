"""One generated policy places an application's objects, and whatever leaves it stays where it is."""

from __future__ import annotations

import pytest
from support.api import ref
from support.applications import Tasks, changes
from support.examples import POLICY_API, config_map, on, policy
from support.placements import uids
from support.wrapping import wrapper_ref

pytestmark = pytest.mark.slow

FIRST, SECOND = ({"clusters": [name]} for name in ("member1", "member2"))


@pytest.fixture
def tasks(hub, tmp_path):
    return Tasks(hub, tmp_path)


def generated(hub):
    """What each generated policy selects."""
    policies = hub.server.list(POLICY_API, "PropagationPolicy", hub.namespace, {"flotilla.kube/placement": "true"})
    return sorted([selector["name"] for selector in each["spec"]["resourceSelectors"]] for each in policies)


def test_objects_that_leave_keep_their_place_beside_a_policy_that_would_take_them(hub, namespace, tasks):
    objects = stays, loose, unnamed, placed, governed, moved, deleted = [
        config_map(namespace, name) for name in ("stays", "loose", "unnamed", "placed", "governed", "moved", "deleted")
    ]
    tasks.run(
        tasks.release(stays, name=None, placement=FIRST),
        tasks.release(*objects, placement=FIRST),
    ).succeeded()
    assert generated(hub) == [sorted(each["metadata"]["name"] for each in objects)]
    before = uids(hub, loose, unnamed)
    hub.apply(policy(stays, on("member1", "member2"), "catch-all", by_name=False))

    rest = tasks.release(stays, moved, placement=SECOND, prune=False)
    *_steps, foreseen, changed, again = tasks.run(
        tasks.release(unnamed, name=None, placement=None),
        tasks.release(placed, name=None, placement=SECOND),
        tasks.release(governed, policy(governed, on("member2"), "own"), name=None, placement=None),
        tasks.release(deleted, name=None, state="absent"),
        rest | {"check_mode": True},
        rest,
        rest,
    ).succeeded()

    assert generated(hub) == [["loose"], ["moved", "stays"], ["placed"], ["unnamed"]]
    assert uids(hub, loose, unnamed) == before
    assert [list(hub.copies(each)) for each in (stays, placed, governed, moved)] == [["member2"]] * 4
    assert {name for _action, name, _cluster in changes(foreseen)} == {"stays", "moved"}
    assert sorted(foreseen["hub_changes"]) == sorted(changed["hub_changes"]) and not again["changed"]

    tasks.run(
        tasks.release(stays, moved, policy(moved, on("member1"), "theirs"), placement=None),
        tasks.release(state="absent", prune=False),
    ).succeeded()
    assert generated(hub) == [["loose"], ["placed"], ["stays"], ["unnamed"]]
    assert (list(hub.copies(stays)), list(hub.copies(moved))) == (["member2"], ["member1"])


def test_what_is_pruned_is_preserved_as_it_was_placed(hub, namespace, tasks):
    stays, dropped = config_map(namespace, "stays"), config_map(namespace, "dropped")

    tasks.run(
        tasks.release(stays, dropped, placement=FIRST | {"preserve_on_deletion": True}),
        tasks.release(stays, placement=FIRST),
    ).succeeded()

    assert hub.server.get(dropped) is None and hub["member1"].get(dropped)
    assert generated(hub) == [["stays"]]


def test_edits_by_hand_unplace_nothing_and_a_copy_yields_to_a_later_placement(hub, namespace, tasks):
    stays, forgotten = config_map(namespace, "stays"), config_map(namespace, "forgotten")
    tasks.run(tasks.release(stays, forgotten, placement=FIRST)).succeeded()
    (shared,) = hub.server.list(POLICY_API, "PropagationPolicy", namespace)
    hub.server.merge(shared, {"spec": {"propagateDeps": True}})
    hub.server.delete(ref("flotilla.kube/v1alpha1", "Application", "shop", namespace))

    _first, foreseen = tasks.run(
        tasks.release(stays, placement=FIRST), tasks.release(stays, placement=FIRST, check_mode=True)
    ).succeeded()
    assert generated(hub) == [["forgotten"], ["stays"]] and not foreseen["changed"]

    hub.server.delete(stays)
    tasks.run(
        tasks.release(forgotten, name=None, placement={}), tasks.release(stays, name=None, placement=SECOND)
    ).succeeded()
    assert list(hub.copies(stays)) == ["member2"]
    assert {"member1", "member2"} <= hub.copies(forgotten).keys()


@pytest.mark.parametrize("in_system_namespace", [False, True])
def test_an_object_that_was_deleted_by_hand_and_made_again_follows_its_new_placement(
    hub, namespace, tasks, in_system_namespace
):
    home = "kube-system" if in_system_namespace else namespace
    objects = stays, at_once, later = [config_map(home, f"{namespace}-{name}") for name in ("stays", "now", "later")]
    application = {"name": namespace, "namespace": home}
    try:
        tasks.run(
            {"flotilla.kube.hub": {"system_namespaces": ["kube-system"]}},
            tasks.release(*objects, placement=FIRST, **application),
        ).succeeded()
        for each in (at_once, later):
            hub.real.delete(wrapper_ref(each) if hub.real.get(wrapper_ref(each)) else each)

        tasks.run(
            tasks.release(at_once, name=None, placement=SECOND),
            tasks.release(later, name=None, placement=None),
            tasks.release(later, name=None, placement=SECOND),
        ).succeeded()

        assert [list(hub.copies(each)) for each in (stays, at_once, later)] == [["member1"], ["member2"], ["member2"]]
    finally:
        tasks.run(
            tasks.release(state="absent", **application),
            tasks.release(at_once, later, name=None, state="absent"),
            {"flotilla.kube.hub": {"system_namespaces": []}},
        )
