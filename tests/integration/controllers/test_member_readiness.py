"""When a member counts as ready, and that its failures stay its own."""

from __future__ import annotations

import base64
import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import parse_time
from support.api import ref
from support.examples import condition, config_map, on, policy
from support.waiting import until

ONLY_MEMBER3 = frozenset({"member3"})


def observed(hub, name):
    return hub.cluster("member3")["status"]["flotilla"].get(name)


def glance(hub, changing):
    """A run that ends as soon as it has seen whether a change of Ready is under way."""
    with hub.reconciler(clusters=ONLY_MEMBER3, failure_threshold=600):
        until(lambda: bool(observed(hub, "changingSince")) == changing, "the probe is recorded")


def test_ready_flips_only_after_the_threshold_in_either_direction(hub):
    def seconds_until(ready):
        since = parse_time(until(lambda: observed(hub, "changingSince"), "a probe says otherwise"))
        until(lambda: hub.is_ready("member3") == ready, "Ready follows")
        return parse_time(observed(hub, "lastProbeTime")) - since

    with hub.reconciler(clusters=ONLY_MEMBER3, probe_interval=0.2, failure_threshold=2):
        with hub.outage("member3"):
            assert seconds_until(ready=False) >= 2
            assert condition(hub.cluster("member3"), "Ready")["reason"] == "ClusterNotReachable"
        assert seconds_until(ready=True) >= 2


def test_short_runs_add_up_to_the_threshold_and_a_blip_restarts_it(hub):
    with hub.outage("member3"):
        glance(hub, changing=True)
    hub.clock.skip(500)
    glance(hub, changing=False)
    with hub.outage("member3"):
        glance(hub, changing=True)
        hub.clock.skip(200)
        glance(hub, changing=True)
        assert hub.is_ready("member3")

        hub.clock.skip(400)
        run = hub.converge(clusters=ONLY_MEMBER3, failure_threshold=600)
        assert not hub.is_ready("member3")
        assert [(entry.cluster, entry.reason) for entry in run.pending] == [("member3", "ClusterNotReady")]

    glance(hub, changing=True)
    assert not hub.is_ready("member3")
    hub.clock.skip(599)
    hub.converge(clusters=ONLY_MEMBER3, failure_threshold=600)
    assert hub.is_ready("member3"), "a run waits out what is left of the threshold"


def test_probes_follow_their_interval(hub):
    def probes_in(recording):
        return recording.count(resource="namespaces", name="kube-system")

    with hub.reconciler(clusters=frozenset({"member1"}), probe_interval=600) as rare:
        rare.settle()
        seldom, often = hub["member1"].record(), hub["member2"].record()
        with hub.reconciler(clusters=frozenset({"member2"}), probe_interval=0.1):
            until(lambda: probes_in(often) >= 10, "ten probes")
        assert probes_in(seldom) == 0


def test_a_member_that_hangs_delays_no_other(hub, namespace):
    templates = [config_map(namespace, f"settings-{number}") for number in range(20)]
    hub.apply(policy(templates, on("member1", "member3")))
    with hub.reconciler(probe_interval=600) as reconciler:
        reconciler.settle()
        hub.proxies["member3"].hang()
        hub.apply(*templates)
        until(lambda: all(map(hub["member1"].get, templates)), "member1 gets everything")
        assert not reconciler.is_pending("StatusNotStored", "ClusterNotReady"), "before any timeout"

        hub.proxies["member3"].resume()
        until(lambda: all(map(hub.is_healthy, templates)), "member3 catches up")


@pytest.fixture
def use_token(hub):
    """Replaces the token in member3's stored credentials."""
    location = hub.cluster("member3")["spec"]["secretRef"]
    secret = hub.server.get(ref("v1", "Secret", location["name"], location["namespace"]))

    def use(token):
        kubeconfig = hub.proxies["member3"].kubeconfig()
        kubeconfig["users"][0]["user"] = {"token": token}
        hub.server.merge(secret, {"data": {"kubeconfig": base64.b64encode(json.dumps(kubeconfig).encode()).decode()}})

    yield use
    hub.server.merge(secret, {"data": secret["data"]})


def test_a_rotated_token_reaches_the_probe_and_the_watches_alike(hub, namespace, use_token, request):
    member, settings = hub["member3"], config_map(namespace)
    member.create_namespace(namespace)
    account = member.apply(ref("v1", "ServiceAccount", "rotated", namespace))
    rights = ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", namespace) | {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "rotated", "namespace": namespace}],
    }
    member.apply(rights)
    request.addfinalizer(lambda: member.delete(rights))
    token = member.request("POST", f"{member.path(account)}/token", {"spec": {}})["status"]["token"]
    user = f"system:serviceaccount:{namespace}:rotated"
    hub.apply(policy(settings, on("member3")), settings)

    with hub.reconciler(clusters=ONLY_MEMBER3):
        until(lambda: hub.is_healthy(settings), "it is placed")
        use_token("revoked")
        until(lambda: not hub.is_ready("member3"), "a member whose token is refused is not ready")

        recording = member.record()
        use_token(token)
        until(lambda: recording.count(user=user, verb="watch", resource="configmaps"), "the watch has the new token")
        until(lambda: hub.is_ready("member3"), "the probe has it")
        member.delete(settings)
        until(lambda: member.get(settings), "drift is noticed and repaired")
    assert {request.user for request in recording.writes(resource="configmaps", name="settings")} == {user}
