"""Status on the hub is true: it needs no event, meets no conflict, and counts only the members that it should."""

from __future__ import annotations

import asyncio
import contextlib
import subprocess
from collections import Counter

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import WORK, WRAPPER, Resource
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.errors import Unreachable
from support.api import ApiError, ref
from support.clients import client_for, expire_next_list
from support.examples import NEVER_READY, condition, config_map, deployment, on, policy, weighted
from support.playbooks import run_tasks
from support.waiting import until
from support.widgets import served_widgets, status_on_hub

PHASE_SCRIPTS = {
    "statusReflection": "function ReflectStatus(obj) return obj.status or {} end",
    "healthInterpretation": 'function InterpretHealth(obj) return (obj.status or {}).phase == "Ready" end',
    "statusAggregation": """
        function AggregateStatus(obj, items)
          obj.status = items and items[1].status or {}
          return obj
        end""",
}


@pytest.fixture
def widgets(hub):
    with served_widgets(hub, "member1") as kind:
        yield kind


def entries(hub, template):
    return {entry["clusterName"]: entry for entry in hub.binding(template)["status"].get("aggregatedStatus", [])}


@pytest.mark.slow
def test_status_converges_though_the_event_for_it_was_never_seen(hub, widgets, monkeypatch):
    widget, proxy = widgets.new(), hub.proxies["member1"]
    hub.apply(widgets.scripts(**PHASE_SCRIPTS), policy(widget, on("member1")), widget)

    def reaches_the_hub(phase):
        until(lambda: status_on_hub(hub, widget) == {"phase": phase}, f"the hub shows {phase}")

    hub.converge()
    widgets.report("member1", widget, phase="ChangedBetweenRuns")
    with hub.reconciler(probe_timeout=5) as reconciler:
        reaches_the_hub("ChangedBetweenRuns")

        proxy.hang()
        widgets.report("member1", widget, phase="LostWithACutWatch")
        proxy.cut()
        proxy.resume()
        reaches_the_hub("LostWithACutWatch")

        reconciler.settle()
        proxy.silence()
        widgets.report("member1", widget, phase="LostInASilentWatch")
        reaches_the_hub("LostInASilentWatch")

        with hub.outage("member1"):
            until(lambda: not hub.is_ready("member1"), "the outage is noticed")
            widgets.report("member1", widget, phase="ChangedInAnOutage")
        reaches_the_hub("ChangedInAnOutage")

    expired = expire_next_list(
        monkeypatch, "member1", "Widget", lambda: widgets.report("member1", widget, phase="Ready")
    )
    with hub.reconciler():
        reaches_the_hub("Ready")
        until(lambda: hub.is_healthy(widget), "the binding is healthy")
    assert expired


@pytest.mark.slow
def test_two_hundred_workloads_that_change_quickly_meet_no_conflict(hub, namespace, widgets):
    templates = [widgets.new(f"widget-{number}") for number in range(200)]
    resource = Resource(widgets.api_version, "Widget", "widgets", True)

    async def for_each(server, action):
        async with client_for(server.kubeconfig) as client:
            await asyncio.gather(*(action(client, template) for template in templates))

    async def report_ten_times(client, template):
        async with at_once:
            for step in range(1, 11):
                status = {"step": step, "passing": "soon gone" if step < 10 else None}
                name = template["metadata"]["name"]
                await client.merge_patch(resource, namespace, name, {"status": status}, subresource="status")

    def on_the_hub():
        return [widget.get("status") for widget in hub.server.list(widgets.api_version, "Widget", namespace)]

    at_once = asyncio.Semaphore(50)
    on_hub, on_member = hub.server.record(), hub["member1"].record()
    hub.apply(policy(templates[0], on("member1"), by_name=False))
    stored_as = WRAPPER if hub.templates == "wrapped" else resource
    asyncio.run(for_each(hub.server, lambda client, template: client.create(stored_as, hub.stored(template))))
    with hub.reconciler(probe_interval=10) as reconciler:
        until(lambda: len(hub["member1"].list(widgets.api_version, "Widget", namespace)) == 200, "all arrive", 200)
        reconciler.settle()
        changes = hub.server.record()
        asyncio.run(for_each(hub["member1"], report_ten_times))
        until(lambda: on_the_hub() == [{"step": 10}] * 200, "the hub shows the last step", 200)
        reconciler.settle()

    assert on_hub.requests(user="engine", code=409) + on_member.requests(user="engine", code=409) == []
    assert len(on_member.writes(resource="widgets", code=(200, 201))) == 200
    writes = changes.writes(resource=("works", "resourcebindings", stored_as.plural))
    assert {write.subresource for write in writes} == {"status"}
    assert max(Counter((write.resource, write.name) for write in writes).values()) <= 10
    assert len(writes) < 3 * 10 * 200, "some changes share a write"


