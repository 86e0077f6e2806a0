"""A team with rights in one namespace, and the examples of docs/teams.md."""

from __future__ import annotations

import contextlib
import json
import re
import time

import pytest
import yaml
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.hub.roles import hub_roles
from support.api import ref
from support.applications import BOTH, Tasks, changes, images
from support.examples import NEVER_READY, POLICY_API, config_map, deployment, grant, on, policy
from support.guides import section, yaml_in
from support.playbooks import run_tasks
from support.pods import afflict, waiting
from support.teams import EDIT, RBAC, VIEW, User, has_published, publications
from support.waiting import until

PAGE = "teams.md"


def here(text, namespace):
    text = text.replace("ams-1", "member1").replace("fra-1", "member2")
    return re.sub(r'(?<="namespace": ")shop|(?<=namespace: )shop', namespace, text)


@contextlib.contextmanager
def serving(hub):
    with hub.reconciler(publishes=True) as reconciler:
        until(lambda: has_published(hub), "the hub is published")
        yield reconciler


@pytest.fixture
def team(hub, tmp_path):
    return User(hub, tmp_path).bind(EDIT)


def run_as(user, folder, *tasks):
    return run_tasks(tasks, folder, hub=user.kubeconfig)


def deploy(*objects, **options):
    defaults = {"definition": objects, "placement": BOTH, "wait": True, "wait_timeout": 60}
    return {
        "flotilla.kube.workload": {name: value for name, value in (defaults | options).items() if value is not None}
    }


def info(module, **options):
    return {f"flotilla.kube.{module}": options}


