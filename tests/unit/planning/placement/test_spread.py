"""Spread constraints."""

from __future__ import annotations

import itertools
import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Taint
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.placement.topology import (
    Demand,
    Domain,
    choose_domains,
)
from support.placing import DYNAMIC, EVEN, cluster, decide, placed, spread


def fleet(**rooms):
    """A cluster's region, zone and provider are the first letter of its name."""
    return [cluster(name, room, region=name[0], zones=(name[0],), provider=name[0]) for name, room in rooms.items()]


FLEET = fleet(e1=50, e2=40, e3=30, u1=20, u2=10, a1=5)


@pytest.mark.parametrize("field", ["region", "zone", "provider"])
@pytest.mark.parametrize(
    ("domains", "clusters", "names"),
    [
        ((1, 3), (1, 2), "e1 e2"),
        ((2, 2), (2, 2), "e1 u1"),
        ((2, 2), (2, 3), "e1 e2 u1"),
        ((1, 3), (4, 4), "e1 e2 e3 u1"),
        ((3, 3), (1, None), "e1 u1 a1"),
        ((1, None), (6, None), "e1 e2 e3 u1 u2 a1"),
    ],
)
def test_each_chosen_domain_gives_its_best_cluster_and_the_best_others_follow(field, domains, clusters, names):
    assert placed(FLEET, spread(cluster=clusters, **{field: domains}), 1).keys() == set(names.split())


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (spread(cluster=(7, 7)), "spreadConstraints need 7 clusters"),
        (spread(cluster=(4, 4), region=(4, 4)), "spreadConstraints need 4 regions"),
        (spread(cluster=(4, 4), region=(1, 1)), "spreadConstraints need 4 clusters within 1 region"),
    ],
)
def test_a_constraint_that_cannot_be_met_is_named(policy, message):
    assert decide(FLEET, policy, 1).message == f"6 of 6 clusters fit, but {message}"


def test_divided_replicas_go_to_the_regions_that_can_take_their_part():
    clusters = fleet(e1=2, e2=2, e3=2, u1=30, a1=10)
    assert placed(clusters, DYNAMIC | spread(cluster=(2, 2), region=(2, 2)), 20) == {"u1": 15, "a1": 5}


def test_a_present_cluster_gives_way_only_for_lack_of_room():
    policy = DYNAMIC | spread(cluster=(1, 1))
    assert placed(FLEET, policy, 7, {"a1": 2}) == {"a1": 7}
    assert placed(FLEET, policy, 8, {"a1": 2}) == {"e1": 8}


def test_static_weights_ignore_the_bounds_but_need_the_field():
    clusters = [*fleet(e1=1, u1=1), cluster("nowhere")]
    assert placed(clusters, EVEN | spread(cluster=(1, 1), region=(1, 1)), 6) == {"e1": 3, "u1": 3}


def test_a_lost_copy_is_replaced_and_the_other_stays():
    policy = spread(cluster=(2, 2), region=(2, 2))
    assert placed(FLEET, policy, 1, {"a1": 1, "u2": 1}, avoid={"u2": "it failed"}) == {"a1": 1, "e1": 1}


def test_a_cluster_in_several_zones_counts_for_one():
    clusters = [cluster(name, zones=("x", "y", "z")) for name in "ab"]
    assert placed(clusters, spread(cluster=(1, 2), zone=(2, 2)), 1) == {"a": 1, "b": 1}
    assert placed(clusters, spread(cluster=(1, 3), zone=(3, 3)), 1) is None


def test_half_of_a_hundred_regions_can_be_chosen():
    clusters = [cluster(f"c{number}", number, region=f"r{number % 100}") for number in range(150)]
    assert len(placed(clusters, spread(cluster=(70, 70), region=(50, 60)), 1)) == 70


def exhaustive_choice(domains, demand):
    def size(combination):
        return sum(len(domain.clusters) for domain in combination)

    def first_sufficient(combination):
        prefixes = (combination[:length] for length in range(1, len(combination) + 1))
        return next((prefix for prefix in prefixes if demand.met_by(len(prefix), size(prefix))), ())

    ordered = sorted(domains, key=lambda domain: (len(domain.clusters), -domain.score, domain.lot))
    combinations = (found for count in range(len(ordered)) for found in itertools.combinations(ordered, count + 1))
    best = min(
        (found for found in combinations if first_sufficient(found) == found),
        key=lambda found: (-sum(domain.score for domain in found), -size(found), list(map(ordered.index, found))),
        default=(),
    )
    return list(first_sufficient(sorted(best, key=lambda domain: (-domain.score, domain.lot))))


def test_the_choice_of_domains_is_that_of_an_exhaustive_search():
    chance = random.Random(1)
    for _ in range(1000):
        domains = [
            Domain(["c"] * chance.randint(1, 4), chance.randint(0, 4), chance.randbytes(8))
            for _ in range(chance.randint(1, 7))
        ]
        least = chance.randint(1, 4)
        demand = Demand(least, least + chance.randint(0, 3), chance.randint(1, 12))
        assert choose_domains(domains, demand) == exhaustive_choice(domains, demand)


def test_a_taint_on_another_cluster_does_not_move_copies_between_zones():
    policy, present = spread(cluster=(2, 2), zone=(2, 2)), {"b": 1, "c": 1}
    others = [cluster("b", zones=("x", "y")), cluster("c", zones=("x",)), cluster("d", zones=("y",))]
    for taints in ((), (Taint("gpu", "NoSchedule"),)):
        assert placed([cluster("a", zones=("x", "y"), taints=taints), *others], policy, 1, present) == present


def test_a_label_spreads_as_a_region_does():
    racks = {"a": ("one", 9), "b": ("one", 8), "c": ("two", 2), "d": ("three", 1)}
    clusters = [cluster(name, room, labels={"rack": rack}) for name, (rack, room) in racks.items()] + [cluster("e", 99)]

    def over(least):
        return decide(clusters, {"spreadConstraints": [{"spreadByLabel": "rack", "minGroups": least}]}, 2)

    assert over(3).clusters == {"a": 2, "c": 2, "d": 2}
    assert over(3).reasons["e"] == "Not chosen: it has no label rack, which spreadConstraints need."
    assert "spreadConstraints need 4 rack groups" in over(4).message
