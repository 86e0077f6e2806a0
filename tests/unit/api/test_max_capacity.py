"""A member's room counts what its nodes can grow to."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Cluster, ignored_fields
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.max_capacity import format_max_capacity
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.spec import ClusterSpecUpdate
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.clusters import cluster_report
from support.api import ref

MOST = "cpu=8,memory=16M,pods=100"


def cluster(given=None, reported=None, **summary):
    obj = ref("cluster.karmada.io/v1alpha1", "Cluster", "a")
    obj["metadata"]["annotations"] = {"flotilla.kube/max-capacity": given} if given else {}
    return obj | {"status": {"resourceSummary": summary, "flotilla": {"maxCapacity": reported}}}


@pytest.mark.parametrize(
    ("member", "free"),
    [
        (cluster(), {}),
        (cluster(MOST), {"cpu": 8, "memory": 16e6, "pods": 100}),
        (cluster(" cpu = 8, memory=16M, pods=100,"), {"cpu": 8, "memory": 16e6, "pods": 100}),
        (cluster(reported=MOST, allocating={"cpu": "3"}), {"cpu": 5, "memory": 16e6, "pods": 100}),
        (cluster(MOST, "cpu=99,memory=99M,pods=999"), {"cpu": 8, "memory": 16e6, "pods": 100}),
        (cluster(MOST, allocatable={"cpu": "12", "gpu": "1"}), {"cpu": 12, "memory": 16e6, "pods": 100, "gpu": 1}),
    ],
)
def test_free_capacity_is_counted_from_the_larger_of_present_and_possible_nodes(member, free):
    assert (Cluster.parse(member).free, ignored_fields(member)) == (free, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [("cpu=8", "memory and pods"), ("cpu: 8", "such as cpu=64"), (f"{MOST},gpu=-1", "negative"), (["x"], "such as")],
)
def test_what_cannot_be_read_is_ignored_with_a_warning(text, cause):
    member = cluster(reported=text, allocatable={"cpu": "2"})
    (warning,) = ignored_fields(member)
    assert (Cluster.parse(member).free, cause in warning) == ({"cpu": 2}, True)


def test_a_task_sets_keeps_and_removes_it():
    def updated(member, text):
        return ClusterSpecUpdate(max_capacity=text).applied_to(member, (), 0)

    given = updated(cluster(), format_max_capacity({"pods": 100, "cpu": 0.5, "memory": "16Gi"}))
    assert cluster_report(updated(given, None), 0)["max_capacity"] == {"cpu": "500m", "memory": "16Gi", "pods": "100"}
    assert cluster_report(updated(given, format_max_capacity({})), 0)["max_capacity"] is None


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"memory": "16GB"}, "memory: '16GB' is not a quantity"),
        ({"nvidia.com/gpu": "two"}, "nvidia.com/gpu: 'two' is not a quantity"),
        ({"memory": 64}, "memory: 64 is counted in bytes"),
        ({"memory": "512m"}, "memory: 512m is counted in bytes"),
        ({"ephemeral-storage": 500}, "ephemeral-storage: 500 is counted in bytes"),
    ],
)
def test_a_task_refuses_a_quantity_that_cannot_be_meant_and_names_its_resource(given, cause):
    with pytest.raises(InvalidInput, match=f"^max_capacity: {cause}"):
        format_max_capacity({"pods": 100, "cpu": 8, "memory": 2**34} | given)
