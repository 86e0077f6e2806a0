"""A template never acts on the hub, and the hub's own state never judges it."""

from __future__ import annotations

import asyncio

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.manifests import Manifest
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.storage import mixed
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.workload.apply import prepare, store
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.workload.delete import (
    delete_wave,
    prepare_removal,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.manifests import ServiceSpec
from support.api import ref
from support.clients import client_for
from support.examples import condition, config_map, definition, deployment, on, policy
from support.hubs import Reconciler
from support.placements import job, uids
from support.playbooks import run_tasks
from support.services import kubeconfig_of
from support.waiting import until
from support.webhooks import refusing_updates, webhook
from support.wrapping import wrapper_ref

RBAC = "rbac.authorization.k8s.io"
ONE = {"clusters": ["member1"]}
WRAPPERS_CRD = ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "resourcetemplates.flotilla.kube")

native_hub = pytest.mark.native_hub("a wrapped hub has one form only")


def task(module, check_mode=False, **options):
    return {f"flotilla.kube.{module}": options, "check_mode": check_mode}


def workload(*objects, **options):
    return task("workload", definition=objects, wait_timeout=60, **options)


def stored(hub, *objects):
    """What a task does before it runs the engine."""

    async def run():
        recorder = ChangeRecorder()
        async with client_for(hub.kubeconfig) as client:
            await store(await prepare(client, [Manifest("test", obj) for obj in objects], "", None), recorder)
        return recorder

    return asyncio.run(run())


def forms(hub, template):
    places = {"native": template, "wrapped": wrapper_ref(template)}
    return {form for form, place in places.items() if hub.real.get(place)}


def quota(namespace, **hard):
    return ref("v1", "ResourceQuota", "limits", namespace) | {"spec": {"hard": hard or {"pods": "9"}}}


def viewer(namespace, user="someone"):
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    binding = ref(f"{RBAC}/v1", "RoleBinding", "viewer", namespace)
    return binding | {"roleRef": role, "subjects": [{"kind": "User", "name": user}]}


def service(namespace, name, **port):
    return ref("v1", "Service", name, namespace) | {"spec": {"type": "NodePort", "ports": [{"port": 80, **port}]}}


def claim(namespace, size):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return ref("v1", "PersistentVolumeClaim", "data", namespace) | {"spec": spec}


def guarded(namespace):
    obj = config_map(namespace, "guarded")
    obj["metadata"]["finalizers"] = ["example.com/cleanup"]
    return obj


def converted(namespace):
    crd = definition(f"{namespace}.example.com")
    client = {"service": {"namespace": namespace, "name": "converter"}}
    hook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": hook}
    return crd


def widget(namespace, name="mine"):
    return ref(f"{namespace}.example.com/v1", "Widget", name, namespace) | {"spec": {"size": 1}}


@pytest.mark.slow
def test_what_would_act_on_the_hub_is_wrapped_and_comes_and_goes_like_any_template(hub, namespace, tmp_path):
    held, member = guarded(namespace), hub["member1"]
    acting = [webhook(namespace), quota(namespace), viewer(namespace), held, converted(namespace), widget(namespace)]
    deploy = workload(*acting, config_map(namespace), placement=ONE, wait=True)
    tasks = [deploy | {"check_mode": True}, deploy, deploy, task("workload_info", namespace=namespace)]
    previewed, first, again, info = run_tasks(tasks, tmp_path, hub=hub.kubeconfig).succeeded()

    assert sorted(previewed["hub_changes"]) == sorted(first["hub_changes"]) and previewed["change_count"] == 7
    assert (first["pending"], again["changed"]) == ([], False)
    assert [report["healthy"] for report in info["workloads"]] == [True] * 5
    assert [forms(hub, template) for template in acting] == [{"wrapped"}] * len(acting)
    assert forms(hub, config_map(namespace)) == {hub.templates}
    assert all(map(member.get, acting))
    assert member.get(held)["metadata"]["finalizers"] == ["example.com/cleanup"]

    member.merge(held, {"metadata": {"finalizers": ["example.com/cleanup", "example.com/members-own"]}})
    hub.real.delete(wrapper_ref(widget(namespace)))
    tasks = [task("reconcile"), task("audit"), workload(*acting, config_map(namespace), state="absent")]
    run, audit, removal = run_tasks(tasks, tmp_path, hub=hub.kubeconfig).succeeded()
    assert (run["pending"], run["counts"]["deleted"], audit["findings"]) == ([], 1, [])
    assert any("example.com/cleanup" in entry["message"] for entry in removal["pending"])
    assert not any(forms(hub, template) for template in acting)
    member.merge(held, {"metadata": {"finalizers": None}})
    until(lambda: not any(map(member.get, acting)), "the copies are gone")


