"""What the hub may, and may not, make of the control node's credentials."""

from __future__ import annotations

import base64
import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import (
    MemberCredentials,
    secret_name,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import resolve

REFERENCE = {"namespace": "karmada-cluster", "name": "one"}


def cluster(**spec):
    return {"metadata": {"name": "one"}, "spec": spec}


def secret(**data):
    return {"data": {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}}


def test_a_local_member_is_looked_up_only_in_the_tasks_kubeconfig():
    local = cluster(flotilla={"credentials": "local", "context": "ams", "kubeconfig": "/chosen/by/the/hub"})
    connection = MemberCredentials("/given/to/the/task", {}).connection(local, None)
    assert (connection.kubeconfig, connection.context) == ("/given/to/the/task", "ams")
    assert secret_name(local) is None


def test_connections_differ_exactly_when_credentials_rotate():
    karmada = cluster(secretRef=REFERENCE, apiEndpoint="https://127.0.0.1:1")
    first, same, rotated = (MemberCredentials().connection(karmada, secret(token=token)) for token in "aab")
    assert first == same != rotated


@pytest.mark.parametrize("user", [{"exec": {"command": "true"}}, {"tokenFile": "token"}])
def test_a_stored_kubeconfig_can_name_no_command_or_file(user):
    kubeconfig = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "c", "user": user}],
    }
    connection = MemberCredentials().connection(cluster(secretRef=REFERENCE), secret(kubeconfig=json.dumps(kubeconfig)))
    with pytest.raises(FlotillaError, match="no command or file"):
        resolve(connection)


@pytest.mark.parametrize(
    ("spec", "stored", "cause"),
    [
        ({}, None, "no spec.secretRef"),
        ({"secretRef": REFERENCE}, None, "is not on the hub"),
        ({"secretRef": REFERENCE | {"namespace": "shop"}}, secret(token="t"), "only from the namespace"),
        ({"secretRef": REFERENCE}, secret(other="t"), "neither the key"),
        ({"secretRef": REFERENCE}, secret(token="t"), "no spec.apiEndpoint"),
        ({"flotilla": {"credentials": "local"}}, None, "names no context"),
    ],
)
def test_unusable_credentials_are_refused_with_the_cause(spec, stored, cause):
    with pytest.raises(FlotillaError, match=f"^one: .*{cause}"):
        MemberCredentials().connection(cluster(**spec), stored)
