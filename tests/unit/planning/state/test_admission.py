"""Which stored objects count, and what becomes of a workload when one does not."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.bindings import Binding
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Withdrawal
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind, ObjectKey, clone
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.removal.mass_deletion import (
    Count,
    MassDeletionCheck,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.policies import NAMESPACE_POLICY
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.converge import simulate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import Coverage, OfflinePlanner
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.record_index import RecordIndex
from support.api import ref
from support.examples import config_map, definition, deployment, on, policy
from support.plans import cluster, mounting, override

SETTINGS = config_map("shop")
WEB = deployment("shop", **mounting(SETTINGS))
POLICY = policy(WEB, on("a"), propagateDeps=True, flotilla={"unclaimed": "Remove"})
WIDGET = ref("example.com/v1", "Widget", "widget", "shop")
LISTED = Coverage(frozenset(map(GroupKind.of, (WEB, SETTINGS, WIDGET))))


def settled(*objects, now=1_800_000_000):
    with LuaPool() as lua:
        planner = OfflinePlanner([cluster("a"), cluster("b"), *objects], lua, now, LISTED)
        return {key.name: outcome for key, outcome in simulate(planner).items()}, planner


def records_of(*objects):
    """By kind and template."""
    records = {}
    for name, outcome in settled(*objects)[0].items():
        records["binding", name] = clone(outcome.last.binding.to_object())
        records["work", name] = clone(outcome.works["a"].to_object())
    return records


def placed(outcomes):
    return {name: (sorted(outcome.works), dict(outcome.withdrawals)) for name, outcome in outcomes.items()}


UNTOUCHED = {"web": (["a"], {}), "settings": (["a"], {})}


@pytest.mark.parametrize(
    "damage",
    [
        {"dependencies": [1]},
        {"reserved": {"a": "many"}},
        {"unclaimedSince": "yesterday"},
        {"rollout": {"target": "a", "phase": "Stuck"}},
        {"policy": {"unclaimedGraceSeconds": []}},
        {"scales": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "bank", "name": "web"}},
    ],
)
@pytest.mark.parametrize("meanwhile", [[], [WEB, policy(WEB, on("b"))]], ids=["deleted", "moved"])
def test_the_copies_and_dependencies_of_an_unreadable_binding_stay(damage, meanwhile):
    records = records_of(WEB, SETTINGS, POLICY)
    records["binding", "web"]["spec"]["flotilla"] |= damage

    outcomes, _planner = settled(SETTINGS, *meanwhile, *records.values())

    assert placed(outcomes) == UNTOUCHED
    message = outcomes["web"].last.summary.condition("Accepted").message
    assert message.startswith(f"ResourceBinding shop/web-deployment: spec.flotilla.{next(iter(damage))}")


@pytest.mark.parametrize(
    "rules",
    [[POLICY | {"spec": {"resourceSelectors": 1}}], [policy(WEB, on("b")), override(WEB, {"plaintext": [1]})]],
    ids=["propagation", "override"],
)
def test_the_workloads_of_an_unreadable_policy_stay_as_they_are(rules):
    records = records_of(WEB, SETTINGS, POLICY)
    records["binding", "web"]["spec"]["flotilla"]["unclaimedSince"] = "2020-01-01T00:00:00Z"

    outcomes, _planner = settled(WEB, SETTINGS, *rules, *records.values())

    assert placed(outcomes) == UNTOUCHED
    assert "Policy shop/" in outcomes["web"].last.summary.condition("Accepted").message


@pytest.mark.parametrize("order", [list, reversed])
def test_a_second_binding_for_a_template_is_ignored(order):
    records = records_of(WEB, SETTINGS, POLICY)
    second = clone(records["binding", "web"])
    second["metadata"]["name"] = "another"
    second["spec"]["flotilla"]["templateDeleted"] = True

    outcomes, planner = settled(WEB, SETTINGS, POLICY, *order([second, *records.values()]))

    assert (placed(outcomes), outcomes["web"].last.binding.name) == (UNTOUCHED, "web-deployment")
    assert [(each.key.name, each.reason) for each in planner.rejections] == [("another", "Duplicate")]


def test_an_agent_cannot_make_its_work_stand_for_another_workload():
    records = records_of(WEB, SETTINGS, POLICY)
    forged = clone(records["work", "web"])
    forged["metadata"] |= {"namespace": "karmada-es-b", "name": records["work", "settings"]["metadata"]["name"]}

    outcomes, planner = settled(WEB, SETTINGS, POLICY, forged, *records.values())

    assert placed(outcomes) == UNTOUCHED
    assert [each.reason for each in planner.rejections] == ["NotPermitted"]


@pytest.mark.parametrize(
    "report", [{"flotilla": {"replicas": "many"}}, {"health": "Splendid"}, {"status": {"replicas": "many"}}]
)
def test_nonsense_in_one_members_report_keeps_no_change_from_other_members(report):
    records = records_of(WEB, SETTINGS, POLICY)
    identifier = {"ordinal": 0, "version": "v1", "kind": "Deployment", "name": "web"}
    records["work", "web"]["status"] = {"manifestStatuses": [{"identifier": identifier, **report}]}

    outcomes, _planner = settled(WEB, SETTINGS, policy(WEB, on("a", "b")), *records.values())

    assert outcomes["web"].first.workload.works.keys() == {"a"}
    assert outcomes["web"].works.keys() == {"a", "b"}


def test_a_dependency_in_another_namespace_needs_an_interpreter_to_name_it():
    shared = config_map("platform", "shared")
    wanted = '{{apiVersion = "v1", kind = "ConfigMap", namespace = "platform", name = "shared"}}'
    scripts = {"dependencyInterpretation": {"luaScript": f"function GetDependencies(obj) return {wanted} end"}}
    customization = ref("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "widgets") | {
        "spec": {"target": {"apiVersion": WIDGET["apiVersion"], "kind": "Widget"}, "customizations": scripts}
    }
    objects = [WIDGET, shared, policy(WIDGET, on("a"), propagateDeps=True)]
    records = records_of(customization, *objects)
    of_widget = [records["binding", "widget"], records["work", "widget"]]

    assert settled(customization, *objects, *of_widget)[0]["shared"].works.keys() == {"a"}
    assert "shared" not in settled(*objects, *of_widget)[0]
    # While the interpreter cannot be asked, the dependency stays where it is, and goes nowhere else.
    records["binding", "widget"]["spec"] |= {"clusters": [{"name": "a"}, {"name": "b"}], "failover": {"cluster": 1}}
    assert placed(settled(shared, *records.values())[0])["shared"] == (["a"], {})


def test_a_workload_whose_planning_raises_stops_no_other():
    broken = deployment("bank", "broken", volumes=1)

    outcomes, planner = settled(WEB, SETTINGS, POLICY, broken, policy(broken, on("a"), propagateDeps=True))

    assert placed(outcomes) == UNTOUCHED | {"broken": ([], {})}
    assert list(planner.failures) == [ObjectKey.of(broken)]
    assert not outcomes["broken"].first.changes_binding


@pytest.mark.parametrize(
    ("metadata", "orders"), [({}, {"a": Withdrawal.DELETE}), ({"deletionTimestamp": "2026-01-31T12:00:00Z"}, {})]
)
def test_a_template_that_went_with_its_terminating_crd_is_not_deleted(metadata, orders):
    crd = definition("example.com")
    crd["metadata"] |= metadata
    outcomes, _planner = settled(crd, *records_of(WIDGET, policy(WIDGET, on("a"))).values())
    assert outcomes["widget"].withdrawals == orders


@pytest.mark.parametrize(
    ("own", "others", "held"),
    [
        ((9, 9), [], False),
        ((10, 20), [], True),
        ((10, 21), [], False),
        ((10, 10), [(0, 1000)], True),
        ((1, 1), [(1000, 1000)], False),
        ((6, 6), [(6, 6)], True),
        ((1, 1), [(1, 1)] * 9, True),
        ((1, 1), [(1, 1)] * 9 + [(0, 1000)], True),
        ((1, 1), [(1, 1)] * 9 + [(0, 1)] * 11, False),
    ],
)
def test_no_single_namespace_sets_off_or_dilutes_anothers_mass_deletion(own, others, held):
    placed = {f"team-{number}": Count(*count) for number, count in enumerate(others)}
    assert bool(MassDeletionCheck({"shop": Count(*own)}, placed).exceeded_in("shop")) == held


def test_namespaces_that_are_sent_by_convention_neither_set_off_the_hold_nor_keep_it_from_others():
    def bindings(kind, count, claim):
        return [
            Binding(f"{kind}-{n}", {"apiVersion": "v1", "kind": kind, "name": f"n{n}"}, claim) for n in range(count)
        ]

    everything = [*bindings("Namespace", 30, NAMESPACE_POLICY), *bindings("PersistentVolume", 10, None)]

    def count_if_gone(kind):
        return MassDeletionCheck.of(everything, (), lambda key: key.kind == kind).exceeded_in("")

    assert count_if_gone("Namespace") is None
    assert count_if_gone("PersistentVolume") == Count(10, 10)


def test_a_work_in_the_index_is_read_once_and_any_other_version_anew():
    stored = records_of(WEB, SETTINGS, POLICY)["work", "web"]
    suspended = stored | {"spec": stored["spec"] | {"suspendDispatching": True}}
    misplaced = stored | {"metadata": stored["metadata"] | {"namespace": "shop"}}
    index = RecordIndex([stored, misplaced])

    assert index.admitted(stored) is index.works[0]
    assert index.admitted(suspended).suspended
    assert index.admitted(misplaced) is None
