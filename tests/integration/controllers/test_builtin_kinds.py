"""Each built-in kind on a real hub and two real members: the states that it reaches, and the fields that stay theirs.

The stories run side by side under one engine. Each has a test of its own, which only collects its outcome.
"""

from __future__ import annotations

import base64
import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import waiting
from support.api import ref
from support.examples import NEVER_READY, condition, on, policy
from support.fleet import unique_name
from support.widgets import status_on_hub

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

MEMBERS = ("member1", "member2")
PHASE = "sandbox.flotilla.kube/phase"
CONTAINERS = {"containers": [{"name": "app", "image": "app:1"}]}
STORAGE = {"accessModes": ["ReadWriteOnce"]}
ONE_AT_A_TIME = threading.Lock()


def until(check, message):
    """The engine shares this process, so all stories together poll for at most half of the time."""

    def take_turn():
        with ONE_AT_A_TIME:
            began = time.monotonic()
            result = check()
            time.sleep(time.monotonic() - began)
        return result

    return waiting.until(take_turn, message, 120)


class Story:
    """One template, named after its story, and duplicated on both members."""

    def __init__(self, hub, name):
        self.hub, self.name = hub, name
        self.members = [hub[member] for member in MEMBERS]
        self.first = self.members[0]
        self.template = None

    def object(self, api_version, kind, **fields):
        if kind == "PersistentVolume":
            return ref(api_version, kind, f"{self.hub.namespace}-{self.name}") | fields
        return ref(api_version, kind, self.name, self.hub.namespace) | fields

    def place(self, template):
        self.template = template
        self.hub.apply(policy(template, on(*MEMBERS), self.name), template)
        until(lambda: all(member.get(template) for member in self.members), "both copies arrive")

    def edit(self, patch):
        self.hub.server.merge(self.template, patch)

    def touch(self):
        """Has the template applied again, and returns the first member's copy after that."""
        self.edit({"metadata": {"labels": {"touched": "yes"}}})
        until(lambda: "touched" in self.copy["metadata"]["labels"], "the edit arrives")
        return self.copy

    @property
    def copy(self):
        return self.first.get(self.template)

    def report(self, *statuses):
        """Plays a controller that the sandbox lacks, or that is slow."""
        for member, status in zip(self.members, statuses, strict=False):
            member.merge(self.template, {"status": status}, "status")

    def shows(self, healthy, holding=None, **fields):
        """Waits for these fields of the template's status, its condition `holding`, and the binding's health."""

        def seen():
            status = status_on_hub(self.hub, self.template)
            holds = holding is None or condition({"status": status}, holding).get("status") == "True"
            return {name: status.get(name) for name in fields}, holds

        def health():
            return condition(self.hub.binding(self.template), "Healthy").get("status")

        until(
            lambda: seen() == (fields, True) and health() == str(healthy),
            lambda: f"{fields}, {holding}, {healthy}: {seen()}, {self.hub.binding(self.template).get('status')}",
        )


def pods(name, annotations=None, **spec):
    return {"metadata": {"labels": {"app": name}, "annotations": annotations or {}}, "spec": CONTAINERS | spec}


def controller(story, kind, annotations=None, **spec):
    selector = {"matchLabels": {"app": story.name}}
    return story.object("apps/v1", kind, spec={"selector": selector, "template": pods(story.name, annotations), **spec})


def next_release(annotations):
    return {"spec": {"template": {"metadata": {"annotations": annotations}}}}


def deployment_is_ready_stuck_and_scaled_to_nothing(story):
    story.place(controller(story, "Deployment", replicas=1))
    story.shows(True, "Available", readyReplicas=2, updatedReplicas=2, observedGeneration=1)
    story.edit(next_release(NEVER_READY))
    story.shows(False, replicas=4, readyReplicas=2, unavailableReplicas=2, observedGeneration=2)
    story.edit({"spec": {"progressDeadlineSeconds": 1}})
    until(lambda: "ProgressDeadlineExceeded" in str(status_on_hub(story.hub, story.template)), "the deadline shows")
    story.edit({"spec": {"replicas": 0}})
    story.shows(True, replicas=None, readyReplicas=None, observedGeneration=4)


def replica_set_is_ready_short_of_pods_and_scaled_to_nothing(story):
    story.place(controller(story, "ReplicaSet", replicas=1))
    story.shows(True, replicas=2, availableReplicas=2, observedGeneration=1)
    story.edit({"spec": {"replicas": 2, "template": {"spec": {"serviceAccountName": "missing"}}}})
    story.shows(False, "ReplicaFailure", replicas=2)
    story.edit({"spec": {"replicas": 0}})
    story.shows(True, replicas=0, availableReplicas=None, observedGeneration=3)


