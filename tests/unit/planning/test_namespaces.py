"""What a namespace that is made on demand carries, and which Works pass a change of that on."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.namespaces import NamespaceMetadata
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Withdrawal, Work
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey, reference_to
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import with_metadata
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.preview import Preview
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.namespace_index import NamespaceIndex
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.workload.namespaces import (
    plan_namespace,
    source_of,
)
from support.api import ref
from support.examples import config_map
from support.plans import cluster, namespace_override

ENFORCE = {"pod-security.kubernetes.io/enforce": "restricted"}
SHOP = with_metadata(ref("v1", "Namespace", "shop"), labels=ENFORCE)


def planned(namespace, *overrides):
    snapshot = Preview.of({ObjectKey.of(obj): obj for obj in (cluster("a"), cluster("b"), *overrides)}).snapshot
    return plan_namespace(namespace, ["a", "b"], snapshot)


def work(name, carrying=None, **fields):
    template = config_map("shop", name)
    made = Work("a", names.unique_name(ObjectKey.of(template)), (template,), template=reference_to(template), **fields)
    return with_metadata(made.to_object(), annotations=carrying.to_annotations() if carrying else {})


def index_of(*works):
    index = NamespaceIndex()
    for each in works:
        index.record(None, each)
    return index


def test_what_the_hubs_own_programs_have_set_stays_on_the_hub():
    labels = ["kubernetes.io/metadata.name", "synced", "olm.operatorgroup.uid/1", "namespace.karmada.io/permanent-id"]
    annotations = ["openshift.io/sa.scc.uid-range", "argocd.argoproj.io/tracking-id", names.ADOPTABLE_ANNOTATION]
    annotations += [names.LAST_APPLIED_ANNOTATION, "objectset.rio.cattle.io/id", "owner"]
    namespace = with_metadata(SHOP, labels=dict.fromkeys(labels, "x"), annotations=dict.fromkeys(annotations, "x"))
    fields = {"f:metadata": {"f:labels": {"f:synced": {}}}}
    namespace["metadata"]["managedFields"] = [{"manager": "cluster-policy-controller", "fieldsV1": fields}]
    assert planned(namespace).wanted["a"] == NamespaceMetadata(ENFORCE, {"owner": "x"})


def test_a_wrapped_template_outranks_the_hubs_own_namespace():
    real, native, wrapped = ({"metadata": {"uid": uid}} for uid in ("1", "1", "2"))
    assert source_of(wrapped, real) is wrapped and source_of(SHOP, None) is SHOP
    assert source_of(native, real) is real and source_of(None, real) is real
    assert source_of(None, {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}) is None


def test_an_override_that_fails_stops_it_unless_that_is_for_everything():
    steps = [
        {"path": "/spec/replicas", "operator": "replace", "value": 1},
        {"path": "/metadata/labels/of-workloads", "operator": "remove"},
        {"path": "/metadata/annotations/site", "operator": "add", "value": "a"},
    ]
    aimed = namespace_override("shop", {"plaintext": steps}, ["a"])
    plan = planned(SHOP, aimed)
    assert "/spec/replicas does not exist" in plan.wanted["a"].error and plan.wanted["b"] == NamespaceMetadata(ENFORCE)
    assert [notice.policies for notice in plan.notices] == [{ObjectKey.of(aimed)}]

    wide = aimed | {"spec": {"overrideRules": aimed["spec"]["overrideRules"]}}
    assert planned(SHOP, wide).wanted["a"] == NamespaceMetadata(ENFORCE, {"site": "a"})


def test_a_change_goes_to_one_work_that_its_member_will_look_at_under_a_higher_version():
    ahead = NamespaceMetadata({"old": "x"}, version=9000)
    index = index_of(work("a", ahead, withdrawal=Withdrawal.DELETE), work("b", suspended=True), work("c"), work("d"))
    ((carrier, metadata),) = planned(SHOP).writes(index, now=1)
    assert (carrier.key.name, metadata.labels, metadata.version) == ("c", ENFORCE, 9001)

    index.record(carrier.stored, work("c", metadata))
    assert planned(SHOP).writes(index, now=2) == []
    index.record(work("c", metadata), None)
    assert [carrier.key.name for carrier, _metadata in planned(SHOP).writes(index, now=2)] == ["d"]


def test_a_namespace_with_nothing_to_carry_costs_no_write():
    assert planned(ref("v1", "Namespace", "shop")).writes(index_of(work("a")), now=1) == []


@pytest.mark.parametrize(
    "text",
    ["[", "[]", '{"version":"1"}', '{"version":1,"labels":[]}', '{"version":1,"labels":{"a":1}}', "[" * 10**5],
    ids=lambda text: text[:30],
)
def test_an_annotation_that_cannot_be_read_counts_as_none(text):
    assert NamespaceMetadata.parse(text).to_annotations() == {}
