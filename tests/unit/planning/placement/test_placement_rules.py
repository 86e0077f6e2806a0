"""Which clusters are eligible, how replicas are divided, and what moves them."""

from __future__ import annotations

from collections import Counter

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Cluster, Taint, parse_amounts
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.placement import Placement
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import NOT_READY_TAINT
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.placement import Fleet, PlacementRequest, place
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.placement.room import Room
from support.placing import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    EVEN,
    cluster,
    decide,
    groups,
    placed,
    spread,
    weighted,
    workload,
)

ABC = [cluster("a", 30), cluster("b", 20), cluster("c", 10)]
TAINTED = {"taints": (Taint("gpu", "NoSchedule"),)}
PRIMARY_THEN_BACKUP = groups(primary=["c"], backup=["a"])
OVERFLOWING = {
    "clusterAffinities": [
        {
            "affinityName": "own",
            "clusterNames": ["c"],
            "overflowAffinities": [
                {"affinityName": "rented", "clusterNames": ["b"]},
                {"affinityName": "spot", "clusterNames": ["a"]},
            ],
        }
    ]
}


@pytest.mark.parametrize(
    ("failure", "options"),
    [
        (TAINTED, {}),
        ({"taints": (Taint("gpu", "NoExecute"),)}, {}),
        ({"ready": False}, {}),
        ({"apis": frozenset()}, {}),
        ({}, {"near": frozenset("a")}),
        ({}, {"apart": frozenset("b")}),
    ],
)
def test_what_bars_a_newcomer_does_not_remove_a_present_cluster(failure, options):
    clusters = [cluster("a"), cluster("b", **failure)]
    assert placed(clusters, DUPLICATED, 2, **options) == {"a": 2}
    assert placed(clusters, DUPLICATED, 2, {"b": 1}, **options) == {"a": 2, "b": 2}


def test_a_tolerated_or_merely_preferred_taint_bars_nothing():
    clusters = [cluster("a", ready=False), cluster("b", taints=(Taint("gpu", "PreferNoSchedule"),))]
    policy = {"clusterTolerations": [{"key": NOT_READY_TAINT, "operator": "Exists"}]}
    assert placed(clusters, policy, 1) == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("third", "options"),
    [([], {}), ([cluster("c", 10, leaving=True)], {}), ([cluster("c", 10)], {"avoid": {"c": "it is drained"}})],
)
def test_only_the_share_of_a_lost_cluster_moves(third, options):
    assert placed(ABC[:2] + third, DYNAMIC, 11, {"b": 6, "c": 5}, **options) == {"a": 3, "b": 8}


def test_steady_replicas_stay_put_without_a_look_at_capacity():
    policy = Placement.parse(DYNAMIC | {"clusterAffinity": {"exclude": ["c"]}})
    request = PlacementRequest(workload(), "apps/v1", policy, 4, None, {"c": 4})
    assert place(request, Fleet(ABC), pytest.fail).clusters == {"c": 4}


def test_a_changed_policy_removes_a_cluster():
    policy = AGGREGATED | {"clusterAffinity": {"exclude": ["c"]}}
    assert placed(ABC, policy, 4, {"c": 4}, placement_changed=True) == {"a": 4}


def test_a_rebalance_counts_the_room_that_the_workload_itself_holds():
    assert placed(ABC, DYNAMIC, 40, {"c": 40}, reschedule=True) == {"a": 12, "b": 8, "c": 20}


def test_the_highest_matching_static_weight_counts():
    rules = [{"targetCluster": {}, "weight": 1}, {"targetCluster": {"clusterNames": ["b"]}, "weight": 4}]
    policy = {"replicaScheduling": {"weightPreference": {"staticWeightList": rules}}}
    assert placed(ABC, policy, 6) == {"a": 1, "b": 4, "c": 1}


def test_a_kind_without_replicas_goes_to_every_candidate():
    assert placed(ABC, weighted(a=1), None, {"a": 0}) == {"a": 0, "b": 0, "c": 0}