def stateful_set_is_ready_stuck_and_scaled_to_nothing(story):
    story.place(controller(story, "StatefulSet", replicas=1, podManagementPolicy="Parallel"))
    story.shows(True, readyReplicas=2, currentReplicas=2, observedGeneration=1)
    story.edit(next_release(NEVER_READY))
    story.shows(False, readyReplicas=None, updatedReplicas=2, observedGeneration=2)
    story.edit({"spec": {"replicas": 0}})
    story.shows(True, replicas=0, observedGeneration=3)


def daemon_set_is_ready_stuck_and_without_nodes(story):
    nodes = sum(len(member.list("v1", "Node")) for member in story.members)
    story.place(controller(story, "DaemonSet"))
    story.shows(True, numberReady=nodes, desiredNumberScheduled=nodes, observedGeneration=1)
    story.edit(next_release(NEVER_READY))
    story.shows(False, numberUnavailable=2, updatedNumberScheduled=2, observedGeneration=2)
    story.edit({"spec": {"template": {"spec": {"nodeSelector": {"no": "such-node"}}}}})
    story.shows(True, desiredNumberScheduled=0, numberReady=0, observedGeneration=3)


def job(story, **spec):
    template = pods(story.name, {PHASE: "Running"}, restartPolicy="Never")
    return story.object("batch/v1", "Job", spec={"backoffLimit": 0, "template": template, **spec})


def end_pods(story, member, phase):
    for pod in member.list("v1", "Pod", story.hub.namespace, {"app": story.name}):
        if "deletionTimestamp" not in pod["metadata"]:
            member.merge(pod, {"metadata": {"annotations": {PHASE: phase}}})


def job_is_suspended_runs_completes_and_is_not_run_again_after_a_clean_up(story):
    story.place(job(story, suspend=True))
    story.shows(True, "Suspended", active=None)
    story.edit({"spec": {"suspend": False}})
    story.shows(True, active=2, ready=2)
    assert story.copy["metadata"]["uid"] in story.copy["spec"]["selector"]["matchLabels"].values()
    end_pods(story, story.first, "Succeeded")
    story.shows(True, active=1, succeeded=1, completionTime=None)

    until(lambda: "Complete" in str(story.hub.works(story.template)["member1"]["status"]), "its end is on record")
    story.first.merge(story.template, {"metadata": {"finalizers": ["example.com/slow"]}})
    story.first.delete(story.template)
    end_pods(story, story.members[1], "Succeeded")
    story.shows(True, "Complete", active=None, succeeded=2)
    story.first.merge(story.template, {"metadata": {"finalizers": None}})
    story.edit({"metadata": {"labels": {"touched": "yes"}}})
    until(lambda: "touched" in story.members[1].get(story.template)["metadata"]["labels"], "the edit arrives")
    story.shows(True, "Complete")
    assert story.copy is None


def job_fails_on_one_member_while_it_runs_on_the_other(story):
    story.place(job(story))
    story.shows(True, active=2, ready=2)
    end_pods(story, story.first, "Failed")
    story.shows(False, "FailureTarget", active=1, failed=1)
    end_pods(story, story.members[1], "Succeeded")
    story.shows(False, "Failed", active=None, failed=1, succeeded=1)


def job_is_suspended_and_resumed_while_it_runs(story):
    story.place(job(story))
    story.shows(True, active=2, ready=2)
    story.edit({"spec": {"suspend": True}})
    story.shows(True, "Suspended", active=None)
    story.edit({"spec": {"suspend": False}})
    story.shows(True, active=2, conditions=None)


def cron_job_shows_the_latest_runs(story):
    spec = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": job(story)["spec"]}}
    story.place(story.object("batch/v1", "CronJob", spec=spec))
    story.shows(True, lastScheduleTime=None)
    early, late = "2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z"
    story.report({"lastScheduleTime": early, "lastSuccessfulTime": early}, {"lastScheduleTime": late})
    story.shows(True, lastScheduleTime=late, lastSuccessfulTime=early)


def pod_waits_runs_and_ends(story, phase):
    pod = story.object("v1", "Pod", spec=CONTAINERS | {"restartPolicy": "Never", "schedulingGates": [{"name": "go"}]})
    story.place(pod)
    story.shows(False, phase="Pending")
    story.edit({"metadata": {"annotations": NEVER_READY}, "spec": {"schedulingGates": None}})
    story.shows(False, phase="Running")
    story.edit({"metadata": {"annotations": None}})
    story.shows(True, "Ready", phase="Running")
    assert story.touch()["spec"]["nodeName"]
    story.edit({"metadata": {"annotations": {PHASE: phase}}})
    story.shows(phase == "Succeeded", phase=phase)


