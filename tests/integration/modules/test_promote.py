"""Objects that already run on a member come under the hub, and nothing restarts."""

from __future__ import annotations

import asyncio
import base64
import functools
import itertools

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.promote.promote import (
    hand_over,
    prepare_promotion,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.promote.source_cluster import connect
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.generated_policy import policy_key
from support.api import ref
from support.applications import Tasks
from support.clients import client_for
from support.examples import POLICY_API, config_map, definition, deployment, on, policy
from support.fleet import extra_server
from support.hubs import TEMPLATES, Hub, Reconciler
from support.playbooks import run_tasks
from support.waiting import until
from support.wrapping import wrapper_ref

pytestmark = pytest.mark.slow

MARKER = "a-marker-that-is-secret"
CONSENT = "flotilla.kube/adoptable-by"
CONTAINERS = [{"name": "app", "image": "app:1"}]


def promote(obj, cluster="member1", **options):
    named = {"kind": obj["kind"], "name": obj["metadata"]["name"], "namespace": obj["metadata"].get("namespace", "")}
    return {"flotilla.kube.promote": {"cluster": cluster, **named, **options}}


def handover_error(hub, obj, cluster="member1", *, kind=None, kubeconfig=None, context=None, dependencies=True):
    """A task up to the engine's run, without Ansible's start-up. "" if it gets through."""
    access, key = MemberCredentials(kubeconfig), ObjectKey.of(obj)

    async def run():
        async with client_for(hub.kubeconfig) as client, connect(client, cluster, access, context) as origin:
            live = await origin.read(None if kind else obj["apiVersion"], kind or key.kind, key.namespace, key.name)
            with LuaPool() as lua:
                promotion = await prepare_promotion(client, origin, live, access, lua, dependencies=dependencies)
                await hand_over(promotion, ChangeRecorder())

    try:
        asyncio.run(run())
    except FlotillaError as error:
        return str(error)
    return ""


def running_on(member, namespace, *objects):
    """Made as `kubectl create` would, so that another manager owns every field, defaults too."""
    member.create_namespace(namespace)
    until(lambda: member.get(ref("v1", "ServiceAccount", "default", namespace)), "the namespace admits pods")
    for obj in objects:
        member.create(obj)


def pods(member, namespace):
    found = member.list("v1", "Pod", namespace)
    return {pod["metadata"]["uid"] for pod in found if pod["status"]["phase"] == "Running"}


def states(result):
    return {entry["object"]["name"]: entry["state"] for entry in result["objects"]}


def is_adopted(hub, obj, cluster="member1"):
    metadata = hub[cluster].get(obj)["metadata"]
    return metadata.get("labels", {}).get("flotilla.kube/hub") == hub.id and CONSENT not in metadata["annotations"]


def policy_of(template):
    key = policy_key(ObjectKey.of(template))
    return ref(POLICY_API, key.kind, key.name, key.namespace)


def using(namespace, name, *config_maps):
    volumes = [{"name": each, "configMap": {"name": each, "optional": True}} for each in config_maps]
    return deployment(namespace, name, replicas=1, volumes=volumes)


def autoscaler(target):
    spec = {"maxReplicas": 9, "scaleTargetRef": {"apiVersion": target["apiVersion"], "kind": target["kind"]}}
    spec["scaleTargetRef"]["name"] = name = target["metadata"]["name"]
    return ref("autoscaling/v2", "HorizontalPodAutoscaler", name, target["metadata"]["namespace"]) | {"spec": spec}


@pytest.fixture(scope="module")
def other_hub(sandbox, joined_fleet):
    """Of the form that the shared hub is not."""
    form = "native" if TEMPLATES == "wrapped" else "wrapped"
    proxies = {name: joined_fleet.proxies[name] for name in ("member1", "member2")}
    with extra_server(sandbox) as server:
        yield Hub(server, [joined_fleet[name] for name in proxies], proxies, form)


@pytest.fixture(params=["native", "wrapped"])
def either_hub(request, namespace):
    hub = request.getfixturevalue("joined_fleet" if request.param == TEMPLATES else "other_hub")
    hub.begin(namespace)
    yield hub
    hub.reset()


class Shop:
    """An application with a piece of each sort that has something of its member in it."""

    def __init__(self, namespace):
        def new(api_version, kind, name, **body):
            return ref(api_version, kind, name, namespace) | body

        def pod(name, **spec):
            return {"metadata": {"labels": {"app": name}}, "spec": {"containers": CONTAINERS, **spec}}

        size = {"storage": "1Gi"}
        request = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}, "storageClassName": namespace}
        self.volumes = [
            ref("v1", "PersistentVolume", f"{namespace}-{number}")
            | {"spec": {"capacity": size, "hostPath": {"path": "/data"}, **request, "resources": None}}
            for number in (1, 2)
        ]
        self.claim = new("v1", "PersistentVolumeClaim", "uploads", spec=request)
        self.settings = config_map(namespace, a="1", b="2")
        self.secret = new("v1", "Secret", "key", stringData={"key": MARKER})
        self.account = new("v1", "ServiceAccount", "shop")
        volumes = [
            {"name": "uploads", "persistentVolumeClaim": {"claimName": "uploads"}},
            {"name": "key", "secret": {"secretName": "key"}},
            {"name": "settings", "configMap": {"name": "settings"}},
            {"name": "extras", "configMap": {"name": "extras", "optional": True}},
        ]
        self.web = deployment(namespace, labels={"tier": "front"}, volumes=volumes, serviceAccountName="shop")
        self.web["spec"]["template"]["spec"]["containers"][0]["livenessProbe"] = {"httpGet": {"port": 80}}
        ports = [{"name": "http", "port": 80}, {"name": "admin", "port": 81}]
        self.service = new("v1", "Service", "web", spec={"type": "NodePort", "ports": ports})
        claims = [{"metadata": {"name": "data"}, "spec": request}]
        spec = {"selector": {"matchLabels": {"app": "db"}}, "template": pod("db"), "volumeClaimTemplates": claims}
        self.database = new("apps/v1", "StatefulSet", "db", spec={"serviceName": "db", **spec})
        self.job = new("batch/v1", "Job", "import", spec={"template": pod("import", restartPolicy="Never")})
        self.job["spec"]["template"]["metadata"]["annotations"] = {"sandbox.flotilla.kube/phase": "Running"}
        self.pod = new("v1", "Pod", "debug", spec=pod("debug")["spec"])
        self.dependencies = [self.claim, self.settings, self.secret, self.account]
        self.workloads = [self.web, self.service, self.database, self.job, self.pod]


