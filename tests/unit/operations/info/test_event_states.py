"""Which changes of the hub's objects are news to a rulebook."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import BINDING, CLUSTER
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.events.states import news, topics_of

LEFT = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "left"}


def condition(condition_type, status, reason="Test", second=0, **fields):
    since = f"2030-01-01T00:00:{second:02}Z"
    return {
        "type": condition_type,
        "status": status,
        "reason": reason,
        "message": "",
        "lastTransitionTime": since,
        **fields,
    }


def cluster(status, second=0, **ours):
    return CLUSTER.new("east") | {
        "status": {"conditions": [condition("Ready", status, second=second)], "flotilla": ours}
    }


def binding(phase, reason, target="a", kind="ConfigMap", is_current=True, namespace="shop", **progress):
    resource = {"apiVersion": "v1", "kind": kind, "namespace": namespace, "name": "web"}
    rolled_out = condition("RolledOut", str(reason == "Complete"), reason, observedGeneration=2 if is_current else 1)
    spec = {"resource": resource, "flotilla": {"rollout": {"target": target, "phase": phase, **progress}}}
    return BINDING.new("web", "shop", generation=2) | {"spec": spec, "status": {"conditions": [rolled_out]}}


def heard(*states):
    said = {}
    for obj in states:
        before, said = said, topics_of(obj, said, now=0)
        yield from news(before, said)


WAITING = binding("Progressing", "AwaitingApproval")
STORIES = {
    "probes that change nothing": ([cluster("True"), cluster("True")], "ClusterReady"),
    "an outage, however it is called": (
        [cluster("True"), cluster("False", 1), cluster("Unknown", 2), cluster("True", 3)],
        "ClusterReady ClusterNotReady ClusterRecovered",
    ),
    "a hub that is restored": ([cluster("True", 5), cluster("True", 1)], "ClusterReady"),
    "a member that was never probed": ([CLUSTER.new("east"), None], ""),
    "a residual": (
        [cluster("True", residuals=[LEFT, "junk", {"name": 1}]), cluster("True")],
        "ClusterReady Residual ResidualResolved",
    ),
    "a member that leaves with one": (
        [cluster("True", residuals=[LEFT]), None],
        "ClusterReady Residual ClusterRemoved",
    ),
    "a status that cannot be read": (
        [cluster("True", residuals=[LEFT]), cluster("True", lastProbeTime=5)],
        "ClusterReady Residual ClusterNotReady",
    ),
    "a second approval": (
        [
            WAITING,
            WAITING,
            binding("Progressing", "AwaitingApproval", passed=["canary"]),
            binding("Complete", "Complete"),
        ],
        "RolloutWaiting RolloutWaiting RolloutComplete",
    ),
    "a status that lags behind a new revision": (
        [
            WAITING,
            binding("Progressing", "AwaitingApproval", "b", is_current=False),
            binding("Progressing", "Soaking", "b"),
        ],
        "RolloutWaiting RolloutProgressing",
    ),
    "a retry that fails again": (
        [binding("Halted", "Halted"), binding("Progressing", "Halted", is_current=False), binding("Halted", "Halted")],
        "RolloutFailed RolloutProgressing RolloutFailed",
    ),
    "a binding that speaks for another namespace": ([binding("Halted", "Halted", namespace="bank")], ""),
}


@pytest.mark.parametrize(("states", "expected"), STORIES.values(), ids=STORIES)
def test_each_change_is_told_once(states, expected):
    assert [event.type for event in heard(*states)] == expected.split()


def test_the_cause_of_a_secrets_failure_is_withheld():
    [plain], [secret] = (
        heard(binding("Halted", "Halted", kind=kind, failure="quoted")) for kind in ("ConfigMap", "Secret")
    )
    assert plain.message == "quoted" and "quoted" not in str(secret.to_json())