@native_hub
def test_what_the_hub_would_judge_is_wrapped_and_its_own_objects_stay(hub, namespace):
    view = ref(f"{RBAC}/v1", "ClusterRole", "view") | {"rules": []}
    own_view, own_binding = hub.real.get(view), hub.real.apply(viewer(namespace, "of-the-hub"))
    own_quota = hub.real.apply(quota(namespace, secrets="0"))
    hub.real.merge(own_quota, {"status": {"hard": {"secrets": "0"}, "used": {"secrets": "0"}}}, "status")
    secret = ref("v1", "Secret", "key", namespace)
    pod = ref("v1", "Pod", "one", namespace) | {"spec": job(namespace)["spec"]["template"]["spec"]}
    pod["spec"]["priorityClassName"] = "only-on-members"
    twins = [service(namespace, name, nodePort=31999) for name in ("a", "b")]
    addressed, low = service(namespace, "addressed"), service(namespace, "low", nodePort=80)
    addressed["spec"]["clusterIP"] = "192.0.2.10"
    judged = [view, viewer(namespace), secret, pod, addressed, low, ref("v1", "ServiceAccount", "default", namespace)]

    stored(hub, *judged, *twins, claim(namespace, "1Gi"))
    assert all("wrapped" in forms(hub, template) for template in judged)
    assert sorted(form for twin in twins for form in forms(hub, twin)) == ["native", "wrapped"]
    assert forms(hub, claim(namespace, "1Gi")) == {"native"}
    assert stored(hub, *judged, *twins, claim(namespace, "1Gi")).changes == []
    stored(hub, claim(namespace, "2Gi"))
    assert forms(hub, claim(namespace, "2Gi")) == {"wrapped"}

    assert hub.real.get(view) == own_view
    kept = hub.real.get(own_binding)
    assert kept["subjects"] == own_binding["subjects"]
    hub.apply(policy(kept, on("member1")))
    hub.converge()
    assert hub["member1"].get(kept)["subjects"][0]["name"] == "someone"
    hub.real.delete(wrapper_ref(kept))
    hub.converge()
    assert hub.copies(kept) == {}


@native_hub
@pytest.mark.slow
@pytest.mark.parametrize("is_served", [True, False], ids=["beside a reconciler", "alone"])
def test_a_native_template_moves_and_no_member_notices(hub, namespace, monkeypatch, is_served):
    batch, held, crd = job(namespace), guarded(namespace), converted(namespace)
    batch["spec"]["ttlSecondsAfterFinished"] = 3600
    unseen = [batch, webhook(namespace), quota(namespace), viewer(namespace), crd, widget(namespace)]
    templates, straggler = [*unseen, held], widget(namespace, "straggler")
    for template in (*templates, straggler):
        hub.real.apply(template, manager="flotilla")  # As release 0.1.0 stored them.
    for scope in (namespace, None):
        hub.apply(policy([each for each in templates if each["metadata"].get("namespace") == scope], on("member1")))
    hub.converge_until(lambda: all(map(hub.is_healthy, templates)), "all are healthy")
    hub.converge_until(lambda: condition(hub.real.get(batch), "Complete"), "the Job completes")
    before, recording = [uids(hub, template) for template in templates], hub["member1"].record()

    def move():
        with monkeypatch.context() as killed:
            killed.setattr(mixed, "finish_moves", lambda *_arguments: asyncio.sleep(0))
            stored(hub, *templates)
        assert [forms(hub, template) for template in templates] == [{"native", "wrapped"}] * len(templates)
        assert f"Widget {namespace}/straggler" in stored(hub, *templates).warnings[0]
        hub.real.delete(straggler)
        assert len(stored(hub, *templates).changes) == 1

    if is_served:
        with hub.reconciler():
            move()
    else:
        move()
    assert hub.converge().pending == []
    assert [forms(hub, template) for template in templates] == [{"wrapped"}] * len(templates)
    assert {write.name for write in recording.writes()} <= {"guarded"}
    assert stored(hub, *templates).changes == []
    assert hub["member1"].get(batch)["spec"]["ttlSecondsAfterFinished"] == 3600

    batch["metadata"]["labels"] = {"edition": "2"}
    stored(hub, batch)
    hub.converge()
    assert [uids(hub, template) for template in templates] == before
    assert all(map(hub.is_healthy, templates))
    hub["member1"].merge(held, {"metadata": {"finalizers": None}})


