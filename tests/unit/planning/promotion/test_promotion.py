"""What a promoted template leaves on its member, what may not be promoted, and which policy is written."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Withdrawal, Work
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.builtin import builtin_interpreter
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.local_metadata import installer_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.promotion.checks import (
    policy_to_write,
    why_not_promotable,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.promotion.export import (
    export_template,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.generated_policy import InlinePlacement
from support.api import ref
from support.examples import config_map


def live(kind, spec=None, api_version="v1", **metadata):
    obj = ref(api_version, kind, "web", "shop")
    return obj | {"metadata": obj["metadata"] | metadata, "spec": spec or {}}


def set_by(manager, part, *names):
    return {"manager": manager, "fieldsV1": {f"f:{part}": {f"f:{name}": {} for name in names}}}


def template(obj):
    return export_template(obj, builtin_interpreter(GroupKind.of(obj)), autoscaled=False)


@pytest.mark.parametrize(
    ("kind", "spec", "chosen", "kept"),
    [
        ("Service", {"clusterIP": "10.0.0.9", "type": "ClusterIP"}, ["clusterIP"], ["type"]),
        ("Service", {"clusterIP": "None", "clusterIPs": ["None"]}, ["clusterIP"], ["clusterIP"]),
        ("Service", {"loadBalancerIP": "192.0.2.1", "type": "LoadBalancer"}, ["loadBalancerIP"], ["type"]),
        ("PersistentVolumeClaim", {"storageClassName": "a", "volumeName": "b"}, ["volumeName"], []),
        ("PersistentVolumeClaim", {"storageClassName": "a"}, ["storageClassName"], ["storageClassName"]),
        ("Pod", {"nodeName": "a", "hostname": "b"}, ["nodeName"], ["hostname"]),
    ],
)
def test_a_template_has_no_field_that_is_its_members_own(kind, spec, chosen, kept):
    found = template(live(kind, spec, managedFields=[set_by("kubectl", "spec", *chosen)]))
    assert found.get("spec", {}) == {name: spec[name] for name in kept}


def test_a_template_has_no_annotation_of_a_controller_an_installer_or_a_hub():
    annotations = dict.fromkeys(["team", "resizer", "meta.helm.sh/release-name", "flotilla.kube/adoptable-by"], "x")
    controller = {"manager": "kubelet", "fieldsV1": {"f:metadata": {"f:annotations": {"f:resizer": {}}}}}
    claim = live("PersistentVolumeClaim", annotations=annotations, managedFields=[controller])
    assert template(claim)["metadata"]["annotations"] == {"team": "x"}
    assert installer_of(claim) == "Helm"


OURS = {"flotilla.kube/owner": "ours/work"}
RENDERED = {"apiVersion": "v1", "kind": "Secret", "namespace": "shop", "name": "web"}


@pytest.mark.parametrize(
    ("obj", "work", "cause"),
    [
        (live("Secret", deletionTimestamp="2026-01-01T00:00:00Z"), None, "being deleted"),
        (live("Secret", namespace="kube-system"), None, "reserved"),
        (live("Secret", annotations={"cert-manager.io/certificate-name": "tls"}), None, "Certificate tls"),
        (live("Job", {"ttlSecondsAfterFinished": 0}, "batch/v1"), None, "ttlSecondsAfterFinished"),
        (live("Secret", annotations=OURS), {}, "belongs to the Work work"),
        (live("Secret", annotations=OURS), {"template": RENDERED, "withdrawal": Withdrawal.DELETE}, "is removing it"),
        (live("Secret", annotations=OURS), {"template": RENDERED}, None),
        (live("Secret", annotations=OURS), None, None),
        (live("Secret", ownerReferences=[{"kind": "Widget", "name": "a"}]), None, None),
    ],
)
def test_only_an_object_that_nothing_else_governs_may_be_promoted(obj, work, cause):
    why = why_not_promotable(obj, "ours", {} if work is None else {"work": Work("a", "work", (), **work)})
    assert cause in why if cause else why is None


@pytest.mark.parametrize(
    ("placement", "clusters"),
    [({"clusters": ["a"]}, ["a", "b"]), ({"clusters": ["b"]}, None), ({"weights": {"a": 1}}, None), ({}, None)],
)
def test_only_a_plain_list_of_members_is_widened(placement, clusters):
    settings = config_map("shop")
    stored = InlinePlacement(**placement).policy_for(settings)
    written = policy_to_write(settings, "b", stored, governed=True, brings_dependencies=False)
    assert written == (clusters and InlinePlacement(clusters=clusters).policy_for(settings))


def test_a_template_has_nothing_that_openshift_or_rancher_made_for_its_member():
    made = {"openshift.io/sa.scc.uid-range": "1000710000/10000", "field.cattle.io/projectId": "c-x:p-y"}
    namespace = template(live("Namespace", annotations={**made, "openshift.io/description": "The shop"}))
    assert namespace["metadata"]["annotations"] == {"openshift.io/description": "The shop"}

    generated, chosen = {"name": "web-dockercfg-x7k2p"}, {"name": "registry"}
    account = live("ServiceAccount", annotations={"openshift.io/internal-registry-pull-secret-ref": generated["name"]})
    exported = template(account | {"secrets": [generated], "imagePullSecrets": [chosen, generated]})
    assert (exported["imagePullSecrets"], "dockercfg" in str(exported)) == ([chosen], False)
