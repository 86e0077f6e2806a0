"""What is asked of a server before an object is changed or replaced."""

from __future__ import annotations

import asyncio

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import PATCH_MANAGER
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CONFIG_MAP
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.dependents import protected_dependents
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.applying import apply_object
from support.api import ref
from support.clients import client_for
from support.examples import config_map

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


@pytest.fixture
def ask(bare_server, namespace):
    bare_server.create_namespace(namespace)

    async def run(question):
        async with client_for(bare_server.kubeconfig) as client:
            return await question(client)

    return lambda question: asyncio.run(run(question))


def test_what_holds_data_is_found_however_far_below_its_owner(bare_server, namespace, ask):
    def owned(obj, owner):
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"]}
        obj["metadata"]["ownerReferences"] = [reference | {part: owner["metadata"][part] for part in ("name", "uid")}]
        return bare_server.create(obj)

    def claim(name):
        return ref("v1", "PersistentVolumeClaim", name, namespace) | {"spec": CLAIM}

    tenant = bare_server.create(ref("rbac.authorization.k8s.io/v1", "ClusterRole", namespace))
    machine, other = owned(config_map(namespace, "machine"), tenant), bare_server.create(config_map(namespace, "other"))
    owned(claim("data"), owned(config_map(namespace, "disk"), machine))
    owned(claim("unrelated"), other)
    owned(claim("scratch"), machine | {"kind": "Pod", "metadata": {"name": "runner", "uid": "of-a-pod"}})
    owned(ref("v1", "Namespace", f"{namespace}-home"), tenant)

    def found(owner):
        return [key.name for key in ask(lambda client: protected_dependents(client, owner))]

    assert (found(machine), found(tenant)) == (["data"], ["data", f"{namespace}-home"])


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_field_of_a_patch_that_was_never_settled_is_removed(bare_server, namespace, ask, dry_run):
    both, one = config_map(namespace, a="1", b="1"), config_map(namespace, a="1")
    ask(lambda client: client.create(CONFIG_MAP, both, manager=PATCH_MANAGER))
    assert ask(lambda client: apply_object(client, CONFIG_MAP, one, dry_run=dry_run))["data"] == one["data"]
    assert bare_server.get(one)["data"] == (both if dry_run else one)["data"]