@native_hub
@pytest.mark.slow
def test_a_job_does_not_run_again_when_the_hub_refuses_an_edit_that_leaves_its_pods_alone(hub, namespace):
    batch = job(namespace, ttlSecondsAfterFinished=3600)
    hub.real.apply(batch, manager="flotilla")
    hub.apply(policy(batch, on("member1")))
    hub.converge_until(lambda: condition(hub.real.get(batch), "Complete"), "the Job completes")
    before = uids(hub, batch)

    with refusing_updates(hub.real, batch):
        batch["metadata"]["labels"] = {"edition": "2"}
        stored(hub, batch)
    assert hub.converge().pending == [] and uids(hub, batch) == before
    assert hub["member1"].get(batch)["metadata"]["labels"]["edition"] == "2"


@native_hub
def test_deleting_a_wrapped_template_spares_what_the_hub_has_since_been_given_under_its_name(hub, namespace):
    async def remove():
        async with client_for(hub.kubeconfig) as client:
            removal = await prepare_removal(client, [Manifest("test", viewer(namespace))], "", preserving=False)
            await delete_wave(removal, removal.entries, ChangeRecorder())

    stored(hub, viewer(namespace))
    own = hub.real.apply(viewer(namespace, "of-the-hub"))
    asyncio.run(remove())
    assert forms(hub, own) == {"native"}
    assert hub.real.get(own)["metadata"]["annotations"] == {"flotilla.kube/hub-only": "true"}


def test_a_kind_that_allows_one_name_is_checked_on_a_server_that_has_that_object(hub, namespace):
    crd, own = definition(f"{namespace}.example.com"), widget(namespace)
    own["metadata"]["annotations"] = {"flotilla.kube/hub-only": "true"}
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["x-kubernetes-validations"] = [{"rule": "self.metadata.name == 'mine'"}]
    schema["properties"] = {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}
    hub.real.apply(crd)
    try:
        hub.real.create(own)
        assert stored(hub, widget(namespace) | {"spec": {"size": 2}}).changes
        for faulty in ({"size": "large"}, {"sise": 2}):
            with pytest.raises(InvalidInput, match=r"spec\.si[sz]e"):
                stored(hub, widget(namespace) | {"spec": faulty})
    finally:
        hub.real.delete(crd)


@native_hub
def test_a_reconciler_that_may_not_read_wrappers_deletes_only_native_templates_copies(hub, namespace, tmp_path):
    limits, settings = quota(namespace), config_map(namespace)
    stored(hub, limits, settings, policy([limits, settings], on("member1")))
    hub.converge()
    spec = ServiceSpec(namespace, namespace, template_kinds=["configmaps", "resourcequotas"])
    rights = spec.hub_objects()
    for obj in rights:
        rules = [rule for rule in obj.get("rules", ()) if "resourcetemplates" not in rule["resources"]]
        hub.real.apply(obj | ({"rules": rules} if rules else {}))
    try:
        with Reconciler(kubeconfig_of(hub.real, spec.hub_account, tmp_path / "narrow"), hub.settings()) as narrow:
            hub.real.delete(settings)
            until(lambda: not hub.copies(settings), "the native template's copy goes")
            until(lambda: narrow.is_pending("TemplateUnreadable"), "it says what it cannot see")
            narrow.settle()
    finally:
        for obj in rights:
            hub.real.delete(obj)
    assert hub.copies(limits)


