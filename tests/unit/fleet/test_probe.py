"""The Cluster status that follows from a probe."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Cluster
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import HPA, POD, SECRET
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.probe import (
    ProbeResult,
    api_enablements,
    probed_status,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Catalog

UP = ProbeResult(True, "ClusterReady", "fine", "v1.34.0", Catalog([POD]))
DOWN = ProbeResult(False, "ClusterNotReachable", "refused")
CAPACITY = {"nodeSummary": {"totalNum": 1, "readyNum": 1}, "resourceSummary": {"allocatable": {"cpu": "2"}}}


def after(cluster, probe, ready, now, capacity=None):
    return cluster | {"status": probed_status(cluster, probe, ready, capacity, now)}


SEEN = after({"metadata": {"name": "one"}}, UP, True, 100, CAPACITY)


def test_a_failed_probe_forgets_nothing_and_does_not_count_as_seen():
    down = after(SEEN, DOWN, False, 200)
    view = Cluster.parse(down)
    assert (view.ready, view.apis, view.free) == (False, {("v1", "Pod")}, {"cpu": 2})
    assert (view.observations.probed, view.observations.seen, view.observations.measured) == (200, 100, 100)
    assert down["status"]["conditions"][0]["reason"] == "ClusterNotReachable"


def test_the_condition_stands_while_a_change_waits_out_its_threshold():
    assert after(SEEN, DOWN, True, 200)["status"]["conditions"] == SEEN["status"]["conditions"]
    down = after(SEEN, DOWN, False, 200)
    assert after(down, UP, False, 300)["status"]["conditions"] == down["status"]["conditions"]


def test_a_group_whose_discovery_failed_keeps_its_kinds_and_one_that_is_gone_does_not():
    previous = api_enablements(Catalog([SECRET, POD, HPA]), None)
    assert api_enablements(Catalog([POD, SECRET], failed=[HPA.api_version]), previous) == previous
    assert api_enablements(Catalog([SECRET, POD]), previous) == [
        {"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod"}, {"name": "secrets", "kind": "Secret"}]}
    ]
