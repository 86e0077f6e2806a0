"""What pods and Events are taken to say about a copy."""

from __future__ import annotations

from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.causes import Cause
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Health, Report
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.builtin.pod_health import pod_health
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.causes import (
    PodEvidence,
    grouped,
    is_in_trouble,
    pod_selector,
    updated_causes,
)
from support.api import ref
from support.examples import deployment
from support.placements import job
from support.pods import container_status, waiting

NOW = 1_000_000
REVISION = "deployment.kubernetes.io/revision"
SECRET = "hunter2-secret"
KILLED, CRASHED = {"exitCode": 137, "reason": "OOMKilled"}, {"exitCode": 1, "reason": "Error", "message": SECRET}
PULL = "ImagePullBackOff: container app cannot pull web:2"


def stored(obj, uid, owner=None, **metadata):
    owners = [{"uid": owner, "controller": True}] if owner else []
    return obj | {"metadata": obj["metadata"] | {"uid": uid, "ownerReferences": owners, **metadata}}


WEB = stored(deployment("shop"), "web", annotations={REVISION: "2"})
DB = stored(deployment("shop", "db") | {"kind": "StatefulSet", "status": {"updateRevision": "new"}}, "db")


def pod(container=None, name="web-1", owner=None, status=None, **metadata):
    spec = {"containers": [{"name": "app", "image": "web:2", "resources": {"limits": {"memory": "64Mi"}}}]}
    containers = {"containerStatuses": [container_status(**container)]} if container else {}
    body = ref("v1", "Pod", name, "shop") | {"spec": spec, "status": containers | (status or {})}
    return stored(body, name, owner, **metadata)


def event(about, reason, message, at=NOW):
    return {"metadata": {}, "involvedObject": {"uid": about}, "reason": reason, "message": message} | {
        "lastTimestamp": format_time(at)
    }


def causes(*pods, live=WEB, previous=(), now=NOW, **evidence):
    return grouped(list(PodEvidence(live, pods, now, **evidence).causes()), previous, now)


def said(*pods, **evidence):
    return list(map(str, causes(*pods, **evidence)))


def running_for(seconds, **status):
    return {"state": {"running": {"startedAt": format_time(NOW - seconds)}}, **status}


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        (waiting("ImagePullBackOff", 'Back-off pulling image "web:2"'), PULL),
        (waiting("ErrImagePull", "denied"), f"{PULL}: ErrImagePull: denied"),
        (
            waiting("ImagePullBackOff", 'Back-off pulling image "web:2": ErrImagePull: denied'),
            f"{PULL}: ErrImagePull: denied",
        ),
        (
            waiting("ErrImagePull", f'Get "https://blobs.example/a?sig={SECRET}": EOF'),
            f'{PULL}: ErrImagePull: Get "https://blobs.example/a": EOF',
        ),
        (waiting("CrashLoopBackOff", last=CRASHED), "CrashLoopBackOff: container app exited with code 1"),
        ({"state": {"terminated": CRASHED}}, "Error: container app exited with code 1"),
        (
            waiting("CrashLoopBackOff", last=KILLED),
            "OOMKilled: container app ran out of memory at its limit of 64Mi: it is in CrashLoopBackOff",
        ),
        (
            waiting("CreateContainerConfigError", 'secret "db" not found'),
            'CreateContainerConfigError: container app cannot start: secret "db" not found',
        ),
        (waiting("RunContainerError", f"invalid variable A={SECRET}"), "RunContainerError: container app cannot start"),
        (running_for(31), "NotReady: container app runs, but is not ready"),
        (running_for(29), None),
        (running_for(31, ready=True, lastState={"terminated": KILLED}), None),
        ({"state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}, None),
        (waiting("ContainerCreating"), None),
    ],
)
def test_a_containers_trouble_is_named_and_quotes_no_secret(container, expected):
    assert said(pod(container)) == ([expected] if expected else [])
    assert SECRET not in pod_health(pod(container)).reason


def test_a_pod_that_is_not_scheduled_has_the_schedulers_verdict():
    message = "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available: 3 No victims."
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    assert said(pod(status={"conditions": [unscheduled]})) == [
        "Unschedulable: the pod is not scheduled: 0/3 nodes are available: 3 Insufficient cpu"
    ]


def test_equal_causes_are_one_and_the_most_widespread_three_are_kept():
    pulls = [pod(waiting("ErrImagePull", f"dial 10.0.0.{number}"), f"web-{number}") for number in (3, 2)]
    others = [pod(waiting(reason), reason) for reason in ("A", "B", "C")]
    found = causes(*others, *pulls, pod(waiting("ImagePullBackOff"), "web-4"))
    assert [(cause.reason, cause.pods, cause.pod) for cause in found] == [
        ("ImagePullBackOff", 3, "web-2"),
        ("A", 1, "A"),
        ("B", 1, "B"),
    ]


