"""Room: what a member's nodes and quotas can take, as its Cluster's status sums them up."""

from __future__ import annotations

import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.bindings import Binding
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Cluster
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import canonical
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.placement.room import Footprint, Room, summary
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.admission import admit_cluster
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.workload.karmada_reasons import (
    as_reported,
    as_stored,
)
from support.api import ref
from support.examples import policy
from support.placing import AGGREGATED, DYNAMIC, EVEN, spread
from support.plans import planned
from support.rooms import member, needing, node, quota
from support.tabletop import Tabletop

GPU = "example.com/gpu"
MIXED = member(
    "a",
    node("small", {"disk": "ssd", "generation": "4"}, cpu=1),
    node("medium", {"disk": "hdd", "generation": "5"}, [{"key": "soft", "effect": "PreferNoSchedule"}], cpu=2),
    node("large", {}, [{"key": "team", "value": "ml", "effect": "NoSchedule"}], cpu=4),
    node("fast", {}, [{"key": GPU, "value": "present", "effect": "NoSchedule"}], cpu=8, **{GPU: 2}),
)


def room_in(cluster):
    admission = admit_cluster(cluster)
    assert admission.rejection is None
    return Room.of(admission.record)


def pod(cpu="1", priority="", **claim):
    return Footprint.of_replica(
        "shop", {"resourceRequest": {"cpu": cpu}, "nodeClaim": claim, "priorityClassName": priority}
    )


def where(key, operator, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


def any_of(*terms):
    return {"hardNodeAffinity": {"nodeSelectorTerms": list(terms)}}


@pytest.mark.parametrize(
    ("footprint", "count"),
    [
        (pod(), 3),
        (pod("1500m"), 1),
        (pod("3"), 0),
        (pod(nodeSelector={"disk": "ssd"}), 1),
        (pod(nodeSelector={"disk": "tape"}), 0),
        (pod(tolerations=[{"key": "team", "value": "ml"}]), 7),
        (pod(tolerations=[{"key": "team", "value": "web"}]), 3),
        (pod(tolerations=[{"operator": "Exists"}]), 15),
        (pod(**any_of(where("disk", "NotIn", "ssd"))), 2),
        (pod(**any_of(where("disk", "In", "ssd"), where("disk", "In", "hdd"))), 3),
        (pod(**any_of(where("disk", "Exists")), nodeSelector={"generation": "5"}), 2),
        (pod(**any_of(where("generation", "Gt", "4"))), 2),
        (pod(**any_of(where("generation", "Lt", "5"))), 1),
        (pod(**any_of(where("disk", "Gt", "4"))), 0),
        (pod(**any_of(where("metadata.name", "In", "medium", part="matchFields"))), 2),
        (pod(**any_of({})), 0),
        (Footprint.of_replica("shop", {"resourceRequest": {GPU: "1"}}), 2),
    ],
)
def test_a_pod_counts_only_on_the_nodes_that_suit_and_hold_it(footprint, count):
    assert room_in(MIXED).count(footprint) == count


HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}


@pytest.mark.parametrize(
    ("quotas", "footprint", "count"),
    [
        ([quota({"requests.cpu": "5"}, {"requests.cpu": "2"})], pod(), 3),
        ([quota({"cpu": "5", "limits.cpu": "4"})], pod(), 4),
        ([quota({"cpu": "1"}, {"cpu": "2"})], pod(), 0),
        ([quota({"count/pods": "6"}), quota({"pods": "2"}, name="other")], pod(), 2),
        ([quota({"cpu": "1"}, namespace="bank")], pod(), 10),
        ([quota({"requests.storage": "0", "services": "0", "memory": "0"})], pod(), 10),
        ([quota({"pods": "1"}, scopeSelector=HIGH)], pod(), 10),
        ([quota({"pods": "1"}, scopeSelector=HIGH)], pod(priority="high"), 1),
        ([quota({"pods": "1"}, scopes=["BestEffort"])], pod(), 10),
        ([quota({"pods": "1"}, scopes=["BestEffort"])], pod("0"), 1),
        ([quota({"pods": "1"}, scopes=["Terminating"])], pod(), 10),
        ([quota({"pods": "1"}, scopes=["NotTerminating", "NotBestEffort"])], pod(), 1),
    ],
)
def test_a_quota_limits_the_pods_that_it_covers(quotas, footprint, count):
    assert room_in(member("a", node(cpu=10), quotas=quotas)).count(footprint) == count


def changed(cluster, **ours):
    return cluster | {"status": cluster["status"] | {"flotilla": cluster["status"]["flotilla"] | ours}}


