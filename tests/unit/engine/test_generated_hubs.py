"""Seeded properties of whole hubs: one decision wherever it is made, and no harm across namespaces."""

from __future__ import annotations

import os

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.hub.workload import missing_template
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.evaluate import Evidence, survey
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.member_scan import Holdings
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.changes import workload_changes
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.converge import settle
from support.generated_hubs import MEMBERS, TENANT, GeneratedHub

SEEDS = range(int(os.environ.get("FLOTILLA_TEST_SEEDS", "12")))


@pytest.fixture
def lua(monkeypatch):
    monkeypatch.setattr(missing_template, "_LULL", 0)
    with LuaPool() as pool:
        yield pool


def essence(plan):
    rendering = plan.rendering
    return plan.binding, rendering.works, rendering.withdrawals, plan.summary.conditions, plan.is_spent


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

    # Without the Lease, no decision counts in the next. So each is foreseen from the stored state alone.
    forecast, foreseen = hub.forecaster(lua)(), {}
    stored = dict(forecast.ledger.bindings)
    for key in sorted({*stored, *forecast.templates}):
        if plan := forecast.plan(key):
            foreseen[key] = plan
        forecast.ledger.record_binding(key, stored.get(key))
    assert forecast.failures.keys() == failed - plans.keys()
    # The engine forgets a plan that leaves nothing to write.
    expected = {key: plan for key, plan in foreseen.items() if plan.workload.binding or not plan.is_spent}
    assert plans.keys() == expected.keys() - forecast.failures.keys()
    for key, plan in plans.items():
        assert essence(plan)[:3] == essence(expected[key])[:3], key
        assert plan.bound.conditions == expected[key].bound.conditions, key


def what_others_see(hub, lua):
    start = hub.forecaster(lua)
    forecast = start()
    outcomes = {key: outcome for key, outcome in settle(forecast).items() if key.namespace != TENANT}
    plans, failed = hub.engine_plans(lua)
    return {
        "check mode": {key: essence(outcome.last) for key, outcome in outcomes.items()},
        "changes": [str(change) for each in outcomes.values() for change in workload_changes(each, forecast.world)],
        "engine": {key: essence(plan) for key, plan in plans.items() if key.namespace != TENANT},
        "failed": {key for key in failed if key.namespace != TENANT},
        "audit": [found for found in audited(start()) if found.subject.key.namespace != TENANT],
    }


def audited(forecast):
    plans, members = forecast.plans(), dict.fromkeys(MEMBERS, Holdings())
    evidence = Evidence(
        hub_id="hub",
        world=forecast.world,
        plans=plans,
        works=forecast.ledger.stored.works,
        members=members,
        strays=(),
        templates=frozenset(forecast.templates),
        unreadable={},
        kinds_with_status=frozenset(),
        rejections=forecast.rejections,
    )
    return survey(evidence).findings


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
