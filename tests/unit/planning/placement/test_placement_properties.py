"""What holds for every placement, on seeded random fleets and policies."""

from __future__ import annotations

import random
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Taint, parse_amounts
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.placement import split
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.placement.apportionment import lottery
from support.placing import AGGREGATED, DUPLICATED, DYNAMIC, EVEN, cluster, decide, placed, spread, weighted, workload

NAMES = list("abcdefgh")


def random_cluster(chance, name):
    return cluster(
        name,
        chance.choice([None, 0, 5, 5, chance.randint(1, 40), chance.randint(1, 40)]),
        region=chance.choice(["eu", "us", "ap"]),
        zones=tuple(chance.sample("wxyz", chance.choice([1, 1, 1, 2]))),
        taints=(Taint("gpu", "NoSchedule"),) if chance.random() < 0.1 else (),
        ready=chance.random() > 0.1,
        leaving=chance.random() < 0.05,
    )


def random_policy(chance):
    def affinity(name):
        return {"affinityName": name, "clusterNames": chance.sample(NAMES, chance.randint(2, 6)), "exclude": ["h"]}

    def bounds():
        least = chance.randint(1, 3)
        return least, chance.choice([None, least, least + 2])

    weights = weighted(**{name: chance.randint(1, 5) for name in chance.sample(NAMES, 4)})
    ordered = [affinity("first") | {"overflowAffinities": [affinity("extra")]}, affinity("second")]
    topology = chance.choice([{}, {"region": bounds()}, {"zone": bounds()}])
    return (
        chance.choice([DUPLICATED, EVEN, weights, DYNAMIC, AGGREGATED])
        | chance.choice([{"clusterAffinity": {"exclude": ["h"]}}, {"clusterAffinities": ordered}])
        | chance.choice([{}, spread(cluster=bounds(), **topology)])
    )


def random_question(chance):
    return {
        "clusters": [random_cluster(chance, name) for name in NAMES],
        "policy": random_policy(chance),
        "replicas": chance.choice([None, 0, 1, 3, 7, 20, 50]),
        "present": {name: chance.randint(0, 6) for name in chance.sample(NAMES[:-1], chance.choice([0, 0, 1, 3]))},
        "avoid": dict.fromkeys(chance.sample(NAMES, chance.randint(0, 1)), "it is evicted"),
        "placement_changed": chance.random() < 0.3,
        "reschedule": chance.random() < 0.2,
    }


@pytest.fixture(scope="module")
def answers():
    questions = [random_question(random.Random(seed)) for seed in range(3000)]
    return [(question, decide(**question)) for question in questions]


@pytest.fixture(scope="module")
def placements(answers):
    found = [(question, decision) for question, decision in answers if decision.clusters is not None]
    assert len(found) > len(answers) / 2
    return found


def test_replicas_add_up(placements):
    for question, decision in placements:
        replicas = question["replicas"] or 0
        assert decision.clusters, question
        if "replicaScheduling" in question["policy"]:
            assert sum(decision.clusters.values()) == replicas, question
        else:
            assert set(decision.clusters.values()) == {replicas}, question


def test_no_excluded_cluster_is_used(placements):
    for question, decision in placements:
        barred = {"h", *question["avoid"]}
        for member in question["clusters"]:
            closed = member.taints or not member.ready
            if member.leaving or (closed and member.name not in question["present"]):
                barred.add(member.name)
        assert barred.isdisjoint(decision.clusters), question


def test_no_cluster_gets_more_than_its_room(placements):
    for question, decision in placements:
        if question["policy"].get("replicaScheduling") in (
            DYNAMIC["replicaScheduling"],
            AGGREGATED["replicaScheduling"],
        ):
            for member in question["clusters"]:
                added = decision.clusters.get(member.name, 0) - question["present"].get(member.name, 0)
                assert member.free is None or added <= member.free["pods"], question


def test_every_cluster_has_a_reason_that_agrees_with_the_decision(answers):
    for question, decision in answers:
        assert list(decision.reasons) == NAMES
        chosen = {name for name, reason in decision.reasons.items() if reason.startswith("Chosen")}
        assert chosen == set(decision.clusters or ()), question
        assert bool(decision.message) == (decision.clusters is None), question


def test_the_order_of_inputs_never_matters(answers):
    for question, decision in answers:
        backwards = {"clusters": question["clusters"][::-1], "present": dict(reversed(question["present"].items()))}
        assert decide(**question | backwards) == decision, question


def test_placing_a_result_again_changes_nothing_however_capacity_moves(placements):
    chance = random.Random(1)
    for question, decision in placements:
        moved = [
            replace(member, free=parse_amounts({"pods": chance.randint(0, 40)})) for member in question["clusters"]
        ]
        settled = {"present": decision.clusters, "affinity_name": decision.affinity_name, "clusters": moved}
        again = decide(**question | settled | {"placement_changed": False, "reschedule": False})
        assert (again.clusters, again.affinity_name) == (decision.clusters, decision.affinity_name), question


@pytest.mark.parametrize("policy", [DYNAMIC, AGGREGATED])
def test_growing_removes_no_replica_and_shrinking_adds_none(policy):
    chance = random.Random(1)
    clusters = [cluster(name, chance.randint(20, 40)) for name in NAMES]
    before = Counter()
    for _ in range(300):
        after = Counter(placed(clusters, policy, chance.randint(0, 100), dict(before)))
        assert after >= before if after.total() >= before.total() else after <= before
        before = after


@pytest.mark.parametrize("room", [None, 10])
@pytest.mark.parametrize(
    ("policy", "replicas"),
    [
        (EVEN, 1),
        (DYNAMIC, 1),
        (AGGREGATED, 3),
        (spread(cluster=(1, 1)), None),
        (spread(cluster=(1, 1), region=(1, 1)), 2),
    ],
)
def test_ties_break_evenly_across_workloads(policy, replicas, room):
    clusters = [cluster(name, room, region=name) for name in "abcde"]
    wins = Counter(name for number in range(1000) for name in placed(clusters, policy, replicas, name=f"web-{number}"))
    assert all(160 < wins[name] < 240 for name in "abcde"), wins


def test_split_is_the_same_as_handing_out_one_unit_at_a_time():
    chance = random.Random(1)
    lot = lottery(workload())
    for _ in range(300):
        weights = {name: chance.randint(0, 9) for name in chance.sample(NAMES[1:], chance.randint(0, 7))} | {"a": 3}
        shares = dict.fromkeys(weights, 0)
        for total in range(40):
            assert split(total, weights, workload()) == shares
            claims = [
                (-Fraction(weights[name], 2 * share + 1), share, lot(name), name) for name, share in shares.items()
            ]
            shares[min(claims)[-1]] += 1


def test_split_gives_nothing_when_nothing_has_weight():
    assert split(5, {"a": 0}, workload()) == {"a": 0}
