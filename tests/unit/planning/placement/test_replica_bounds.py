"""A least and a most replicas for each cluster."""

from __future__ import annotations

import random
from fractions import Fraction

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.placement import Placement
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import validate
from support import examples, plans
from support.guides import section, yaml_in
from support.placing import AGGREGATED, DUPLICATED, DYNAMIC, EVEN, cluster, decide, groups, placed, spread, weighted
from support.tabletop import Tabletop

ROOMY = [cluster("a", 60), cluster("b", 30), cluster("c", 10)]
SEEDS = range(600)


def limits(**ranges):
    """`limits(a=(1, None))` asks for at least one replica on a."""
    return [{"clusters": {"clusterNames": [name]}, "min": least, "max": most} for name, (least, most) in ranges.items()]


@pytest.mark.parametrize(
    ("policy", "bounds", "expected"),
    [
        (weighted(a=6, b=3, c=1), limits(a=(0, 2)), {"a": 2, "b": 6, "c": 2}),
        (weighted(a=6, b=3, c=1), limits(c=(4, None)), {"a": 4, "b": 2, "c": 4}),
        (weighted(a=1), limits(c=(2, 9)), {"a": 8, "c": 2}),
        (EVEN, limits(a=(0, 0)), {"b": 5, "c": 5}),
        (EVEN, [*limits(a=(0, None)), {"max": 1}], {"a": 8, "b": 1, "c": 1}),
        (DYNAMIC, limits(a=(0, 2)), {"a": 2, "b": 6, "c": 2}),
        (DYNAMIC, limits(c=(4, None)), {"a": 4, "b": 2, "c": 4}),
        (AGGREGATED, limits(a=(0, 4)), {"b": 10}),
        (AGGREGATED, limits(c=(1, 1)), {"a": 9, "c": 1}),
        (DYNAMIC | spread(cluster=(1, 1)), limits(a=(0, 9)), {"b": 10}),
        (DUPLICATED, limits(a=(0, 2)), {"a": 10, "b": 10, "c": 10}),
    ],
)
def test_ten_replicas_are_divided_within_bounds(policy, bounds, expected):
    assert placed(ROOMY, policy, 10, bounds=bounds) == expected


@pytest.mark.parametrize(
    ("policy", "bounds", "cause"),
    [
        (EVEN, [{"min": 4}], "need at least 12 replicas (4 on a, 4 on b, 4 on c) and the workload has 11"),
        (DYNAMIC, [{"max": 3}], "allow at most 9 replicas (3 on a, 3 on b, 3 on c) and the workload has 11"),
        (weighted(a=1), [{"max": 5}], "allow at most 5 replicas (5 on a, 0 on b, 0 on c) and the workload has 11"),
        (DYNAMIC, limits(c=(11, None)), "no room for 11 replicas on c, the least that replicaBounds allow there"),
        (DYNAMIC, limits(a=(0, 0), b=(0, 0)), "no room for 11 replicas within replicaBounds"),
    ],
)
def test_bounds_that_cannot_be_met_are_reported_with_their_numbers(policy, bounds, cause):
    decision = decide(ROOMY, policy, 11, bounds=bounds)
    assert decision.clusters is None
    assert cause in decision.message


def test_reasons_name_the_bound_that_a_share_has_met():
    reasons = decide(ROOMY, weighted(a=9, b=1, c=1), 5, bounds=limits(a=(0, 3), b=(2, None), c=(0, 0))).reasons
    assert dict(reasons) == {
        "a": "Chosen for 3 of 5 replicas, the most that replicaBounds allow.",
        "b": "Chosen for 2 of 5 replicas, the least that replicaBounds allow.",
        "c": "Not chosen: it fits, but replicaBounds allow it no replicas.",
    }


@pytest.mark.parametrize("policy", [EVEN, DYNAMIC, AGGREGATED])
@pytest.mark.parametrize("changed", [False, True])
def test_a_workload_at_zero_stays_at_zero(policy, changed):
    assert placed(ROOMY, policy, 0, {"b": 3}, bounds=[{"min": 2}], placement_changed=changed) == {"b": 0}


def test_an_overflow_group_takes_what_exceeds_the_most_and_keeps_its_least():
    own = {"affinityName": "own", "clusterNames": ["a"], "overflowAffinities": [{"clusterNames": ["b"]}]}
    policy, bounds = DYNAMIC | {"clusterAffinities": [own]}, limits(a=(0, 5), b=(1, None))
    assert placed(ROOMY, policy, 3, bounds=bounds) == {"a": 2, "b": 1}
    assert placed(ROOMY, policy, 9, bounds=bounds) == {"a": 5, "b": 4}


def test_a_group_that_is_capped_below_the_need_gives_way_to_the_next():
    assert placed(ROOMY, EVEN | groups(first=["a"], second=["b"]), 5, bounds=limits(a=(0, 4))) == {"b": 5}


def test_a_member_that_is_down_is_not_raised_to_its_least():
    clusters = [cluster("a", 60), cluster("b", 30, ready=False)]
    assert placed(clusters, DYNAMIC, 6, {"a": 3, "b": 1}, bounds=[{"min": 2}]) == {"a": 5, "b": 1}


def test_bounds_under_duplicated_give_a_warning():
    [warning] = Placement.parse(DUPLICATED, {"replicaBounds": [{"max": 1}]}).warnings
    assert "replicaBounds are ignored" in warning