def test_a_promoted_application_keeps_its_pods_and_then_follows_the_hub(either_hub, namespace, tmp_path):
    hub, member, shop = either_hub, either_hub["member1"], Shop(namespace)
    objects = [*shop.dependencies, *shop.workloads]
    running_on(member, namespace, *shop.volumes, *objects, autoscaler(shop.database))
    until(lambda: len(pods(member, namespace)) == 5, "the pods run")
    pods_before, specs = pods(member, namespace), [member.get(obj).get("spec") for obj in objects]

    tasks = [promote(shop.web) | {"check_mode": True}, *map(promote, shop.workloads), promote(shop.web)]
    run = run_tasks(tasks, tmp_path, "--diff", "-vvvv", hub=hub.kubeconfig).succeeded()
    previewed, first, *_others, again = run
    assert [result["changed"] for result in run] == [True] * 6 + [False]
    assert sorted(previewed["changes"]) == sorted(first["changes"])
    names = ("web", "settings", "key", "shop", "uploads")
    assert states(first) == dict.fromkeys(names, "adopted") | {"extras": "skipped"}
    assert states(again) == dict.fromkeys(names, "managed") | {"extras": "skipped"}
    assert any("data:\n  key: '********'\n" in diff.get("after", "") for diff in first["diff"])
    assert MARKER not in run.output and base64.b64encode(MARKER.encode()).decode() not in run.output

    hub.converge_until(lambda: all(map(hub.is_healthy, objects)), "all is healthy")
    assert [obj["kind"] for obj in objects if not is_adopted(hub, obj)] == []
    assert [member.get(obj).get("spec") for obj in objects] == specs
    assert pods(member, namespace) == pods_before
    assert len(member.list("apps/v1", "ReplicaSet", namespace)) == 1
    assert "volumeName" not in hub.server.get(shop.claim)["spec"]

    member.merge(shop.database, {"spec": {"replicas": 2}}, "scale")
    [container] = hub.server.get(shop.web)["spec"]["template"]["spec"]["containers"]
    del container["livenessProbe"]
    edit = {"metadata": {"labels": {"tier": None}}, "spec": {"template": {"spec": {"containers": [container]}}}}
    hub.server.merge(shop.web, edit)
    hub.server.merge(shop.settings, {"data": {"b": None}})
    hub.server.merge(shop.service, {"spec": {"ports": hub.server.get(shop.service)["spec"]["ports"][:1]}})
    for obj in (shop.web, shop.service, shop.job):
        hub.server.merge(policy_of(obj), {"spec": {"placement": on("member1", "member2")}})
    assert hub.converge().pending == []
    web, service = member.get(shop.web), member.get(shop.service)["spec"]
    assert "tier" not in web["metadata"]["labels"] and web["spec"]["template"]["spec"]["containers"] == [container]
    assert member.get(shop.settings)["data"] == {"a": "1"}
    before = specs[objects.index(shop.service)]
    assert service == before | {"ports": before["ports"][:1]}
    assert member.get(shop.database)["spec"]["replicas"] == 2
    assert all(hub["member2"].get(obj) for obj in (shop.web, shop.service, shop.job, *shop.dependencies))
    for volume in shop.volumes:
        member.delete(volume)