def test_a_field_that_vanishes_on_the_member_vanishes_on_the_hub_and_another_writers_stays(hub, widgets):
    widget = widgets.new()
    hub.apply(policy(widget, on("member1")), widget)
    with hub.reconciler():
        until(lambda: hub.copies(widget), "it arrives")
        widgets.report("member1", widget, phase="Failing", error={"code": 7, "text": "no disk"}, nodes=["a", "b"])
        until(lambda: status_on_hub(hub, widget).get("phase") == "Failing", "the failure shows")
        hub.server.merge(widget, {"status": {"auditedBy": "compliance"}}, "status")

        widgets.report("member1", widget, phase="Ready", error=None, nodes=["a"])
        wanted = {"phase": "Ready", "nodes": ["a"]}
        until(lambda: entries(hub, widget)["member1"].get("status") == wanted, "the binding follows")
    assert status_on_hub(hub, widget) == wanted | {"auditedBy": "compliance"}
    assert hub.works(widget)["member1"]["status"]["manifestStatuses"][0]["status"] == wanted


def test_status_is_collected_while_the_apply_fails_and_the_apply_is_retried(hub, namespace, widgets):
    def limit_size(schema):
        crd = hub["member1"].get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{group}")
        spec = {"type": "object", "properties": {"size": {"type": "integer", **schema}}}
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"spec": spec}
        hub["member1"].merge(crd, {"spec": crd["spec"]})

    group, widget = widgets.api_version.partition("/")[0], widgets.new(size=1)
    limit_size({"maximum": 1})
    hub.apply(policy(widget, on("member1")), widget)
    with hub.reconciler():
        until(lambda: hub.is_healthy(widget), "it is placed")
        hub.apply(widgets.new(size=2))
        until(lambda: "spec.size" in condition(hub.binding(widget), "FullyApplied")["message"], "the refusal shows")

        widgets.report("member1", widget, phase="Serving", observedGeneration=1)
        until(lambda: entries(hub, widget)["member1"].get("status"), "the status arrives all the same")
        assert entries(hub, widget)["member1"]["flotilla"]["templateGeneration"] == 1
        assert status_on_hub(hub, widget)["phase"] == "Serving"
        assert status_on_hub(hub, widget)["observedGeneration"] < 2
        assert not hub.is_healthy(widget)

        limit_size({})
        until(lambda: hub["member1"].get(widget)["spec"] == {"size": 2}, "a retry goes through")


@pytest.mark.native_hub("kubectl looks for a Deployment")
def test_kubectl_on_the_hub_waits_for_every_member_to_run_the_present_generation(hub, namespace):
    def kubectl(*arguments):
        command = [hub.server.kubectl, f"--kubeconfig={hub.server.kubeconfig}", "--cache-dir=", "-n", namespace]
        return subprocess.run([*command, *arguments, "deployment/web"], capture_output=True, text=True, check=False)

    def is_rolled_out():
        return "successfully rolled out" in kubectl("rollout", "status", "--watch=false").stdout

    def images():
        pods = (pod for name in ("member1", "member2") for pod in hub[name].list("v1", "Pod", namespace))
        return {pod["spec"]["containers"][0]["image"] for pod in pods if "deletionTimestamp" not in pod["metadata"]}

    web = deployment(namespace, replicas=2)
    hub.apply(policy(web, weighted(member1=1, member2=1)), web)
    with hub.reconciler(failure_threshold=600):
        assert kubectl("wait", "--for=condition=Available", "--timeout=60s").returncode == 0
        assert [copy["status"]["availableReplicas"] for copy in hub.copies(web).values()] == [1, 1]

        hub.proxies["member2"].hang()
        hub.apply(deployment(namespace, image="web:2"))
        until(lambda: entries(hub, web)["member1"]["flotilla"]["templateGeneration"] == 2, "member1 has the edit")
        assert not is_rolled_out()
        hub.proxies["member2"].resume()
        assert kubectl("rollout", "status", "--timeout=60s").returncode == 0
        assert images() == {"web:2"}

        hub.apply(deployment(namespace, image="web:3", pod_annotations=NEVER_READY))
        until(lambda: status_on_hub(hub, web)["observedGeneration"] == 3, "both members have seen the bad release")
        assert not is_rolled_out()


def test_status_is_rebuilt_from_the_present_targets_also_when_there_are_none(hub, namespace):
    web = deployment(namespace, replicas=2)
    hub.apply(policy(web, on("member1", "member2")), web)
    with hub.reconciler():
        until(lambda: status_on_hub(hub, web).get("readyReplicas") == 4, "both members count")
        hub.apply(policy(web, on("member1")))
        until(lambda: set(entries(hub, web)) == {"member1"}, "member2 has no entry")
        assert status_on_hub(hub, web)["readyReplicas"] == 2

    # Without a member controller, nothing clears the Work away: it must stop counting all the same.
    hub.server.delete(policy(web, {}))
    hub.apply(policy(web, on("member1"), schedulerName="by-hand"))
    hub.converge()
    hub.server.merge(hub.binding(web), {"spec": {"clusters": None}})
    hub.converge(clusters=frozenset({"member3"}))
    assert (entries(hub, web), status_on_hub(hub, web).get("readyReplicas"), hub.is_healthy(web)) == ({}, None, False)


