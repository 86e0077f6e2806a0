"""The metrics that a pod's annotations give it."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.metrics import LOAD, USAGE, pod_metrics


def pod(name, annotations, owner="web", phase="Running"):
    metadata = {"name": name, "uid": name, "annotations": annotations, "ownerReferences": [{"uid": owner}]}
    return {
        "metadata": metadata,
        "spec": {"containers": [{"name": "app"}, {"name": "proxy"}]},
        "status": {"phase": phase},
    }


def usage(*pods):
    return {each["metadata"]["name"]: [one["usage"] for one in each["containers"]] for each in pod_metrics(pods)}


def test_usage_is_the_first_containers_unless_it_names_another():
    found = usage(pod("a", {USAGE: "cpu=200m, proxy/memory=1k"}), pod("plain", {}))
    assert found == {"a": [{"cpu": "200m", "memory": "0"}, {"cpu": "0", "memory": "1k"}]}


def test_a_load_is_shared_by_the_running_pods_of_one_owner():
    load = {LOAD: "cpu=1"}
    found = usage(pod("a", load), pod("b", load), pod("c", load, phase="Pending"), pod("d", load, owner="api"))
    assert {name: containers[0]["cpu"] for name, containers in found.items()} == {"a": "500m", "b": "500m", "d": "1"}


@pytest.mark.parametrize("text", ["200m", "cpu=much", "gpu=1", "db/cpu=1"])
def test_a_pod_with_a_wrong_annotation_has_no_metrics(text):
    assert list(usage(pod("a", {USAGE: text}), pod("b", {USAGE: "cpu=1"}))) == ["b"]