@pytest.mark.parametrize(("needs", "fitting"), [({"cpu": "100m"}, 3), ({"cpu": "0"}, 9), ({"example.com/gpu": 1}, 0)])
def test_room_is_exact(needs, fitting):
    clusters = [Cluster("a", free=parse_amounts({"cpu": "0.3", "pods": 9}))]
    requirements = {"resourceRequest": needs}
    assert placed(clusters, DYNAMIC, fitting, requirements=requirements) == {"a": fitting}
    assert placed(clusters, DYNAMIC, fitting + 1, requirements=requirements) is None


def test_clusters_that_were_never_measured_are_ample_and_equal():
    assert placed([cluster("a"), cluster("b")], DYNAMIC, 10**6) == {"a": 500_000, "b": 500_000}


def test_unlike_clusters_with_the_same_room_go_by_name_as_in_karmada():
    clusters = [Cluster(name, free=parse_amounts({"pods": 5, "cpu": cpu})) for name, cpu in (("a", 1), ("b", 2))]
    assert all(placed(clusters, AGGREGATED, 1, name=f"web-{number}") == {"a": 1} for number in range(20))


class TestAMemberThatIsDown:
    @pytest.mark.parametrize("last_known_room", [None, 0, 100])
    @pytest.mark.parametrize("options", [{}, {"reschedule": True}, {"placement_changed": True}])
    @pytest.mark.parametrize("policy", [DYNAMIC, AGGREGATED, DYNAMIC | spread(cluster=(1, 2))])
    def test_keeps_its_share_and_gets_no_more(self, policy, options, last_known_room):
        clusters = [cluster("a", 30), cluster("b", last_known_room, ready=False)]
        assert placed(clusters, policy, 9, {"a": 2, "b": 3}, **options) == {"a": 6, "b": 3}

    @pytest.mark.parametrize(
        "policy", [spread(cluster=(1, 1)), spread(cluster=(1, 1), region=(1, 1)), groups(primary=["b"], backup=["a"])]
    )
    def test_is_not_traded_for_a_cluster_with_known_room(self, policy):
        clusters = [cluster("a", 30, region="eu"), cluster("b", ready=False, region="us")]
        decision = decide(clusters, DYNAMIC | policy, 4, {"b": 3})
        assert decision.clusters is None
        assert "while b is not ready" in decision.message
        assert placed(clusters, DYNAMIC | policy, 4, {"b": 3}, avoid={"b": "it is evicted"}) == {"a": 4}


class TestZeroReplicas:
    @pytest.mark.parametrize("policy", [EVEN, DYNAMIC, AGGREGATED])
    @pytest.mark.parametrize("changed", [False, True])
    def test_a_workload_stays_where_it_is(self, policy, changed):
        assert placed(ABC, policy, 0, {"b": 2, "c": 1}, placement_changed=changed) == {"b": 0, "c": 0}

    @pytest.mark.parametrize(
        ("policy", "names"), [(DYNAMIC, "abc"), (weighted(a=1, b=1), "ab"), (DYNAMIC | OVERFLOWING, "c")]
    )
    def test_a_new_workload_waits_where_its_replicas_could_go(self, policy, names):
        assert placed(ABC, policy, 0) == dict.fromkeys(names, 0)

    def test_scaling_up_works_as_for_a_new_workload(self):
        assert placed(ABC, AGGREGATED, 5, {"b": 0, "c": 0}) == {"a": 5}