def test_health_is_computed_again_when_a_status_write_is_retried(hub, widgets, monkeypatch):
    widget, write, refused = widgets.new(), Client.write, []

    async def write_but_lose_bad_news(client, request):
        if "/works/" in request.path and "Unhealthy" in str(request.body):
            if not refused:
                widgets.report("member1", widget, phase="Ready")
            refused.append(request)
            raise Unreachable("lost on the way")
        return await write(client, request)

    hub.apply(widgets.scripts(**PHASE_SCRIPTS), policy(widget, on("member1")), widget)
    monkeypatch.setattr(Client, "write", write_but_lose_bad_news)
    with hub.reconciler() as reconciler:
        until(lambda: hub.is_healthy(widget), "the present health arrives")
        reconciler.settle()
        assert refused and not reconciler.is_pending("StatusNotStored")


@contextlib.contextmanager
def refused_statuses(hub, *works):
    """An admission policy of the hub's administrators stands in the way."""
    api, name = "admissionregistration.k8s.io/v1", hub.namespace
    rule = {
        "apiGroups": [WORK.group_kind.group],
        "apiVersions": ["*"],
        "resources": ["works/status"],
        "resourceNames": [work["metadata"]["name"] for work in works],
        "operations": ["UPDATE"],
    }
    denial = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "message": "frozen"}],
    }
    objects = [
        ref(api, "ValidatingAdmissionPolicy", name) | {"spec": denial},
        ref(api, "ValidatingAdmissionPolicyBinding", name)
        | {"spec": {"policyName": name, "validationActions": ["Deny"]}},
    ]

    def is_refused():
        try:
            hub.real.merge(works[0], {}, "status")
        except ApiError:
            return True
        return False

    try:
        for obj in objects:
            hub.real.create(obj)
        until(is_refused, "the hub refuses")
        yield
    finally:
        for obj in objects:
            hub.real.delete(obj)
    until(lambda: not is_refused(), "the hub accepts again")


@pytest.mark.slow
def test_a_status_that_the_hub_refuses_is_pending_and_the_old_one_does_not_pass_for_fresh(hub, widgets, tmp_path):
    def last(time):
        return hub.cluster("member1")["status"]["flotilla"][time]

    placed, by_hand = widgets.new(), widgets.new("by-hand")
    work = ref(WORK.api_version, WORK.kind, hub.namespace, "karmada-es-member1")
    work["spec"] = {"workload": {"manifests": [by_hand]}}
    other = config_map(hub.namespace)
    hub.apply(widgets.scripts(**PHASE_SCRIPTS), policy([placed, other], on("member1")), placed, other, work)
    hub.converge()

    def report(phase):
        for widget in (placed, by_hand):
            widgets.report("member1", widget, phase=phase)

    report("Ready")
    hub.converge()
    synced = last("lastSyncTime")
    with refused_statuses(hub, hub.works(placed)["member1"], work):
        report("Failing")
        pending = hub.converge().pending
        assert [(entry.reason, entry.subject["kind"]) for entry in pending] == [
            ("StatusNotStored", "Work"),
            ("StatusNotStored", "Widget"),
        ]
        assert all("frozen" in entry.message for entry in pending)
        stale = last("staleWorks")["works"]
        assert list(stale.values()) == [{"failing": True, "lastSyncTime": synced}] * 2
        assert last("lastSyncTime") > synced
        assert (hub.is_healthy(placed), hub.is_healthy(other)) == (False, True)

        wait = {"wait": True, "wait_timeout": 4}
        tasks = [
            {"flotilla.kube.workload": {"definition": placed, **wait}},
            {"flotilla.kube.work": {"cluster": "member1", "name": hub.namespace, "manifests": [by_hand], **wait}},
            {"flotilla.kube.work_info": {"cluster": "member1"}},
        ]
        *waits, info = run_tasks(tasks, tmp_path, hub=hub.kubeconfig)
        assert [result["failed"] for result in waits] == [True, True]
        by_age = sorted(info["works"], key=lambda work: work["age"])
        assert [(work["healthy"], work["reconciler"]) for work in by_age] == [
            (True, "stopped"),
            *[(False, "stopped")] * 2,
        ]
        assert by_age[0]["age"] < by_age[1]["age"]

    assert hub.converge().pending == []
    assert last("lastSyncTime") > synced and not hub.is_healthy(placed)
