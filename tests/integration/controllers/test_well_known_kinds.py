"""Well-known custom kinds, with no script and no controller but the test."""

from __future__ import annotations

import contextlib

import pytest
from support.examples import config_map, definition, on, policy, weighted
from support.waiting import until
from support.well_known import GROUPS, custom, pod
from support.widgets import status_on_hub

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def served(hub, kind, **status_fields):
    crd, servers = definition(GROUPS[kind], kind), [hub.server, hub["member1"], hub["member2"]]
    free = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    properties = {"spec": free, "status": free | {"properties": status_fields}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object", "properties": properties}
    try:
        for server in servers:
            server.apply(crd)
        yield
    finally:
        for server in servers:
            server.delete(crd)


def new(hub, kind, **spec):
    return custom(kind, spec) | {"metadata": {"name": "web", "namespace": hub.namespace}}


def test_a_rollout_is_divided_with_its_dependencies_and_its_status_is_merged(hub):
    settings = config_map(hub.namespace)
    template = pod(volumes=[{"name": "settings", "configMap": {"name": settings["metadata"]["name"]}}])
    rollout = new(hub, "Rollout", replicas=4, template=template)
    with served(hub, "Rollout", observedGeneration={"type": "string"}):
        hub.apply(policy(rollout, weighted(member1=3, member2=1), propagateDeps=True), settings, rollout)
        with hub.reconciler():
            until(lambda: len(hub.copies(rollout)) == len(hub.copies(settings)) == 2, "both arrive")
            shares = {name: copy["spec"]["replicas"] for name, copy in hub.copies(rollout).items()}
            assert shares == {"member1": 3, "member2": 1}
            assert not hub.is_healthy(rollout)

            for name, share in shares.items():
                status = {"observedGeneration": "1", "phase": "Healthy", "HPAReplicas": share}
                hub[name].merge(rollout, {"status": status}, "status")
            wanted = {"observedGeneration": "1", "phase": "Healthy", "HPAReplicas": 4}
            until(lambda: status_on_hub(hub, rollout) == wanted and hub.is_healthy(rollout), "the status is merged")


def test_an_edit_of_a_ray_cluster_keeps_what_its_autoscaler_chose(hub):
    def cluster(replicas, most):
        group = {"groupName": "small", "replicas": replicas, "maxReplicas": most}
        return new(hub, "RayCluster", enableInTreeAutoscaling=True, workerGroupSpecs=[group])

    def on_member():
        return hub.copies(cluster(1, 5)).get("member1", {}).get("spec")

    with served(hub, "RayCluster"):
        hub.apply(policy(cluster(1, 5), on("member1")), cluster(1, 5))
        with hub.reconciler():
            until(on_member, "it arrives")
            hub["member1"].merge(cluster(4, 5), {"spec": cluster(4, 5)["spec"]})
            hub.apply(cluster(1, 9))

            until(lambda: on_member() == cluster(4, 9)["spec"], "the edit arrives, and the count stays")
