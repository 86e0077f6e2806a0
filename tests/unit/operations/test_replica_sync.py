"""The counts that a task sends for an autoscaled template."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.editing import without
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import FIELD_MANAGER
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import FEDERATED_HPA, Resource
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.admission.checks import ApplyItem
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.workload.replica_sync import KeptCounts
from support.autoscalers import federated_hpa
from support.examples import deployment

DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments", True)
HPA = federated_hpa(deployment("shop"))
OUR_PATCH = {"manager": FIELD_MANAGER, "operation": "Update", "fieldsV1": {"f:spec": {"f:replicas": {}}}}


class Hub:
    def __init__(self, hpas):
        self.hpas = hpas

    async def list(self, resource, _namespace):
        return self.hpas if resource == FEDERATED_HPA else []


def manifest(replicas):
    web = deployment("shop", replicas=replicas)
    web["spec"] = without(web["spec"], "replicas") if replicas is None else web["spec"]
    return ApplyItem("chart", DEPLOYMENTS, web)


@pytest.mark.parametrize(
    ("stored", "given", "wanted", "sent"),
    [
        pytest.param([HPA], [], 2, 7, id="the hub's count stands"),
        pytest.param([HPA], [], None, 7, id="also when the manifest drops its own"),
        pytest.param([], [HPA], None, 7, id="also in the task that adds the autoscaler"),
        pytest.param([], [HPA], 0, 0, id="0 turns it off"),
        pytest.param([], [federated_hpa(deployment("shop", "other"))], None, None, id="another's autoscaler"),
        pytest.param([], [HPA | {"spec": {}}], 2, 2, id="a malformed one"),
    ],
)
async def test_the_replicas_that_are_applied(stored, given, wanted, sent):
    item, live = manifest(wanted), deployment("shop", replicas=7)
    items = [item, *(ApplyItem("chart", FEDERATED_HPA, each) for each in given)]
    kept = await KeptCounts.read(Hub(stored), items, {item.key: live})
    assert kept.kept_in(item, live).body["spec"].get("replicas") == sent


def test_a_count_that_an_autoscaler_has_set_is_left_out_if_the_manifest_does_so():
    live = deployment("shop", replicas=7)
    live["metadata"]["managedFields"] = [OUR_PATCH]
    assert "replicas" not in KeptCounts((), {"shop": [HPA]}).kept_in(manifest(None), live).body["spec"]
