"""The opt-in removal of copies that no policy selects any more."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Withdrawal
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.converge import simulate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import Coverage, OfflinePlanner
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.workload.status import binding_status
from support.api import ref
from support.examples import config_map, deployment, on, policy
from support.guides import yaml_in
from support.plans import cluster, mounting

[REMOVE] = yaml_in("drift.md", "Copies that no policy selects")
GRACE = REMOVE["unclaimedGraceSeconds"]
SETTINGS = config_map("shop")


class Hub:
    """Templates that were placed on the member a, by a policy that has just been deleted."""

    def __init__(self, *templates, flotilla=REMOVE, **spec):
        self.templates, self.records, self.now = list(templates), [], 1_800_000_000
        self.policy = policy(self.templates, on("a"), flotilla=flotilla, **spec)
        self.run(self.policy)

    def run(self, *others, after=0, confirm=False):
        """Returns the orders that the Works get."""
        self.now += after
        confirmed = frozenset(map(ObjectKey.of, self.templates) if confirm else ())
        with LuaPool() as lua:
            objects = [cluster("a"), *self.templates, *others, *self.records]
            planner = OfflinePlanner(objects, lua, self.now, Coverage(confirmed=confirmed))
            self.outcomes = list(simulate(planner).values())
        self.records = []
        for plan in (outcome.last for outcome in self.outcomes):
            status = binding_status(plan.workload, plan.binding, plan.summary, planner.snapshot)
            self.records.append(plan.binding.to_object() | {"status": status})
            self.records += (work.to_object() for work in plan.rendering.works.values())
        return [order for outcome in self.outcomes for order in outcome.withdrawals.values()]

    def restore(self):
        for record in self.records:
            record["metadata"]["uid"] = "new"

    @property
    def reasons(self):
        return {outcome.last.summary.condition("Claimed").reason for outcome in self.outcomes}


@pytest.mark.parametrize("flotilla", [{}, {"unclaimed": "Keep"}])
def test_copies_stay_by_default(flotilla):
    hub = Hub(SETTINGS, flotilla=flotilla)
    assert hub.run() == hub.run(after=10 * GRACE) == []


def test_copies_go_when_the_grace_period_has_passed():
    hub = Hub(SETTINGS)
    assert hub.run(after=10 * GRACE) == []
    assert hub.outcomes[0].last.bound.schedule.timers == {hub.now + GRACE: "unclaimedGraceSeconds ends"}
    assert hub.run(after=GRACE - 1, confirm=True) == []
    assert hub.run(after=1) == [Withdrawal.DELETE]
    assert hub.outcomes[0].last.can_delete_binding


def test_a_policy_that_comes_back_resets_the_wait():
    hub = Hub(SETTINGS)
    assert hub.run() == hub.run(hub.policy, after=2 * GRACE) == hub.run() == hub.run(after=GRACE - 1) == []


@pytest.mark.parametrize(
    ("template", "spec", "orders"),
    [
        (ref("v1", "PersistentVolumeClaim", "data", "shop") | {"spec": {}}, {}, [Withdrawal.KEEP]),
        (ref("v1", "Namespace", "shop"), {}, [Withdrawal.KEEP]),
        (SETTINGS, {"preserveResourcesOnDeletion": True}, [Withdrawal.KEEP]),
        (
            SETTINGS,
            {"preserveResourcesOnDeletion": True, "failover": {"cluster": {"purgeMode": "Directly"}}},
            [Withdrawal.KEEP],
        ),
        (SETTINGS, {"suspension": {"dispatching": True}}, []),
    ],
)
def test_what_is_protected_preserved_or_suspended_is_not_deleted(template, spec, orders):
    hub = Hub(template, **spec)
    hub.run()
    assert hub.run(after=GRACE) == orders


def test_a_copy_that_another_workload_needs_stays():
    hub, web = Hub(SETTINGS), deployment("shop", **mounting(SETTINGS))
    dependent = (web, policy(web, on("a"), "web", propagateDeps=True))
    assert hub.run(*dependent) == hub.run(*dependent, after=GRACE) == hub.run(*dependent, after=GRACE) == []
    assert [set(outcome.works) for outcome in hub.outcomes] == [{"a"}, {"a"}]


def test_many_removals_at_once_wait_for_a_confirmation():
    hub = Hub(*(config_map("shop", f"settings-{number}") for number in range(10)))
    assert hub.run() == hub.run(after=GRACE) == []
    assert hub.reasons == {"RemovalHeld"}

    rescue = policy(hub.templates[0], on("a"))
    assert hub.run(rescue) == hub.run(rescue, after=GRACE) == []
    assert hub.run(rescue, confirm=True) == [Withdrawal.DELETE] * 9


def test_a_restore_without_the_policy_removes_nothing():
    hub = Hub(SETTINGS)
    for _run in range(3):
        hub.restore()
        assert hub.run(after=GRACE) == []
    assert hub.reasons == {"PolicyNotRestored"}


def test_a_wait_that_was_restored_from_a_backup_does_not_count():
    hub = Hub(SETTINGS)
    hub.run()
    for _run in range(3):
        hub.restore()
        assert hub.run(after=GRACE) == []
    assert hub.reasons == {"RemovalHeld"}

    hub.restore()
    assert hub.run(confirm=True) == []
    hub.restore()
    assert hub.run(after=GRACE) == [Withdrawal.DELETE]