@native_hub
@pytest.mark.slow
def test_a_hub_without_the_crd_of_wrappers_works_says_what_it_lacks_and_deletes_nothing(hub, namespace, tmp_path):
    earlier = viewer(namespace)
    stored(hub, earlier, policy(earlier, on("member1")))
    hub.converge()
    hub.real.delete(WRAPPERS_CRD)
    until(lambda: not hub.real.get(WRAPPERS_CRD), "the CRD is gone")
    limits = workload(quota(namespace), placement=ONE, wait=True)
    tasks = [limits, workload(webhook(namespace), placement=ONE), task("hub"), limits, task("reconcile")]
    native, refused, upgrade, moved, last = run = run_tasks(tasks, tmp_path, hub=hub.kubeconfig)

    assert not native["failed"] and "take effect on the hub itself" in " ".join(run.output.split())
    assert refused["failed"] and "Run flotilla.kube.hub" in refused["msg"] and not forms(hub, webhook(namespace))
    assert upgrade["changed"] and not moved["failed"] and forms(hub, quota(namespace)) == {"wrapped"}
    assert [entry["reason"] for entry in last["pending"]] == ["KindWithdrawn"] and hub.copies(earlier)


@pytest.mark.slow
def test_an_administrator_opens_a_system_namespace_to_cluster_wide_policies_alone(hub, namespace, tmp_path):
    member, system = hub["member1"], "kube-system"
    own, theirs = config_map(system, f"{namespace}-own"), config_map(system, f"{namespace}-theirs")
    mounts = [{"name": "a", "configMap": {"name": own["metadata"]["name"], "optional": True}}]
    addon, space = deployment(system, namespace, 1, volumes=mounts), ref("v1", "Namespace", f"kube-{namespace}")
    allowed = [system, space["metadata"]["name"]]
    relabel = {"overriders": {"labelsOverrider": [{"operator": "add", "value": {"changed": "yes"}}]}}
    override = ref("policy.karmada.io/v1alpha1", "OverridePolicy", namespace, system)
    broad = policy(own, on("member2"), by_name=False) | ref(override["apiVersion"], "ClusterPropagationPolicy", "all")
    broad["spec"]["resourceSelectors"][0]["namespace"] = system
    namespaced = policy(addon, on("member3"), priority=5000, preemption="Always")
    for obj in (own, override | {"spec": {"overrideRules": [relabel]}}, namespaced, broad):
        hub.real.apply(obj)
    member.create(theirs)
    deploy = workload(addon, space, placement=ONE | {"propagate_deps": True}, wait=True)
    promote = task("promote", cluster="member1", kind="ConfigMap", **theirs["metadata"])

    def play(*tasks):
        return run_tasks(tasks, tmp_path, hub=hub.kubeconfig)

    try:
        with hub.reconciler(hub_check_interval=0.5):
            opening = [task("hub", system_namespaces=["karmada-cluster"]), task("hub", system_namespaces=allowed)]
            refused, not_allowed, opened, kept, *deployed = play(deploy, *opening, task("hub"), deploy, promote)
        assert "system_namespaces" in refused["msg"] and "cannot be allowed" in not_allowed["msg"]
        assert opened["changed"] and (kept["changed"], kept["system_namespaces"]) == (False, allowed)
        assert [result.get("msg") for result in deployed if result["failed"]] == []
        assert list(hub.copies(addon)) == ["member1"] and "changed" not in member.get(addon)["metadata"]["labels"]
        assert forms(hub, addon) == forms(hub, theirs) == {"wrapped"} and hub.copies(own) == {}

        closed = play(task("hub", system_namespaces=[]), task("reconcile")).succeeded()
        assert f"Deployment {system}/{namespace}" in " ".join(closed.output.split())
        assert {entry["reason"] for entry in closed[1]["pending"]} >= {"TemplateUnreadable"} and member.get(addon)

        play(opening[1], workload(addon, theirs, own, space, state="absent", wait=True)).succeeded()
        assert not (member.get(addon) or member.get(theirs)) and hub.real.get(own)
        assert "deletionTimestamp" not in member.get(space)["metadata"]
    finally:
        hub.real.merge(ref("v1", "ConfigMap", "flotilla-hub", "karmada-system"), {"data": {"systemNamespaces": None}})
        hub.real.delete(own)
        member.delete(space)
