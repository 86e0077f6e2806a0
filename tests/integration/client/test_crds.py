"""A real server takes the CRDs, and judges objects as the offline check does."""

from __future__ import annotations

import subprocess

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.crds import definitions
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import with_defaults
from support.api import ApiError
from support.api_examples import BAD, GOOD, WEB, binding, policy, work
from support.fleet import extra_server


@pytest.fixture(scope="module")
def server(sandbox):
    with extra_server(sandbox) as started:
        for definition in definitions():
            started.apply(definition)
        yield started


def dry_run(server, obj):
    collection = server.path(obj).rpartition("/")[0]
    return server.request("POST", f"{collection}?dryRun=All&fieldValidation=Strict", obj)


def named(obj, name):
    return obj | {"metadata": obj["metadata"] | {"name": name}}


@pytest.mark.parametrize("obj", GOOD.values(), ids=GOOD)
def test_a_good_object_is_stored_with_the_defaults_that_are_applied_offline(server, obj):
    assert dry_run(server, obj)["spec"] == with_defaults(obj)["spec"]


@pytest.mark.parametrize(("obj", "path"), BAD, ids=[path for _, path in BAD])
def test_a_bad_object_is_refused_for_the_same_field_as_offline(server, obj, path):
    with pytest.raises(ApiError) as refusal:
        dry_run(server, obj)
    assert refusal.value.status in (400, 422)
    assert path in str(refusal.value)


def test_a_policy_cannot_change_its_scheduler(server, namespace):
    stored = server.create(policy(name=namespace))
    with pytest.raises(ApiError, match=r"spec\.schedulerName.*cannot be changed"):
        server.merge(stored, {"spec": {"schedulerName": "other"}})


def test_what_the_engine_writes_reads_back_the_same(server, namespace):
    ours = {"flotilla": {"any": [{"thing": {}}]}}
    identifier = {"ordinal": 0, "version": "v1", "kind": "Secret", "resource": "secrets", "name": "a"}
    written = [
        (
            binding(f"resource: {WEB}, placement: {{replicaScheduling: {{}}}}, failover: {{}}, flotilla: {{a: []}}"),
            {"aggregatedStatus": [{"clusterName": "a", "status": {"b": {}}, **ours}], **ours},
        ),
        (
            work("workload: {manifests: [{kind: A, metadata: {creationTimestamp: null, odd: 1}}]}, flotilla: {}"),
            {"manifestStatuses": [{"identifier": identifier, "status": {"b": []}, **ours}], **ours},
        ),
    ]
    for obj, status in written:
        stored = server.merge(server.apply(named(obj, namespace)), {"status": status}, "status")
        assert (stored["spec"], stored["status"]) == (obj["spec"], status)


def test_kubectl_lists_by_short_name_with_useful_columns(server, namespace):
    def row(short_name):
        command = [server.kubectl, "--kubeconfig", server.kubeconfig, "get", short_name, namespace, "--no-headers"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[1:-1]

    conditions = [{"type": each, "status": "True"} for each in ("Scheduled", "FullyApplied", "Healthy")]
    status = {"conditions": conditions, "flotilla": {"clusters": "a=3,b=1"}}
    server.merge(server.create(named(binding(f"resource: {WEB}"), namespace)), {"status": status}, "status")
    server.create(policy("priority: 7, placement: {replicaScheduling: {}}", name=namespace))
    server.create(named(work("workload: {manifests: [{kind: Secret}]}"), namespace))

    assert row("rb") == ["True", "True", "True", "a=3,b=1"]
    assert row("pp") == ["Divided", "Abort", "7"]
    assert row("wk") == ["Secret"]