@pytest.mark.parametrize(
    "ours",
    [
        {"room": None},
        {"lastCapacityTime": "2030-01-01T00:00:00Z"},
        {"maxCapacity": "cpu=1,memory=1Gi,pods=1"},
        {"room": {"pools": [{"nodes": [{"count": 1, "free": {"cpu": "1e999"}}]}]}},
        {"room": {"pools": [{"nodes": [{"count": 1}] * (summary.MAX_GROUPS + 1)}]}},
        {"room": {"pools": [{"nodes": [{"count": 1}], "taints": [{"key": "k", "effect": "NoSchedule"}] * 9999}]}},
    ],
    ids=["no summary", "left behind by an earlier release", "its nodes scale", "absurd", "too many", "too long"],
)
def test_only_the_totals_count_where_the_nodes_are_not_known(ours):
    assert Room.of(Cluster.parse(changed(MIXED, **ours))).count(pod("3", nodeSelector={"disk": "tape"})) == 5


def test_grades_count_where_there_is_no_finer_summary():
    ranges = [("1", "2"), ("2", "4"), ("4", "1000")]
    models = [
        {"grade": grade, "ranges": [{"name": "cpu", "min": least, "max": most}]}
        for grade, (least, most) in enumerate(ranges)
    ]
    nodes = [node(f"n{cpu}", cpu=cpu) for cpu in ("500m", "1900m", "2", "3900m", "7")]
    graded = member("a", *nodes, resourceModels=models)
    counts = summary.count_grades(list(map(summary.NodeRoom.of, nodes)), models)
    graded["status"]["resourceSummary"]["allocatableModelings"] = counts

    assert [each["count"] for each in counts] == [2, 2, 1]
    assert [Room.of(Cluster.parse(each)).count(pod()) for each in (graded, changed(graded, room=None))] == [13, 8]


def random_nodes(rng, count):
    def labels(number):
        return {"host": f"n{number}", "zone": rng.choice("abc"), "os": "linux", "rack": str(rng.randrange(100))}

    return [
        node(f"n{number}", labels(number), cpu=f"{rng.randrange(16000)}m", memory=f"{rng.randrange(64000)}Mi")
        for number in range(count)
    ]


