"""The state and the reason that each built-in kind, and a kind that nobody described, gets from its status."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.builtin import builtin_interpreter
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import Interpreter
from hypothesis import given, settings
from hypothesis import strategies as st

GROUPS = {
    **dict.fromkeys(("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"), "apps"),
    **dict.fromkeys(("CronJob", "Job"), "batch"),
    "APIService": "apiregistration.k8s.io",
    "CertificateSigningRequest": "certificates.k8s.io",
    "CustomResourceDefinition": "apiextensions.k8s.io",
    "FlowSchema": "flowcontrol.apiserver.k8s.io",
    "HorizontalPodAutoscaler": "autoscaling",
    "HTTPRoute": "gateway.networking.k8s.io",
    "Ingress": "networking.k8s.io",
    "PodDisruptionBudget": "policy",
    "Route": "route.openshift.io",
    "VolumeAttachment": "storage.k8s.io",
}


def judged(kind, status, spec):
    api_version = f"{GROUPS[kind]}/v1" if kind in GROUPS else "v1"
    obj = {"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status}
    return (builtin_interpreter(GroupKind.of(obj)) or Interpreter()).health(obj)


def having(**verdicts):
    """Each is a status, with a reason and a generation if it has them."""
    fields = ("status", "reason", "observedGeneration")
    parts = {name: (said,) if isinstance(said, str) else said for name, said in verdicts.items()}
    return {"conditions": [{"type": name, **dict(zip(fields, said, strict=False))} for name, said in parts.items()]}


def waiting(reason, restarts=0):
    container = {"name": "app", "restartCount": restarts, "state": {"waiting": {"reason": reason}}}
    return {"phase": "Running", "containerStatuses": [container]}


def parent(name="edge", **verdicts):
    return {"parentRef": {"name": name}, **having(**verdicts)}


def budget(current, desired, expected):
    return SEEN | {"currentHealthy": current, "desiredHealthy": desired, "expectedPods": expected}


SEEN, OLD = {"observedGeneration": 2}, {"observedGeneration": 1}
UP = SEEN | {"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
STALE, DOWN = UP | {"updatedReplicas": 1}, UP | {"availableReplicas": 1}
LATE = STALE | having(Progressing=("False", "ProgressDeadlineExceeded"))
NODES = SEEN | {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 2}
TWO = {"replicas": 2}
ON_DELETE = TWO | {"updateStrategy": {"type": "OnDelete"}}
EDGE = {"parentRefs": [{"name": "edge"}]}
EXITED = {"name": "app", "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "a log"}}}

HEALTHY = [
    ("Deployment", UP, TWO, ""),
    ("Deployment", SEEN, {"replicas": 0}, ""),
    ("Deployment", LATE, TWO | {"paused": True}, "it is paused, and 1 of 2 replicas are updated"),
    ("StatefulSet", STALE, ON_DELETE, "its update strategy is OnDelete, and 1 of 2 replicas are updated"),
    (
        "StatefulSet",
        STALE,
        TWO | {"updateStrategy": {"rollingUpdate": {"partition": 1}}},
        "its partition is 1, and 1 of 2 replicas are updated",
    ),
    ("DaemonSet", NODES, {}, ""),
    ("DaemonSet", SEEN, {}, ""),
    (
        "DaemonSet",
        NODES | {"updatedNumberScheduled": 0},
        ON_DELETE,
        "its update strategy is OnDelete, and 0 of 2 pods are updated",
    ),
    ("ReplicationController", UP, TWO, ""),
    ("Job", {"active": 1}, {}, ""),
    ("Job", {}, {"suspend": True}, "it is suspended"),
    ("CronJob", {}, {"suspend": True}, "it is suspended"),
    ("Pod", OLD | {"phase": "Succeeded"}, {}, ""),
    ("Pod", {"phase": "Running"} | having(Ready="True"), {}, ""),
    ("Service", {}, {}, ""),
    ("Ingress", {"loadBalancer": {"ingress": [{"hostname": "a"}]}}, {}, ""),
    ("PersistentVolume", {"phase": "Released"}, {}, ""),
    ("PodDisruptionBudget", budget(1, 1, 2), {}, ""),
    ("PodDisruptionBudget", budget(0, 1, 0), {}, "it asks for 1 healthy pods, and selects 0"),
    ("HorizontalPodAutoscaler", OLD | having(ScalingActive=("False", "Off")), {}, "it is not scaling: Off"),
    ("CustomResourceDefinition", having(Established="True"), {}, ""),
    ("APIService", having(Available="True"), {}, ""),
    ("CertificateSigningRequest", {}, {}, "it awaits approval"),
    ("FlowSchema", having(Dangling="False"), {}, ""),
    ("Widget", None, {}, ""),
    ("Widget", {"observedGeneration": "5c7d"} | having(Ready="True", Synced="False"), {}, ""),
    ("Widget", {"conditions": ["odd"]}, {}, ""),
    ("Widget", having(Ready=("True", "", 2), Stalled="False", Failed="True"), {}, ""),
    ("Widget", OLD, {"suspend": True}, "it is suspended"),
    ("Route", {"ingress": [having(Admitted="True")]}, {}, ""),
    ("HTTPRoute", {"parents": [parent(Accepted="True"), parent("gone", Accepted=("False", "", 1))]}, EDGE, ""),
]
PROGRESSING = [
    ("Deployment", SEEN, {}, "0 of 1 replicas are updated"),
    ("Deployment", LATE | OLD, TWO, "has not seen the latest change"),
    ("Deployment", DOWN, TWO, "1 of 2 replicas are available"),
    ("Deployment", DOWN, TWO | {"paused": True}, "it is paused, and 1 of 2 replicas are available"),
    ("Deployment", STALE, {}, "1 of 2 replicas are old"),
    ("Deployment", STALE | having(ReplicaFailure=("True", "FailedCreate")), TWO, "updated; FailedCreate"),
    ("ReplicaSet", UP, {"replicas": 3}, "2 of 3 replicas are available"),
    ("ReplicationController", DOWN, TWO, "1 of 2 replicas are available"),
    ("StatefulSet", STALE, TWO, "1 of 2 replicas are updated"),
    ("StatefulSet", DOWN, ON_DELETE, "1 of 2 replicas are available"),
    ("DaemonSet", NODES | {"updatedNumberScheduled": 1}, {}, "1 of 2 pods are updated"),
    ("DaemonSet", NODES | {"numberAvailable": 1}, ON_DELETE, "1 of 2 pods are available"),
    ("Pod", {"phase": "Running"}, {}, "it is Running, and not ready"),
    ("Pod", having(PodScheduled=("False", "Unschedulable")), {}, "Unschedulable"),
    ("Pod", waiting("ImagePullBackOff"), {}, "container app: ImagePullBackOff"),
    ("Pod", waiting("CrashLoopBackOff", 5), {}, "CrashLoopBackOff"),
    ("Pod", waiting("InvalidImageName") | OLD, {}, "has not seen"),
    ("Service", {}, {"type": "LoadBalancer"}, "no address"),
    ("PersistentVolumeClaim", {"phase": "Pending"}, {}, "not bound"),
    ("PersistentVolume", {"phase": "Pending"}, {}, "not available"),
    ("VolumeAttachment", {"attachError": {"message": "busy"}}, {}, "busy"),
    ("PodDisruptionBudget", {}, {}, "has not seen"),
    ("PodDisruptionBudget", budget(1, 2, 3), {}, "1 of the 2 pods"),
    ("PodDisruptionBudget", having(DisruptionAllowed=("False", "SyncFailed")), {}, "SyncFailed"),
    ("CustomResourceDefinition", {}, {}, "not established"),
    ("APIService", {}, {}, "not available"),
    ("APIService", having(Available=("False", "MissingEndpoints")), {}, "MissingEndpoints"),
    ("CertificateSigningRequest", having(Approved="True"), {}, "signer"),
    ("FlowSchema", having(Dangling="True"), {}, "Dangling=True"),
    ("Widget", OLD | having(Stalled="True"), {}, "has not seen"),
    ("Widget", having(Stalled=("True", "", 1)), {}, "has not seen"),
    ("Widget", having(Ready=("True", "", 1)), {}, "has not seen"),
    ("Widget", having(Available=("True", "", 1)), {}, "has not seen"),
    ("Widget", {"observedGeneration": "1"} | having(Available="True"), {}, "has not seen"),
    ("Widget", {"observedGeneration": -1} | having(Ready=("False", "NoSource", 2)), {}, "Ready=False (NoSource)"),
    ("Widget", OLD | having(Ready=("False", "NoSource", 1)), {}, "has not seen"),
    ("Widget", having(NotReady=("True", "Creating")), {}, "NotReady=True (Creating)"),
    ("Widget", having(Synced="False"), {}, "Synced=False"),
    ("Gateway", having(Accepted=("False", "ListenersNotValid")), {}, "ListenersNotValid"),
    ("Widget", having(Ready=("False", "NoQuota")), {}, "Ready=False (NoQuota)"),
    ("Widget", having(Ready="True", Reconciling="True"), {}, "Reconciling=True"),
    ("Gateway", having(Accepted="True", Programmed=("False", "AddressNotAssigned")), {}, "AddressNotAssigned"),
    ("Gateway", {"listeners": [{"name": "tls", **having(ResolvedRefs="False")}]}, {}, "tls: ResolvedRefs=False"),
    ("Route", None, {}, "no router"),
    ("HTTPRoute", {"parents": []}, EDGE, "no router or gateway"),
    ("HTTPRoute", {"parents": [parent(Accepted=("False", "NoMatchingParent"))]}, EDGE, "edge: Accepted=False"),
    ("HTTPRoute", {"parents": [parent(Accepted=("False", "UnsupportedValue", 1))]}, EDGE, "has not seen"),
]
FAILED = [
    ("Deployment", LATE, TWO, "ProgressDeadlineExceeded (1 of 2 replicas are updated)"),
    ("Job", having(Failed=("True", "BackoffLimitExceeded")), {}, "BackoffLimitExceeded"),
    ("Pod", {"phase": "Failed", "containerStatuses": [EXITED]}, {}, "container app exited with code 137 (OOMKilled)"),
    ("Pod", waiting("InvalidImageName"), {}, "container app: InvalidImageName"),
    ("Pod", waiting("CrashLoopBackOff", 6), {}, "container app: CrashLoopBackOff"),
    ("PersistentVolumeClaim", {"phase": "Lost"}, {}, "it has lost its volume"),
    ("PersistentVolume", {"phase": "Failed", "message": "no recycler"}, {}, "no recycler"),
    ("CustomResourceDefinition", having(Established="True", NamesAccepted="False"), {}, "NamesAccepted=False"),
    ("CertificateSigningRequest", having(Denied="True"), {}, "Denied=True"),
    ("Widget", having(Ready="False", Stalled=("True", "BadSpec", 2)), {}, "Stalled=True (BadSpec)"),
    ("Widget", having(Failed="True"), {}, "Failed=True"),
    ("Route", {"ingress": [{"routerName": "main", **having(Admitted="False")}]}, {}, "main: Admitted=False"),
    ("HTTPRoute", {"parents": [parent(ResolvedRefs="False", Accepted="False")]}, EDGE, "edge: Accepted=False"),
]


@pytest.mark.parametrize(
    ("state", "kind", "status", "spec", "reason"),
    [*(("Healthy", *case) for case in HEALTHY), *(("Failed", *case) for case in FAILED)],
)
def test_what_lasts_is_healthy_and_what_is_final_has_failed(state, kind, status, spec, reason):
    verdict = judged(kind, status, spec)
    assert (verdict.state, verdict.reason) == (state, reason)


@pytest.mark.parametrize(("kind", "status", "spec", "reason"), PROGRESSING)
def test_what_may_heal_is_progressing(kind, status, spec, reason):
    verdict = judged(kind, status, spec)
    assert verdict.state == "Progressing" and reason in verdict.reason


WORDS = st.sampled_from(["conditions", "type", "status", "reason", "parents", "parentRef", "name", "Accepted", "False"])
ANYTHING = st.recursive(
    st.none() | st.integers(0, 3) | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=12
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(ANYTHING)
def test_a_status_of_any_shape_is_judged_and_its_reason_is_one_short_line(odd):
    condition = {"type": "Accepted", "status": "False", "reason": odd, "message": "long\n" * 500}
    status = {"conditions": odd, "listeners": odd, "parents": [odd, {"name": odd, "conditions": [condition]}]}
    verdict = judged("Widget", status, {"parentRefs": odd})
    assert not verdict.is_healthy and len(verdict.reason) <= 300 and "\n" not in verdict.reason