@pytest.mark.parametrize(
    "cycle",
    [
        [waiting("ErrImagePull", "port 4001"), waiting("ImagePullBackOff"), waiting("ErrImagePull", "port 4002")],
        [
            waiting("CrashLoopBackOff", "back-off 20s", CRASHED, 2),
            running_for(1, lastState={"terminated": CRASHED}, restartCount=3),
            {"state": {"terminated": CRASHED}, "restartCount": 3},
        ],
        [waiting("CrashLoopBackOff", last=KILLED), {"state": {"terminated": KILLED}}],
    ],
)
def test_a_kubelets_cycle_of_retries_changes_nothing_that_is_stored(cycle):
    first = causes(pod(cycle[0]))
    assert first[0].since == format_time(NOW)
    for container in cycle:
        assert causes(pod(container), previous=first, now=NOW + 5) == first


def test_anothers_pods_do_not_count_and_an_earlier_versions_say_so():
    replica_sets = [
        stored(ref("apps/v1", "ReplicaSet", name), name, owner, annotations={REVISION: revision})
        for name, owner, revision in (("old", "web", "1"), ("new", "web", "2"), ("canary", "other", "2"))
    ]
    pods = [
        pod(waiting("A"), "a", "old"),
        pod(waiting("B"), "b", "new"),
        pod(waiting("C"), "c", "canary"),
        pod(waiting("D"), "d", "new", deletionTimestamp=format_time(NOW)),
        pod(None, "e", "new", {"phase": "Failed", "reason": "Evicted"}),
    ]
    assert PodEvidence(WEB, pods, NOW).needs_replica_sets
    assert said(*pods, replica_sets=replica_sets) == [
        "B: container app cannot start",
        "A in an earlier version: container app cannot start",
    ]
    [stuck] = causes(pod(waiting("A"), owner="db", labels={"controller-revision-hash": "old"}), live=DB)
    assert stuck.outdated


def test_events_say_why_pods_are_missing_until_one_is_created():
    refusal = event("db", "FailedCreate", 'create Pod db-1 failed error: pods "db-1" is forbidden: exceeded quota: q')
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    before, after = (pod(status=ready, creationTimestamp=format_time(NOW + delay)) for delay in (-9, 9))
    assert PodEvidence(DB, [before], NOW).event_subject is DB
    assert PodEvidence(DB, [pod(running_for(1))], NOW).event_subject is None
    assert said(before, live=DB, events=[refusal]) == ["FailedCreate: pods cannot be created: exceeded quota: q"]
    assert said(after, live=DB, events=[refusal]) == []


@pytest.mark.parametrize(
    ("message", "detail"),
    [('SetUp failed for volume "a" : secret "tls" not found', ': secret "tls" not found'), (f"password={SECRET}", "")],
)
def test_events_say_why_a_pod_is_not_set_up(message, detail):
    stuck = pod(waiting("ContainerCreating"))
    assert PodEvidence(WEB, [stuck], NOW).event_subject is stuck
    events = [event("web-1", "FailedMount", message), event("web-1", "Unhealthy", SECRET, NOW + 1)]
    assert said(stuck, events=events) == [f"FailedMount: a volume cannot be mounted{detail}"]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({}, "app in (web)"),
        ({"spec": {"template": {"spec": {}}, "selector": {"a": "b"}}}, "a in (b)"),
        ({"spec": {}, "status": {"selector": "a=b"}}, "a=b"),
        ({"spec": {"selector": {"matchLabels": {"a": "b"}}}}, ""),
        ({"spec": {"template": {"spec": {}}, "selector": {"matchLabels": {}}}}, ""),
        ({"spec": {"template": {"spec": {}}, "selector": {"matchExpressions": [1]}}}, ""),
        ({"spec": {"template": "x", "selector": "y"}}, ""),
        ({"metadata": {"name": "web"}}, ""),
    ],
)
def test_only_a_workloads_own_selector_is_followed_and_only_in_its_namespace(parts, expected):
    assert pod_selector(WEB | parts) == expected


@pytest.mark.parametrize(
    ("status", "spec", "expected"),
    [
        ({}, {}, True),
        ({"active": 2, "ready": 1}, {}, True),
        ({"active": 1, "ready": 1}, {}, False),
        ({"succeeded": 1}, {}, False),
        ({}, {"suspend": True}, False),
    ],
)
def test_a_job_is_in_trouble_while_its_pods_do_not_run(status, spec, expected):
    assert is_in_trouble(Report({}, status, Health.HEALTHY), job("shop", **spec)) is expected


def test_only_a_failed_job_keeps_a_cause_whose_pods_have_gone():
    report = Report({}, failed=True, causes=(Cause("OOMKilled"),))
    assert updated_causes(report, job("shop"), [], NOW) == report.causes
    assert updated_causes(report, WEB, [], NOW) == ()
    assert updated_causes(replace(report, failed=False), job("shop"), [], NOW) == ()
