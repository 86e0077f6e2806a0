"""What the hub may, and may not, make of the control node's credentials."""

from __future__ import annotations

import base64
import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import as_joined, membership_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import (
    MemberCredentials,
    secret_name,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Endpoint, kubeconfig_of, resolve
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.registration import secret_data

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


def kubeconfig(**user):
    return kubeconfig_of("one", Endpoint("https://127.0.0.1:1", "authority", False, "", ""), user)


def test_an_edit_of_a_cluster_cannot_redirect_the_token_that_a_join_stored():
    edited = cluster(secretRef=REFERENCE, apiEndpoint="https://127.0.0.1:2")
    profile = resolve(MemberCredentials().connection(edited, {"data": secret_data(kubeconfig(token="t"))}))
    assert (profile.cluster["server"], profile.user["token"]) == ("https://127.0.0.1:1", "t")


@pytest.mark.parametrize(
    ("user", "keys"),
    [
        ({"token": "t"}, {"kubeconfig", "token", "caBundle"}),
        ({"token": "t", "as": "someone-lesser"}, {"kubeconfig"}),
        ({"username": "u", "password": "p"}, {"kubeconfig"}),
    ],
)
def test_karmadas_keys_are_stored_where_a_token_is_the_whole_login(user, keys):
    assert secret_data(kubeconfig(**user)).keys() == keys


def test_a_local_member_is_still_found_after_a_typed_update():
    updated = as_joined(cluster(flotilla={"credentials": "local", "context": "ams"})) | {"spec": {}}
    assert MemberCredentials().connection(updated, None).context == "ams"


@pytest.mark.parametrize("copy", ["{", "[]", "1", '{"context": 1}', "[" * 100000], ids=range(5))
def test_an_unreadable_copy_of_the_membership_counts_as_none(copy):
    assert membership_of({"metadata": {"annotations": {"flotilla.kube/membership": copy}}}) == {}
