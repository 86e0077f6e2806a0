"""A member with a new identity is taken for the old one only when nothing speaks against it."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.probe import rebuild_rejection
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Endpoint

SERVER = "https://one.example.com:6443"


def doubt(joined=SERVER, server=SERVER, insecure=False, mode="copy", seen="12:00:00.5", made="12:05:00", other="two"):
    spec = {
        "id": "old",
        "apiEndpoint": joined,
        "secretRef": {"namespace": "karmada-cluster", "name": "one"},
        "flotilla": {"credentials": mode},
    }
    times = {"lastSeenTime": f"2026-01-31T{seen}Z"} if seen else {}
    cluster = {"metadata": {"name": "one"}, "spec": spec, "status": {"flotilla": times}}
    kube_system = {"metadata": {"uid": "new", "creationTimestamp": f"2026-01-31T{made}Z"}}
    fleet = [cluster, {"metadata": {"name": "two"}, "spec": {"id": other}}]
    return rebuild_rejection(cluster, kube_system, Endpoint(server, "", insecure, "", ""), fleet)


@pytest.mark.parametrize("facts", [{}, {"made": "12:00:00"}, {"mode": "service_account"}])
def test_a_new_cluster_at_the_verified_address_is_the_member(facts):
    assert doubt(**facts) is None


@pytest.mark.parametrize(
    ("facts", "why"),
    [
        ({"other": "new"}, "the member two"),
        ({"mode": "local"}, "local context"),
        ({"server": "https://two.example.com:6443"}, "another address"),
        ({"insecure": True}, "not verified"),
        ({"joined": "http://one.example.com", "server": "http://one.example.com"}, "not verified"),
        ({"made": "11:59:59"}, "not made after"),
        ({"seen": None}, "not made after"),
    ],
)
def test_any_doubt_refuses_it(facts, why):
    assert why in doubt(**facts)