@pytest.mark.parametrize(("count", "error"), [(40, 0), (1500, 0.05)])
def test_the_summary_is_bounded_close_to_the_truth_and_the_same_in_any_order(count, error):
    rng = random.Random(count)
    nodes = random_nodes(rng, count)
    cluster = member("a", *nodes)
    stored, room = cluster["status"]["flotilla"]["room"], room_in(cluster)
    assert len(canonical(stored)) < 16 * 1024
    assert stored == member("a", *rng.sample(nodes, count))["status"]["flotilla"]["room"]

    for cpu, memory in [(100, 128), (1000, 8000), (4000, 2000)]:
        needs = {"resourceRequest": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}}
        free = [each["status"]["allocatable"] for each in nodes if each["metadata"]["labels"]["zone"] == "a"]
        truth = sum(min(100, int(each["cpu"][:-1]) // cpu, int(each["memory"][:-2]) // memory) for each in free)
        footprint = Footprint.of_replica("shop", needs | {"nodeClaim": {"nodeSelector": {"zone": "a"}}})
        assert room.count(footprint) == pytest.approx(truth, rel=error)
        assert room.less(footprint, 7).count(footprint) == room.count(footprint) - 7


def test_what_the_summary_leaves_out_is_named_and_never_costs_room():
    many = member("a", *(node(f"n{number}", {"host": str(number)}, cpu=1) for number in range(60)))
    assert many["status"]["flotilla"]["room"]["omittedLabels"] == ["host", "metadata.name"]
    assert room_in(many).count(pod(nodeSelector={"host": "7"})) == 60

    tainted = member("a", *(node(str(n), {}, [{"key": f"t{n}", "effect": "NoSchedule"}], cpu=1) for n in range(60)))
    assert (list(tainted["status"]["flotilla"]["room"]), room_in(tainted).count(pod())) == (["nodesOmitted"], 60)

    quotas = [quota({"pods": "9"}, namespace=f"team-{number}") for number in range(300)]
    limited = member("a", node(cpu=9), quotas=[*quotas, quota({"pods": "9"}, {"pods": "8"}, namespace="shop")])
    assert limited["status"]["flotilla"]["room"]["quotasOmitted"] == "only the fullest 200 of 301 count"
    assert room_in(limited).count(pod()) == 1


def shares_in(*objects, **options):
    return {name: entry["clusters"] for name, entry in planned(*objects, **options).items()}


@pytest.mark.parametrize(
    "cluster",
    [member("a", node("x", cpu=3), node("y", cpu=3)), member("a", node(cpu=9), quotas=[quota({"cpu": "5"})])],
    ids=["nodes", "quota"],
)
def test_each_decision_is_taken_off_the_nodes_and_the_quotas(cluster):
    workloads = [needing(2, name) for name in "xyz"]
    assert shares_in(cluster, policy(workloads, DYNAMIC), *workloads) == {"x": {"a": 1}, "y": {"a": 1}, "z": None}


@pytest.mark.parametrize(
    "junk",
    [
        {"tolerations": [{"key": ["team"]}]},
        {"tolerations": [{"operator": "Exists", "tolerationSeconds": {"a": 1}}]},
        {"priorityClassName": ["high"]},
        {
            "affinity": {
                "nodeAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": {
                        "nodeSelectorTerms": [{"matchExpressions": [{"key": "n", "operator": "Gt", "values": [None]}]}]
                    }
                }
            }
        },
    ],
    ids=["toleration", "seconds", "priority", "affinity"],
)
def test_a_pod_template_that_no_server_has_checked_keeps_no_other_workload_from_its_room(junk):
    bad, good = needing(1, "bad", **junk), needing(1, "good")
    objects = member("a", node("x", {"n": "1"}, cpu=9)), policy(bad, EVEN, name="bad"), policy(good, DYNAMIC), bad, good
    assert shares_in(*objects)["good"] == {"a": 1}


def table_for(template, placement, *members, others=()):
    table = Tabletop(template, policy(template, placement), *others)
    table.clusters = {each["metadata"]["name"]: each for each in members}
    table.run()
    return table


def test_a_workload_without_room_is_told_of_quotas_and_unsuitable_nodes():
    ssd = {"disk": "ssd"}
    members = [member("a", node("n", ssd, cpu=9), quotas=[quota({"cpu": "1"})]), member("b", node(cpu=9))]
    table = table_for(needing(1, replicas=2, nodeSelector=ssd), DYNAMIC, *members, member("c", node("n", ssd, cpu=0)))
    scheduled = table.plan.summary.condition("Scheduled")
    assert scheduled.message == (
        "3 of 3 clusters fit, but there is no room for 2 replicas; "
        "on b, no node suits its node selector, node affinity and tolerations; "
        "on a, the ResourceQuota compute limits it"
    )
    stored = as_stored(scheduled, table.plan.binding.policy_spec.placement)
    assert (scheduled.reason, stored.reason) == ("NoClusterFit", "Unschedulable")


def test_a_binding_names_its_namespace_but_is_not_written_for_that_alone():
    table = table_for(needing(1, priorityClassName="high"), DYNAMIC, member("a", node(cpu=9)))
    stored = table.binding["spec"]["replicaRequirements"]
    assert stored == {"resourceRequest": {"cpu": "1"}, "priorityClassName": "high", "namespace": "shop"}
    del stored["namespace"]
    assert Binding.parse(table.binding) == table.plan.binding


PIPELINES = ref("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "pipeline") | {
    "spec": {
        "target": {"apiVersion": "example.com/v1", "kind": "Pipeline"},
        "customizations": {"componentResource": {"luaScript": "function GetComponents(o) return o.spec.parts end"}},
    }
}
ON_ONE = AGGREGATED | spread(cluster=(1, 1))


def pipeline(name):
    parts = [
        {"name": part, "replicas": count, "replicaRequirements": {"resourceRequest": {"cpu": cpu}}}
        for part, count, cpu in [("worker", 2, "1"), ("manager", 1, "3"), ("idle", 0, "99")]
    ]
    return ref("example.com/v1", "Pipeline", name, "shop") | {"spec": {"parts": parts}}


def test_components_go_whole_to_a_cluster_that_holds_them_all_at_once():
    members = [
        member("crumbs", *(node(name, cpu=2) for name in "uvwxyz")),
        member("either", node("x", cpu=3), *(node(name, cpu="900m") for name in "uvw")),
        member("exact", node("x", cpu=3), node("y", cpu=2)),
        member("limited", node(cpu=99), quotas=[quota({"cpu": "9"})]),
    ]
    workloads = [pipeline(name) for name in "pqr"]
    found = shares_in(*members, PIPELINES, policy(workloads, ON_ONE), *workloads)
    assert {name: shares and list(shares) for name, shares in found.items()} == {
        "p": ["exact"],
        "q": ["limited"],
        "r": None,
    }


def test_placed_components_stay_in_a_full_cluster_and_new_ones_say_why_they_wait():
    table = table_for(pipeline("p"), ON_ONE, member("a", node(cpu=4)), others=[PIPELINES])
    scheduled = table.plan.summary.condition("Scheduled")
    assert "there is no room for its components" in scheduled.message
    stored = as_stored(scheduled, table.plan.binding.policy_spec.placement)
    assert (stored.reason, as_reported(stored)) == ("SchedulerError", scheduled)

    table.clusters = {"a": member("a", node(cpu=5))}
    assert list(table.run()) == ["a"]
    table.clusters = {"a": member("a", node(cpu=0)), "b": member("b", node(cpu=9))}
    assert list(table.run(600)) == ["a"]