def test_what_would_move_change_or_be_stolen_is_refused_before_any_write(hub, namespace):
    member = hub["member1"]

    def marked(name, **metadata):
        obj = config_map(namespace, name)
        return obj | {"metadata": obj["metadata"] | metadata}

    moved, changed = using(namespace, "moved"), using(namespace, "changed")
    sharing, lacking = using(namespace, "sharing", "shared"), using(namespace, "lacking", "absent")
    smaller, wanted = config_map(namespace, "smaller", a="1", b="2"), config_map(namespace, "wanted")
    foreign = marked("foreign", annotations={"flotilla.kube/owner": "elsewhere/a-work"})
    karmadas = marked("karmadas", labels={"karmada.io/managed": "true"})
    secret = ref("v1", "Secret", "key", namespace) | {"stringData": {"key": MARKER}}
    shared = config_map(namespace, "shared", a="member's")
    doomed = marked("doomed", finalizers=["example.com/slow"])
    running_on(member, namespace, moved, changed, sharing, lacking, smaller, wanted, foreign, karmadas, secret, shared)
    member.create(config_map(namespace, "doomed"))
    replica_set = until(lambda: member.list("apps/v1", "ReplicaSet", namespace, "app=moved"), "it has a child")[0]

    override = ref(POLICY_API, "OverridePolicy", "mirror", namespace)
    image = {"component": "Registry", "operator": "replace", "value": "mirror.example.com"}
    override["spec"] = {
        "resourceSelectors": policy(changed, {})["spec"]["resourceSelectors"],
        "overrideRules": [{"overriders": {"imageOverrider": [image]}}],
    }
    waiting = using(namespace, "waiting", "wanted")
    hub.apply(override, policy(moved, on("member2"), "mover", priority=2000), secret | {"stringData": {"key": "x"}})
    hub.apply(*(config_map(namespace, name) for name in ("shared", "smaller", "absent")))
    hub.apply(waiting, policy(waiting, on("member2"), propagateDeps=True), doomed)
    hub.server.delete(doomed)
    hub.converge()

    recordings, error = [hub.server.record(), member.record()], functools.partial(handover_error, hub)
    assert f"PropagationPolicy {namespace}/mover would not place it on member1" in error(moved)
    assert f"in spec.template.spec.containers[0].image; see OverridePolicy {namespace}/mirror" in error(changed)
    assert "differs from member1's in data.a; see the template of this name" in error(sharing)
    assert "differs from member1's in data.b" in error(smaller)
    assert error(secret).endswith("in data.key; see the template of this name that the hub already has")
    assert "it is not on member1, but the hub has a template of this name" in error(lacking)
    assert "(waiting-deployment) would also send it to member2" in error(wanted)
    assert "the hub's template of this name is being deleted" in error(doomed)
    assert "controlled by Deployment moved" in error(replica_set)
    assert "belongs to another hub, elsewhere" in error(foreign)
    assert "belongs to a Karmada control plane" in error(karmadas)
    assert f"Deployment {namespace}/waiting is not on member1" in error(waiting)
    assert "did you mean Deployment?" in error(moved, kind="Deploymnet")
    assert "did you mean member1?" in error(moved, "membre1")
    assert "which was joined" in error(moved, kubeconfig=hub["member2"].kubeconfig, context="member2")
    assert [recording.writes() for recording in recordings] == [[], []]
    hub.force_away(doomed)