def pod_that_is_deleted_while_it_runs_is_made_again(story):
    story.place(story.object("v1", "Pod", spec=CONTAINERS))
    story.shows(True, phase="Running")
    old = story.first.merge(story.template, {"metadata": {"finalizers": ["example.com/slow"]}})
    story.first.delete(old)
    until(lambda: "Succeeded" in str(story.hub.works(old)["member1"]["status"]), "its last phase is seen")
    story.first.merge(old, {"metadata": {"finalizers": None}})
    until(lambda: (new := story.copy) and new["metadata"]["uid"] != old["metadata"]["uid"], "it is made again")
    story.shows(True, "Ready", phase="Running")


def gains_and_loses_addresses(story):
    story.shows(False, loadBalancer={})
    story.report(*({"loadBalancer": {"ingress": [{"hostname": f"{name}.example"}]}} for name in "ab"))
    story.shows(True, loadBalancer={"ingress": [{"hostname": "a.example"}, {"hostname": "b.example"}]})
    story.report({"loadBalancer": {"ingress": None}})
    story.shows(False, loadBalancer={"ingress": [{"hostname": "b.example"}]})


def service_keeps_what_each_member_allocated_and_what_the_user_chose(story):
    ports = [{"name": "chosen", "port": 80, "nodePort": 30018}, {"name": "allocated", "port": 81}]
    spec = {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": ports}
    story.place(story.object("v1", "Service", spec=spec))
    allocated = story.copy["spec"]
    assert allocated["clusterIP"] != story.hub.server.get(story.template)["spec"].get("clusterIP")
    assert allocated["ports"][0]["nodePort"] == 30018
    gains_and_loses_addresses(story)
    assert story.touch()["spec"] == allocated

    story.edit({"spec": {"type": "ClusterIP", "externalTrafficPolicy": None, "ports": [{"port": 80}]}})
    story.shows(True, loadBalancer={})
    assert story.copy["spec"]["clusterIP"] == allocated["clusterIP"]


def ingress_gains_and_loses_addresses(story):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    story.place(story.object("networking.k8s.io/v1", "Ingress", spec={"defaultBackend": backend}))
    gains_and_loses_addresses(story)


def volume_and_claim(story):
    storage = STORAGE | {"storageClassName": f"{story.hub.namespace}-{story.name}"}
    volume = storage | {"capacity": {"storage": "1Gi"}, "nfs": {"server": "nfs.invalid", "path": "/data"}}
    claim = storage | {"resources": {"requests": {"storage": "1Gi"}}}
    return story.object("v1", "PersistentVolume", spec=volume), story.object("v1", "PersistentVolumeClaim", spec=claim)


def claim_is_pending_bound_and_lost_and_keeps_its_volume(story):
    volume, claim = volume_and_claim(story)
    story.place(claim)
    story.shows(False, phase="Pending")
    for member in story.members:
        member.apply(volume)
        until(lambda member=member: member.get(volume)["status"]["phase"] != "Pending", "the volume can be bound")
        member.merge(claim, {"metadata": {"labels": {"nudged": "yes"}}})  # Its controller would wait for a resync.
    story.shows(True, phase="Bound", capacity={"storage": "1Gi"})
    assert story.touch()["spec"]["volumeName"] == volume["metadata"]["name"]

    story.first.delete(volume)
    story.first.merge(volume, {"metadata": {"finalizers": None}})
    story.shows(False, phase="Lost")


def volume_is_available_bound_released_and_failed_and_keeps_its_claim(story):
    volume, claim = volume_and_claim(story)
    story.place(volume)
    story.shows(True, phase="Available")
    for member in story.members:
        member.apply(claim)
    story.shows(True, phase="Bound")
    assert story.touch()["spec"]["claimRef"]["uid"] == story.first.get(claim)["metadata"]["uid"]
    for member in story.members:
        member.delete(claim)
    story.shows(True, phase="Released")
    story.edit({"spec": {"persistentVolumeReclaimPolicy": "Delete"}})  # Nothing can delete an NFS volume.
    until(lambda: status_on_hub(story.hub, volume)["phase"] == "Failed", "the failure shows")


def disruption_budget_is_short_of_pods_and_then_met(story):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": story.name}}}
    story.place(story.object("policy/v1", "PodDisruptionBudget", spec=spec))
    story.shows(True, expectedPods=0, desiredHealthy=2, observedGeneration=1)  # It has nothing to protect.
    stuck = controller(story, "Deployment", replicas=2)
    stuck["spec"]["template"] = pods(story.name, NEVER_READY)
    for member in story.members:
        member.apply(stuck)
    story.shows(False, currentHealthy=0, expectedPods=4)
    for member in story.members:
        member.apply(controller(story, "Deployment", replicas=2))
    story.shows(True, currentHealthy=4, disruptionsAllowed=2, expectedPods=4)


def autoscaler_sums_its_members_counts(story):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "absent"}
    spec = {"scaleTargetRef": target, "maxReplicas": 9}
    story.place(story.object("autoscaling/v2", "HorizontalPodAutoscaler", spec=spec))
    story.shows(True, desiredReplicas=0)
    story.report({"currentReplicas": 1, "desiredReplicas": 2}, {"currentReplicas": 3, "desiredReplicas": 3})
    story.shows(True, currentReplicas=4, desiredReplicas=5)


