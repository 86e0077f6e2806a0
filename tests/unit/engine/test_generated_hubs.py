"""Seeded properties of whole hubs: one decision wherever it is made, and no harm across namespaces."""

from __future__ import annotations

import os

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.evaluate import Evidence, evaluate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.member_scan import MemberScan
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.changes import workload_changes
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.converge import simulate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.view import View
from support.generated_hubs import MEMBERS, TENANT, GeneratedHub

SEEDS = range(int(os.environ.get("FLOTILLA_TEST_SEEDS", "12")))


@pytest.fixture
def lua():
    with LuaPool() as pool:
        yield pool


def essence(plan):
    rendering = plan.rendering
    return plan.binding, rendering.works, rendering.withdrawals, plan.summary.conditions, plan.can_delete_binding


@pytest.mark.parametrize("seed", SEEDS)
def test_the_engine_and_check_mode_agree(seed, lua):
    hub = GeneratedHub(seed)
    for namespace in ("shop", "bank", "shop", TENANT):
        hub.live_on(namespace)
    for _edit in range(seed % 4):
        hub.write_junk()
    if seed % 3 == 0:
        hub.terminate_the_wrappers_crd()

    plans, failed = hub.engine_plans(lua)

    # Without the Lease, no decision counts in the next. So each is previewed from the stored state alone.
    planner, previewed = hub.planner_factory(lua)(), {}
    stored = dict(planner.binding_index.bindings)
    for key in sorted({*stored, *planner.templates}):
        if plan := planner.plan(key):
            previewed[key] = plan
        planner.binding_index.record_binding(key, stored.get(key))
    assert planner.failures.keys() == failed - plans.keys()
    # The engine forgets a plan that leaves nothing to write.
    expected = {key: plan for key, plan in previewed.items() if plan.workload.binding or not plan.can_delete_binding}
    assert plans.keys() == expected.keys() - planner.failures.keys()
    for key, plan in plans.items():
        assert essence(plan)[:3] == essence(expected[key])[:3], key
        assert plan.bound.conditions == expected[key].bound.conditions, key


@pytest.mark.parametrize("seed", SEEDS)
def test_a_narrow_view_plans_as_the_whole_hub_does_or_knows_that_it_cannot(seed, lua):
    hub, view = GeneratedHub(seed), View("shop")
    for namespace in ("shop", "bank", "bank", TENANT):
        hub.live_on(namespace)
    whole = hub.planner(lua).plans()
    hub.limit_to(view)

    for key, plan in hub.planner(lua).plans().items():
        if all(view.suffices_for(plan.workload.template, each) for each in (plan.workload.binding, plan.binding)):
            assert essence(plan) == essence(whole[key]), key


def what_others_see(hub, lua):
    start = hub.planner_factory(lua)
    planner = start()
    outcomes = {key: outcome for key, outcome in simulate(planner).items() if key.namespace != TENANT}
    plans, failed = hub.engine_plans(lua)
    return {
        "check mode": {key: essence(outcome.last) for key, outcome in outcomes.items()},
        "changes": [str(change) for each in outcomes.values() for change in workload_changes(each, planner.snapshot)],
        "engine": {key: essence(plan) for key, plan in plans.items() if key.namespace != TENANT},
        "failed": {key for key in failed if key.namespace != TENANT},
        "audit": [found for found in audited(start()) if found.subject.key.namespace != TENANT],
    }


def audited(planner):
    plans, members = planner.plans(), dict.fromkeys(MEMBERS, MemberScan())
    evidence = Evidence(
        hub_id="hub",
        snapshot=planner.snapshot,
        plans=plans,
        works=planner.binding_index.stored.works,
        members=members,
        untracked_objects=(),
        templates=frozenset(planner.templates),
        unreadable={},
        kinds_with_status=frozenset(),
        rejections=planner.rejections,
    )
    return evaluate(evidence).findings


@pytest.mark.parametrize("seed", SEEDS)
def test_junk_in_one_namespace_changes_nothing_for_the_others(seed, lua):
    hub = GeneratedHub(seed)
    hub.live_on("shop")
    hub.add_by_room("bank")
    before = what_others_see(hub, lua)
    assert before["engine"]

    for _edit in range(8):
        hub.write_junk()

    after = what_others_see(hub, lua)
    for view, expected in before.items():
        assert after[view] == expected, view