def test_the_same_object_on_a_second_member_joins_the_first_and_a_third_is_not_taken(hub, namespace, tmp_path):
    web, settings = using(namespace, "web", "settings"), config_map(namespace)
    for member in hub.members.values():
        running_on(member, namespace, settings, web)
    hub.apply(policy(web, on("member3"), "broad", by_name=False))
    before = until(lambda: pods(hub["member2"], namespace), "the pod runs")
    with hub.reconciler():
        run_tasks([promote(web), promote(web, "member2")], tmp_path, hub=hub.kubeconfig).succeeded()
        assert all(is_adopted(hub, obj, cluster) for obj in (web, settings) for cluster in ("member1", "member2"))
    assert pods(hub["member2"], namespace) == before

    hub.server.merge(policy_of(web), {"spec": {"placement": on("member3")}})
    assert any("this hub did not make it" in entry.message for entry in hub.converge().pending)
    hub.server.delete(web)
    hub.converge()
    assert (list(hub.copies(web)), list(hub.copies(settings))) == (["member3"], ["member1", "member2", "member3"])


def test_an_applications_object_is_adopted_only_where_its_own_task_places_it(hub, namespace, tmp_path):
    """Its next release would undo a wider policy, and so delete what was adopted."""
    tasks = Tasks(hub, tmp_path)
    objects = [config_map(namespace), ref("rbac.authorization.k8s.io/v1", "ClusterRole", namespace)]
    running_on(hub["member2"], namespace, *objects)
    before = [hub["member2"].get(obj)["metadata"]["uid"] for obj in objects]
    tasks.run(tasks.release(*objects, placement={"clusters": ["member1"]})).succeeded()

    for obj in objects:
        assert f"add member2 to the placement of Application {namespace}/shop" in handover_error(hub, obj, "member2")

    promotions = (promote(obj, "member2") for obj in objects)
    tasks.run(tasks.release(*objects, wait=False), *promotions, tasks.release(*objects)).succeeded()
    assert all(is_adopted(hub, obj, "member2") for obj in objects)
    assert [hub["member2"].get(obj)["metadata"]["uid"] for obj in objects] == before