def secret_override(web):
    """An administrator's, with a value that no team may see."""
    patch = {"plaintext": [{"path": "/metadata/annotations", "operator": "add", "value": {"key": "hunter2"}}]}
    selector = {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": web["metadata"]["namespace"]}
    spec = {"resourceSelectors": [selector], "overrideRules": [{"overriders": patch}]}
    return ref(POLICY_API, "ClusterOverridePolicy", "keys") | {"spec": spec}


@pytest.mark.slow
def test_a_team_previews_releases_inspects_and_removes_its_application(hub, namespace, tmp_path):
    manifests = re.search(r"```yaml\n(.*?)```", section(PAGE, "Give a team a namespace"), re.DOTALL)[1]
    _namespace, binding = yaml.safe_load_all(here(manifests, namespace))
    release, query = json.loads(here(json.dumps(yaml_in(PAGE, "Deploy as the team")[0]), namespace))
    team, viewer = User(hub, tmp_path, "shop-team").bind(EDIT, binding), User(hub, tmp_path).bind(VIEW)
    web, settings = deployment(namespace, replicas=1), config_map(namespace)
    (tmp_path / "shop.yml").write_text(json.dumps([web, settings]))
    hub.apply(secret_override(web))
    check = release | {"check_mode": True, "diff": True}

    with serving(hub):
        run = run_as(team, tmp_path, check, release, release, check, query).succeeded()
        previewed, released, repeated, checked, found = run
        assert changes(previewed) == {("create", each, on) for each in ("web", "settings") for on in BOTH["clusters"]}
        assert [each["changed"] for each in (previewed, released, repeated, checked)] == [True, True, False, False]
        assert hub["member1"].get(web)["metadata"]["annotations"]["key"] == "hunter2"
        assert "hunter2" not in json.dumps(run.results) + run.output

        [as_admin] = run_tasks([query], tmp_path, hub=hub.kubeconfig)
        queries = query, info("work_info", namespace=namespace), info("cluster_info")
        viewed, works, clusters = run_as(viewer, tmp_path, *queries).succeeded()
        assert health_in(found) == health_in(viewed) == health_in(as_admin) and len(health_in(found)) == 4
        of_shop = [info("workload_info", namespace=namespace, application="shop")]
        [as_admin] = run_tasks(of_shop, tmp_path, hub=hub.kubeconfig)
        for user in (team, viewer):
            assert run_as(user, tmp_path, *of_shop).succeeded()[0]["application"] == as_admin["application"]
        assert len(works["works"]) == 4 and [each["ready"] for each in clusters["clusters"]] == [True] * 3

        application = info("workload_info", namespace=namespace, application="shop")
        [seen] = run_as(viewer, tmp_path, application).succeeded()
        assert health_in(seen) == health_in(found) and seen["application"]["healthy"]
        assert not seen["unreadable"] and not seen.get("warnings")

        removal = Tasks(hub, tmp_path).release(state="absent", placement=None)
        assert run_as(team, tmp_path, removal).succeeded()[0]["changed"]
        assert not hub.copies(web) and not hub.copies(settings)


def health_in(found):
    return {
        (each["template"]["name"], name): (copy["health"], copy["applied"])
        for each in found["workloads"]
        for name, copy in each["clusters"].items()
    }


@pytest.mark.slow
def test_a_team_approves_and_rolls_back_a_rollout_and_learns_why_a_copy_fails(hub, team, namespace, tmp_path):
    def version(number, **pods):
        return deployment(namespace, replicas=1, image=f"web:{number}", **pods)

    def rollout(operation, **options):
        return info("rollout", name="web", namespace=namespace, operation=operation, wait=True, **options)

    web = version(1)
    stages = [
        {"name": "canary", "clusters": {"clusterNames": ["member1"]}},
        {"name": "rest", "clusters": {"clusterNames": ["member2"]}, "approval": "Manual"},
    ]
    staged = policy(web, on("member1", "member2"), flotilla={"rollout": {"stages": stages}})
    with serving(hub):
        *_, waits = run_as(
            team,
            tmp_path,
            deploy(web, staged, placement=None),
            deploy(version(2), placement=None, wait=False),
            info("rollout_info", name="web", namespace=namespace),
        ).succeeded()
        assert waits["phase"] != "Complete" and images(hub, web)["member2"] == "web:1"
        until(lambda: images(hub, web)["member1"] == "web:2", "the canary has it")
        run_as(team, tmp_path, rollout("approve", stage="rest")).succeeded()
        assert set(images(hub, web).values()) == {"web:2"}

        hub.apply(version(3, pod_annotations=NEVER_READY))
        until(lambda: images(hub, web)["member1"] == "web:3", "the canary has it")
        afflict(hub["member1"], namespace, "web", waiting("ErrImagePull", "not found"))
        until(lambda: "ImagePullBackOff" in json.dumps(hub.binding(web)["status"]), "the cause is known")
        found, _ = run_as(team, tmp_path, info("workload_info", namespace=namespace), rollout("rollback")).succeeded()
        assert found["workloads"][0]["clusters"]["member1"]["causes"][0]["reason"] == "ImagePullBackOff"
        assert set(images(hub, web).values()) == {"web:2"}


@pytest.mark.slow
def test_a_teams_wait_ends_at_once_on_a_change_for_a_member_that_it_has_lost(hub, team, namespace, tmp_path):
    with serving(hub):
        run_as(team, tmp_path, deploy(config_map(namespace))).succeeded()
        hub.apply(grant("member1", namespace=namespace))
        began = time.monotonic()
        [waited] = run_as(team, tmp_path, deploy(config_map(namespace, a="2"), wait_timeout=45))
    assert waited["failed"] and "no ClusterGrant gives" in waited["msg"] and time.monotonic() - began < 45


@pytest.mark.slow
def test_a_team_is_told_at_once_of_a_member_that_it_names_and_is_not_granted(hub, team, namespace, tmp_path):
    hub.apply(grant("member1", namespace=namespace))
    named = {"name": "shop", "namespace": namespace}
    outside = deploy(config_map(namespace), placement={"clusters": ["member2"]}, **named)
    with serving(hub):
        checked, waited, partly = run_as(
            team, tmp_path, outside | {"check_mode": True}, outside, deploy(config_map(namespace), **named)
        )
    assert [entry["reason"] for entry in checked["pending"]] == ["NoClusterFit"]
    assert waited["failed"] and "not granted" in waited["msg"] and "wait_timeout" not in waited["msg"]
    assert not partly["failed"] and "no ClusterGrant gives member2" in " ".join(checked["warnings"])


@pytest.mark.slow
def test_a_teams_wait_needs_a_reconciler_that_answers(hub, team, namespace, tmp_path):
    settings = config_map(namespace)
    with serving(hub):
        run_as(team, tmp_path, deploy(settings)).succeeded()
    hub["member1"].delete(settings)
    assert hub.is_healthy(settings)

    refused, clusters = run_as(team, tmp_path, deploy(config_map(namespace, a="2")), info("cluster_info"))
    assert "no reconciler is running" in refused["msg"] and not refused["changed"]
    assert hub.server.get(settings)["data"] == settings["data"]
    assert [each["ready"] for each in clusters["clusters"]] == [False] * 3

    held = {"holderIdentity": "frozen", "leaseDurationSeconds": 600, "renewTime": format_micro_time(hub.clock())}
    lease = ref("coordination.k8s.io/v1", "Lease", names.HUB_LEASE, names.SYSTEM_NAMESPACE)
    hub.real.apply(lease | {"spec": held})
    try:
        [waited] = run_as(team, tmp_path, deploy(settings, wait_timeout=3))
    finally:
        hub.real.delete(lease)
    assert waited["failed"] and "since this task began" in waited["msg"]


def test_a_task_that_may_not_do_all_it_has_to_changes_nothing(hub, team, namespace, tmp_path):
    viewer, settings = User(hub, tmp_path).bind(VIEW), config_map(namespace)
    hub.apply(settings, policy(settings, on("member1")))
    rules = [
        {"apiGroups": ["", "flotilla.kube"], "resources": ["configmaps", "resourcetemplates"], "verbs": ["*"]},
        {"apiGroups": ["work.karmada.io"], "resources": ["resourcebindings"], "verbs": ["patch"]},
    ]
    role = hub.real.create(ref(f"{RBAC}/v1", "ClusterRole", namespace) | {"rules": rules})
    try:
        viewer.bind([namespace])
        with serving(hub):
            removal = deploy(settings, policy(settings, on("member1")), state="absent", placement=None)
            as_team = {"kubeconfig": team.kubeconfig}
            partly, unscoped, on_members = run_as(
                viewer,
                tmp_path,
                removal,
                info("workload_info", **as_team),
                info("resource_info", kind="ConfigMap", namespace=namespace, **as_team),
            )
    finally:
        hub.real.delete(role)
    assert f"may not delete propagationpolicies.policy.karmada.io in the namespace {namespace}" in partly["msg"]
    assert not partly["changed"] and hub.server.get(settings)
    assert "Give namespace" in unscoped["msg"] and "workload_info gives" in on_members["msg"]


@pytest.mark.slow
def test_a_task_that_fails_after_a_write_is_changed(hub, namespace, tmp_path):
    web = deployment(namespace, replicas=0)
    stages = [{"name": "canary", "clusters": {"clusterNames": ["member1"]}}]
    hub.apply(web, policy(web, on("member1"), flotilla={"rollout": {"stages": stages}}))
    hub.converge()
    # The engine refuses to start beside Karmada, and the pause is stored before that.
    held = {"holderIdentity": "karmada", "leaseDurationSeconds": 600, "renewTime": format_micro_time(hub.clock())}
    lease = ref("coordination.k8s.io/v1", "Lease", "karmada-controller-manager", names.SYSTEM_NAMESPACE)
    hub.real.create(lease | {"spec": held})
    pause = info("rollout", name="web", namespace=namespace, operation="pause")
    try:
        first, second = run_tasks([pause, pause], tmp_path, hub=hub.kubeconfig)
    finally:
        hub.real.delete(lease)
    assert [(each["failed"], each["changed"]) for each in (first, second)] == [(True, True), (True, False)]


def test_what_is_published_names_no_address_no_rule_and_no_object_of_another_namespace(hub, namespace):
    web, late = deployment(namespace, "payroll"), f"{namespace}-late"
    selectors = [
        {"apiVersion": "v1", "kind": "ConfigMap"},
        {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": namespace, "name": "payroll"},
        {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": late, "name": "ledger"},
    ]
    wide = ref(POLICY_API, "ClusterPropagationPolicy", "wide")
    key = "ClusterPropagationPolicy", "wide"
    hub.apply(secret_override(web), wide | {"spec": {"resourceSelectors": selectors, "placement": on("member1")}})

    def selected(where):
        return publications(hub, where).get(key, {}).get("spec", {}).get("resourceSelectors")

    with serving(hub):
        until(lambda: len(publications(hub, namespace)) == 2, "the namespace has its own")
        assert (selected(None), selected(namespace)) == (selectors[:1], selectors[:2])
        public = json.dumps(list(publications(hub).values()))
        assert [each for each in ("127.0.0.1", "secretRef", namespace) if each in public] == []
        assert "hunter2" not in json.dumps(list(publications(hub, namespace).values()))

        made = hub.real.create(ref("v1", "Namespace", late))
        until(lambda: selected(late) == selectors[::2], "a namespace that comes later has its own too")
        hub.real.delete(wide)
        until(lambda: not any(map(selected, (None, namespace, late))), "they go with the policy")
    hub.real.delete(made)


def test_a_cluster_adds_the_teams_roles_to_admin_edit_and_view(hub):
    def verbs(role, plural):
        rules = member.get(ref(f"{RBAC}/v1", "ClusterRole", role))["rules"]
        return {verb for rule in rules if plural in rule["resources"] for verb in rule["verbs"]}

    member, roles = hub["member3"], [each for each in hub_roles() if each["metadata"]["name"] != "flotilla:public"]
    try:
        for role in roles:
            member.create(role)
        until(lambda: all("create" in verbs(role, "applications") for role in ("admin", "edit")), "they are added")
        until(lambda: verbs("view", "resourcebindings") == {"get", "list", "watch"}, "view reads bindings")
        assert not verbs("view", "overridepolicies") | verbs("view", "resourcetemplates") | verbs("admin", "works")
    finally:
        for role in roles:
            member.delete(role)