def service_account_keeps_the_secrets_that_a_member_added(story):
    lists = {"secrets": [{"name": "ours"}], "imagePullSecrets": [{"name": "ours"}]}
    story.place(story.object("v1", "ServiceAccount", **lists))
    added = {field: [{"name": "ours"}, {"name": f"{story.name}-token-abcde"}] for field in lists}
    story.first.merge(story.template, added)
    assert {field: story.touch()[field] for field in lists} == added


def token_secret_keeps_the_token_that_its_member_minted(story):
    for member in story.members:
        member.create_namespace(story.hub.namespace)
        member.apply(story.object("v1", "ServiceAccount"))
    secret = story.object("v1", "Secret", type="kubernetes.io/service-account-token", stringData={"token": "hub's"})
    secret["metadata"]["annotations"] = {"kubernetes.io/service-account.name": story.name}
    story.place(secret)
    minted = until(lambda: story.copy.get("data"), "the member mints a token")
    assert base64.b64decode(minted["token"]) != b"hub's"
    assert story.touch()["data"] == minted


def fields_that_a_members_controller_set_survive_an_update(story):
    story.place(controller(story, "Deployment", replicas=0))
    sidecar = {"name": "mesh", "image": "mesh:1"}
    theirs = story.object("apps/v1", "Deployment", spec={"template": {"spec": {"containers": [sidecar]}}})
    theirs["metadata"] |= {"annotations": {"mesh": "on"}, "finalizers": ["example.com/mesh"]}
    story.first.apply(theirs, manager="mesh")
    copy = story.touch()
    story.first.merge(copy, {"metadata": {"finalizers": None}})
    assert {container["name"] for container in copy["spec"]["template"]["spec"]["containers"]} == {"app", "mesh"}
    assert (copy["metadata"]["annotations"]["mesh"], copy["metadata"]["finalizers"]) == ("on", ["example.com/mesh"])


STORIES = {
    tell.__name__: tell
    for tell in (
        deployment_is_ready_stuck_and_scaled_to_nothing,
        replica_set_is_ready_short_of_pods_and_scaled_to_nothing,
        stateful_set_is_ready_stuck_and_scaled_to_nothing,
        daemon_set_is_ready_stuck_and_without_nodes,
        job_is_suspended_runs_completes_and_is_not_run_again_after_a_clean_up,
        job_fails_on_one_member_while_it_runs_on_the_other,
        job_is_suspended_and_resumed_while_it_runs,
        cron_job_shows_the_latest_runs,
        pod_that_is_deleted_while_it_runs_is_made_again,
        service_keeps_what_each_member_allocated_and_what_the_user_chose,
        ingress_gains_and_loses_addresses,
        claim_is_pending_bound_and_lost_and_keeps_its_volume,
        volume_is_available_bound_released_and_failed_and_keeps_its_claim,
        disruption_budget_is_short_of_pods_and_then_met,
        autoscaler_sums_its_members_counts,
        service_account_keeps_the_secrets_that_a_member_added,
        token_secret_keeps_the_token_that_its_member_minted,
        fields_that_a_members_controller_set_survive_an_update,
    )
} | {
    "pod_waits_runs_and_succeeds": functools.partial(pod_waits_runs_and_ends, phase="Succeeded"),
    "pod_waits_runs_and_fails": functools.partial(pod_waits_runs_and_ends, phase="Failed"),
}


@pytest.fixture(scope="module")
def told(joined_fleet):
    """The outcome of each story, and the engine's writes that the hub refused as invalid."""
    hub = joined_fleet
    hub.begin(unique_name("test"))
    recording = hub.server.record()
    try:
        with hub.reconciler(probe_interval=10), ThreadPoolExecutor(len(STORIES)) as threads:
            stories = (Story(hub, f"story-{number}") for number in range(len(STORIES)))
            outcomes = dict(zip(STORIES, map(threads.submit, STORIES.values(), stories), strict=True))
        yield outcomes, recording.writes(user="engine", code=422)
    finally:
        hub.reset()
        for server in (hub.server, *hub.members.values()):
            for volume in server.list("v1", "PersistentVolume"):
                if volume["metadata"]["name"].startswith(hub.namespace):
                    server.delete(volume)


@pytest.mark.parametrize("story", STORIES)
def test_on_real_members(told, story):
    told[0][story].result()


def test_the_hub_accepted_every_merged_status_on_the_way(told):
    assert told[1] == []