class TestAffinityGroups:
    def test_the_first_with_room_is_used(self):
        assert decide(ABC, DYNAMIC | PRIMARY_THEN_BACKUP, 10).affinity_name == "primary"
        assert decide(ABC, DYNAMIC | PRIMARY_THEN_BACKUP, 11).affinity_name == "backup"

    @pytest.mark.parametrize("stored_name", ["backup", ""])
    @pytest.mark.parametrize("policy", [DUPLICATED, DYNAMIC])
    def test_one_that_still_works_is_kept(self, policy, stored_name):
        decision = decide(ABC, policy | PRIMARY_THEN_BACKUP, 2, {"a": 11}, affinity_name=stored_name)
        assert (decision.clusters, decision.affinity_name) == ({"a": 2}, "backup")

    @pytest.mark.parametrize("options", [{"avoid": {"a": "it failed"}}, {"reschedule": True}])
    def test_a_failed_backup_or_a_rebalance_returns_to_the_primary(self, options):
        decision = decide(ABC, DYNAMIC | PRIMARY_THEN_BACKUP, 2, {"a": 2}, affinity_name="backup", **options)
        assert (decision.clusters, decision.affinity_name) == ({"c": 2}, "primary")

    @pytest.mark.parametrize(
        ("replicas", "expected"),
        [(10, {"c": 10}), (12, {"c": 10, "b": 2}), (31, {"c": 10, "b": 20, "a": 1}), (61, None), (None, {"c": 0})],
    )
    def test_overflow_takes_only_what_does_not_fit(self, replicas, expected):
        assert placed(ABC, DYNAMIC | OVERFLOWING, replicas) == expected

    def test_overflow_is_given_up_first(self):
        clusters = [cluster("b", 15), cluster("c", 0)]
        assert placed(clusters, DYNAMIC | OVERFLOWING, 11, {"c": 10, "b": 5}) == {"c": 10, "b": 1}


def test_an_eviction_with_nowhere_to_go_has_no_placement():
    pinned = {"clusterAffinity": {"clusterNames": ["a"]}}
    assert placed(ABC, pinned, None, {"a": 0}, avoid={"a": "it is unreachable"}) is None


def test_workloads_that_leave_together_do_not_overfill_one_cluster():
    fleet = Fleet([cluster("failed"), cluster("roomy"), cluster("small")])
    room = Counter(roomy=10, small=6)
    for number in range(15):
        key, policy = workload(f"web-{number}"), Placement.parse(AGGREGATED)
        request = PlacementRequest(key, "apps/v1", policy, 1, None, {"failed": 1}, avoid={"failed": "it is evicted"})
        room.subtract(place(request, fleet, lambda name: Room.of(cluster(name, room[name]))).clusters)
    assert sorted(room.values()) == [0, 1]


def test_an_instance_is_placed_once_its_kind_is_served():
    assert placed([cluster("a", apis=frozenset())], DUPLICATED, None) is None
    assert placed([cluster("a", apis=frozenset({("apps/v1", "Deployment")}))], DUPLICATED, None) == {"a": 0}


class TestExplanations:
    CLUSTERS = (*ABC, cluster("d", **TAINTED), cluster("e", **TAINTED), cluster("f", ready=False))

    def test_the_message_counts_the_clusters_by_reason(self):
        decision = decide(self.CLUSTERS, {"clusterAffinity": {"exclude": ["a", "b", "c"]}}, 1)
        assert decision.message == (
            "0 of 6 clusters fit: 3 excluded by clusterAffinity, 1 is not ready, 2 have an untolerated taint"
        )

    def test_the_message_names_what_each_group_lacks(self):
        decision = decide(ABC, DYNAMIC | PRIMARY_THEN_BACKUP, 31)
        assert decision.message == (
            "2 of 3 clusters fit, but there is no room for 31 replicas in the affinity group primary"
            " and there is no room for 31 replicas in the affinity group backup: 1 excluded by clusterAffinity"
        )

    def test_each_cluster_has_its_own_reason(self):
        decision = decide(self.CLUSTERS, AGGREGATED | {"clusterAffinity": {"exclude": ["c"]}}, 5, {"e": 1, "f": 1})
        assert decision.reasons == {
            "a": "Not chosen: it fits, with room for 30 more, but other clusters can hold all the replicas.",
            "b": "Not chosen: it fits, with room for 20 more, but other clusters can hold all the replicas.",
            "c": "Not chosen: it does not match clusterAffinity.",
            "d": "Not chosen: its taint gpu:NoSchedule is not tolerated.",
            "e": "Chosen for 4 of 5 replicas: the workload is already there,"
            " although its taint gpu:NoSchedule is not tolerated.",
            "f": "Chosen for 1 of 5 replicas: the workload is already there, although it is not ready.",
        }
