"""What the manager derives from the list of controllers."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.plugin_utils._api import resources
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine import manager
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.hub.base import HubController
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.controller import Permission
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.manifests import ServiceSpec

READ, WRITE = {"get", "list", "watch"}, {"create", "patch", "delete"}


def granted():
    """The verbs of the service's roles, by namespace, resource and the names that a rule is limited to."""
    return {
        (role["metadata"].get("namespace", ""), *rule["resources"], *rule.get("resourceNames", ())): set(rule["verbs"])
        for role in ServiceSpec("reconciler", "flotilla").hub_objects()
        for rule in role.get("rules", ())
    }


def test_the_service_gets_exactly_these_rights():
    records = ("resourcebindings", "clusterresourcebindings", "works")
    with_status = (*records, "clusters", "workloadrebalancers", "resourcetemplates", "applications")
    with_status += ("federatedhpas", "cronfederatedhpas")
    assert granted() == {
        **{("", resource.plural): READ for resource in (*resources.OWN_RESOURCES, resources.CRD)},
        **{("", plural): READ | WRITE for plural in records},
        **{("", f"{plural}/status"): {"patch"} for plural in with_status},
        ("", "clusters"): READ | {"patch"},
        ("", "federatedresourcequotas"): READ | {"patch"},
        ("", "federatedresourcequotas/status"): {"patch"},
        ("", "applications"): READ | {"patch"},
        ("", "federatedhpas"): READ | {"patch"},
        ("", "resourcetemplates"): READ | {"patch"},
        ("", "workloadrebalancers"): READ | {"delete"},
        ("", "namespaces"): READ | {"create"},
        **{("", plural): WRITE | {"list", "watch"} for plural in ("publications", "clusterpublications")},
        ("", "priorityclasses"): READ,
        ("", "events"): {"create"},
        ("karmada-system", "configmaps", "flotilla-hub"): {"get"},
        ("karmada-system", "leases"): READ | WRITE,
        ("karmada-system", "workloadrevisions"): {"create", "delete"},
        ("karmada-cluster", "secrets"): READ | {"delete"},
    }


def test_a_listed_controller_gets_its_informer_and_its_rights(monkeypatch):
    class Autoscaling(HubController):
        watches = (resources.HPA,)
        permissions = (Permission([resources.HPA], ["patch"], "status"),)

    before = granted()
    monkeypatch.setattr(manager, "HUB_CONTROLLERS", (*manager.HUB_CONTROLLERS, Autoscaling))
    assert resources.HPA in [scope.resource for scope in manager.hub_scopes()]
    added = {("", "horizontalpodautoscalers"): READ, ("", "horizontalpodautoscalers/status"): {"patch"}}
    assert granted() == before | added