class Case:
    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        self.names = list("abcde"[: chance.randint(1, 5)])
        self.room = {name: chance.randint(0, 15) for name in self.names}
        self.present = {name: chance.randint(1, 6) for name in self.names if chance.random() < 0.5}
        self.weights = {name: chance.randint(1, 9) for name in self.names}
        self.least = {name: chance.choice([0, 0, 1, 2, 4]) for name in self.names}
        self.most = {name: self.least[name] + chance.choice([0, 1, 3, 6, 99]) for name in self.names}
        self.replicas = chance.randint(1, 25)

    def place(self, policy, *, bounded=True, **options):
        clusters = [cluster(name, room) for name, room in self.room.items()]
        bounds = limits(**{name: (self.least[name], self.most[name]) for name in self.names}) if bounded else None
        shares = placed(clusters, policy, self.replicas, self.present, bounds=bounds, placement_changed=True, **options)
        return shares and dict.fromkeys(self.names, 0) | shares

    def allows(self, shares):
        return all(self.least[name] <= shares[name] <= self.most[name] for name in self.names)


@pytest.mark.parametrize("reschedule", [False, True])
@pytest.mark.parametrize("policy", [None, DYNAMIC, AGGREGATED])
def test_bounds_are_met_whenever_they_can_be(policy, reschedule):
    for case in map(Case, SEEDS):
        reach = {name: case.room[name] + case.present.get(name, 0) if policy else 99 for name in case.names}
        most = {name: min(case.most[name], reach[name]) for name in case.names}
        possible = sum(case.least.values()) <= case.replicas <= sum(most.values())
        possible = possible and all(case.least[name] <= most[name] for name in case.names)

        shares = case.place(policy or weighted(**case.weights), reschedule=reschedule)

        assert (shares is not None) == possible, vars(case)
        if shares:
            assert sum(shares.values()) == case.replicas, vars(case)
            assert all(case.least[name] <= shares[name] <= most[name] for name in case.names), vars(case)


def test_no_replica_could_move_to_a_cluster_with_a_better_claim():
    for case in map(Case, SEEDS):
        if shares := case.place(weighted(**case.weights)):
            claims = [Fraction(case.weights[n], 2 * shares[n] + 1) for n in shares if shares[n] < case.most[n]]
            holds = [Fraction(case.weights[n], 2 * shares[n] - 1) for n in shares if shares[n] > case.least[n]]
            assert max(claims, default=0) <= min(holds, default=99), vars(case)


def test_bounds_that_a_weighted_division_meets_anyway_change_nothing():
    for case in map(Case, SEEDS):
        policy = weighted(**case.weights)
        if case.allows(free := case.place(policy, bounded=False)):
            assert case.place(policy) == free, vars(case)


@pytest.mark.parametrize("policy", [DYNAMIC, AGGREGATED])
def test_scaling_within_bounds_never_both_starts_and_stops_replicas(policy):
    for case in map(Case, SEEDS):
        case.present = {name: case.least[name] + case.random.randint(0, 1) for name in case.names}
        if case.allows(case.present) and (shares := case.place(policy)):
            changes = [shares[name] - case.present[name] for name in case.names]
            assert min(changes) >= 0 or max(changes) <= 0, vars(case)


def test_the_guides_example_does_what_the_guide_says():
    [example], text = yaml_in("placement.md", "Replica bounds"), section("placement.md", "Replica bounds")
    members = [plans.cluster(name) for name in ("ams-1", "fra-1", "iad-1")]

    def entry(replicas):
        web = examples.deployment("shop", replicas=replicas)
        return plans.planned(*members, web, examples.policy(web, **example["spec"]))["web"]

    for replicas in (10, 20):
        row = [replicas, *entry(replicas)["clusters"].values()]
        assert f"| {' | '.join(map(str, row))} |" in text
    assert f"\n    {entry(3)['message']}\n" in text


def tabletop(bounds, **spec):
    web = examples.deployment("shop", replicas=6)
    return Tabletop(web, examples.policy(web, examples.weighted(a=1, b=1), flotilla={"replicaBounds": bounds}, **spec))


def test_new_bounds_place_again_unless_they_cannot_be_met():
    table = tabletop([])
    assert table.run() == {"a": 3, "b": 3}

    table.policy = tabletop([{"clusters": {"clusterNames": ["a"]}, "max": 1}]).policy
    assert table.run() == table.running == {"a": 1, "b": 5}

    table.policy = tabletop([{"max": 2}]).policy
    assert table.run() == table.running == {"a": 1, "b": 5}
    assert table.plan.summary.condition("Scheduled").holds is False


def test_a_failover_has_no_destination_that_is_capped_below_the_need():
    table = tabletop([{"max": 5}], failover={"cluster": {}})
    table.run()
    table.taint("a", "maintenance")
    assert (table.run(60), table.blocked) == ({"a": 3, "b": 3}, "NoDestination")

    table.policy = tabletop([{"max": 6}], failover={"cluster": {}}).policy
    assert table.run(60) == {"b": 6}


def test_a_most_below_the_least_is_refused():
    with pytest.raises(InvalidInput, match=r"replicaBounds\[0\].max: cannot be less than min"):
        validate(tabletop([{"min": 2, "max": 1}]).policy)