def test_dependencies_cannot_be_left_out_where_the_policy_on_the_hub_would_send_them(hub, namespace):
    web = using(namespace, "web", "settings")
    for name in ("member1", "member2"):
        running_on(hub[name], namespace, config_map(namespace, site=name), web)
    assert handover_error(hub, web) == ""
    hub.converge()
    error = handover_error(hub, web, "member2", dependencies=False)
    assert f"ConfigMap {namespace}/settings: it is not being promoted, but the hub" in error
    hub.server.merge(policy_of(web), {"spec": {"propagateDeps": False}})
    assert handover_error(hub, web, "member2", dependencies=False) == ""
    assert hub.converge().pending == []
    assert hub["member2"].get(config_map(namespace))["data"] == {"site": "member2"}


def test_a_server_that_is_no_hub_is_named_as_such(bare_server):
    assert "The hub is not installed" in handover_error(bare_server, config_map("default"))


def test_a_custom_resource_needs_no_definition_on_the_hub(either_hub, namespace):
    hub, member, crd = either_hub, either_hub["member1"], definition(f"{namespace}.example.com")
    widget = ref(f"{namespace}.example.com/v1", "Widget", "web", namespace) | {"spec": {"size": 1, "colour": "red"}}
    running_on(member, namespace, crd, widget)
    hub.converge()
    try:
        assert handover_error(hub, widget) == ""
        hub.real.merge(wrapper_ref(widget), {"spec": {"template": {"spec": {"colour": None}}}})
        hub.converge()
        assert member.get(widget)["spec"] == {"size": 1}
    finally:
        member.delete(crd)


@pytest.mark.slow
def test_a_pull_members_object_is_read_through_a_kubeconfig_and_adopted_by_its_agent(hub, namespace, tmp_path):
    member, settings = hub["member3"], config_map(namespace)
    running_on(member, namespace, settings)
    hub.server.merge(hub.cluster("member3"), {"spec": {"syncMode": "Pull"}})
    task = promote(settings, "member3", member_kubeconfig=member.kubeconfig)
    try:
        hasty = {"flotilla.kube.promote": task["flotilla.kube.promote"] | {"wait_timeout": 2}}
        blind, unattended = run_tasks([promote(settings, "member3"), hasty], tmp_path, hub=hub.kubeconfig)
        assert "member3 is a pull member" in blind["msg"]
        assert unattended["changed"] and "it is not adopted yet" in unattended["msg"]
        with Reconciler(hub.kubeconfig, hub.settings(agent_for="member3", access=MemberCredentials(member.kubeconfig))):
            run_tasks([task], tmp_path, hub=hub.kubeconfig).succeeded()
            assert is_adopted(hub, settings, "member3")
    finally:
        hub.server.merge(hub.cluster("member3"), {"spec": {"syncMode": "Push"}})


def test_a_promotion_that_is_cut_short_after_any_write_is_finished_by_the_next(hub, namespace, monkeypatch):
    def cut_short(web, writes):
        made, write = itertools.count(), Client.write

        async def write_or_die(client, request):
            if next(made) >= writes:
                raise FlotillaError("killed")
            return await write(client, request)

        with monkeypatch.context() as patches:
            patches.setattr(Client, "write", write_or_die)
            return handover_error(hub, web)

    member, count = hub["member1"], 8  # For each of two objects: its fields, the consent, the policy, the template.
    webs = [using(namespace, f"web{writes}", f"settings{writes}") for writes in range(count)]
    settings = [config_map(namespace, f"settings{writes}", a="1", b="2") for writes in range(count)]
    running_on(member, namespace, *settings, *webs)
    until(lambda: len(pods(member, namespace)) == count, "the pods run")
    before = pods(member, namespace)

    assert {cut_short(web, writes) for writes, web in enumerate(webs)} == {"killed"}
    assert hub.converge().pending == []
    assert {handover_error(hub, web) for web in webs} == {""}
    for obj in settings:
        hub.server.merge(obj, {"data": {"b": None}})
    assert hub.converge().pending == []
    assert all(is_adopted(hub, obj) for obj in (*webs, *settings))
    assert [member.get(obj)["data"] for obj in settings] == [{"a": "1"}] * count
    assert pods(member, namespace) == before
