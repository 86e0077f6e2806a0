"""A member that fetches its own Works, through an agent under real RBAC."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import json
import stat
from functools import partial

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CLUSTER, WORK
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection, endpoint_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.accounts.agent import AgentFile
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.join import Membership, join
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from support.api import Api, ApiError, ref
from support.auditing import audit, found, of_test
from support.clients import client_for
from support.examples import condition, config_map, deployment, on, policy
from support.hubs import Reconciler
from support.playbooks import run_tasks
from support.services import Service, holder_of, lease
from support.tokens import DAY, age_kubeconfig, lifetime_of, token_in
from support.waiting import until

EDGE = "member3"
AGENT = f"system:serviceaccount:karmada-es-{EDGE}:flotilla-agent"
AGENT_ROLE = ref("rbac.authorization.k8s.io/v1", "ClusterRole", f"flotilla-agent-{EDGE}")


def rejoin(hub, **membership):
    async def run():
        async with client_for(hub.kubeconfig) as client:
            await join(client, Membership(EDGE, **membership), ChangeRecorder())

    asyncio.run(run())


def pull(hub, path):
    rejoin(hub, pulls=True, agent=AgentFile(EDGE, path, endpoint_of(Connection(hub.kubeconfig))))


def agent(hub, path, member=EDGE):
    return Reconciler(str(path), hub.settings(agent_for=EDGE, access=MemberCredentials(hub[member].engine_kubeconfig)))


def ready(hub):
    return condition(hub.cluster(EDGE), "Ready")


@pytest.fixture
def agent_file(hub, tmp_path):
    """Not written yet. Afterwards the member is pushed to again."""
    yield tmp_path / "agent.kubeconfig"
    rejoin(hub, pulls=False, access=MemberCredentials(hub.proxies[EDGE].kubeconfig()), credentials="copy")
    assert hub.server.get(AGENT_ROLE) is None
    hub.server.delete(lease(f"flotilla-member-{EDGE}"))


def damaged_versions(value):
    """`value`, with one part at a time made into something that it is not."""
    yield from (7, "0000-01-31t12:00:00z", "1e999", {"odd": []})
    if isinstance(value, dict):
        yield from ({**value, key: damaged} for key in value for damaged in (None, *damaged_versions(value[key])))
    elif isinstance(value, list) and value:
        yield from ([damaged, *value[1:]] for damaged in damaged_versions(value[0]))


def counts_room_as_of(obj, version, status):
    """Asks what every placement by capacity asks, once the engine has seen this version of `obj`."""
    resource = WORK if obj["kind"] == "Work" else CLUSTER
    seen = status.cached(resource, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
    if not (seen and status.is_synced) or int(seen["metadata"]["resourceVersion"]) < version:
        return False
    status.binding_index.room(status.clusters["member1"])
    return True


@pytest.mark.slow
def test_a_pull_member_is_joined_served_audited_drained_and_removed(hub, namespace, agent_file, tmp_path):
    def cluster(**options):
        return {"flotilla.kube.cluster": {"name": EDGE, "timeout": 120, **options}}

    joining = cluster(sync_mode="pull", member_kubeconfig=hub[EDGE].kubeconfig, agent_kubeconfig=agent_file)
    as_agent = {"kubeconfig": agent_file, "agent_for": EDGE, "member_kubeconfig": hub[EDGE].engine_kubeconfig}
    tasks = [cluster(state="absent"), joining | {"check_mode": True}, joining, joining]
    run = run_tasks(
        [*tasks, {"flotilla.kube.reconcile": as_agent}], tmp_path, "-vvvv", "--diff", hub=hub.kubeconfig
    ).succeeded()
    assert [result["changed"] for result in run] == [True, True, True, False, True]
    assert (run[2]["cluster"]["reason"], hub.is_ready(EDGE)) == ("AwaitingAgent", True)
    assert stat.S_IMODE(agent_file.stat().st_mode) == 0o600
    assert Api(agent_file).token not in run.output + json.dumps(run.results)
    assert hub.server.get(ref("v1", "Secret", EDGE, "karmada-cluster")) is None

    web, recording = deployment(namespace), hub.server.record()
    groups = [{"affinityName": name, "clusterNames": [name]} for name in (EDGE, "member1")]
    hub.apply(policy(web, {"clusterAffinities": groups}), web)
    flags = (f"--kubeconfig={agent_file}", f"--member-kubeconfig={hub[EDGE].engine_kubeconfig}", "--probe-interval=1")
    with Service(tmp_path, f"--agent-for={EDGE}", *flags) as service:
        until(lambda: holder_of(hub.server, f"flotilla-member-{EDGE}") == service.identity, "the agent serves it")
        run = hub.converge(failure_threshold=30)
        assert (set(hub.copies(web)), run.counts["applied"], run.pending) == ({EDGE}, 0, [])
        hub.converge_until(lambda: hub.is_healthy(web), "its status comes back", failure_threshold=30)
        assert recording.requests(user=AGENT, code=403) == []

        tasks = [{"flotilla.kube.audit": {"clusters": [EDGE]}}, cluster(state="drained"), cluster(state="absent")]
        second_agent = {"flotilla.kube.reconcile": as_agent}
        served, audited, drained, removed = run_tasks([second_agent, *tasks], tmp_path, hub=hub.kubeconfig)
    assert served["pending"] == []
    assert [(each["source"], each["reachable"]) for each in audited["grid"]["clusters"]] == [("agent", True)]
    assert (drained.get("remaining"), removed.get("left_behind"), set(hub.copies(web))) == ([], [], {"member1"})
    assert (hub.cluster(EDGE), hub.server.get(AGENT_ROLE)) == (None, None)


def test_an_audit_goes_by_an_agent_s_reports_only_while_they_are_recent_and_current(hub, namespace, agent_file):
    settings, taken = config_map(namespace), config_map(namespace, "taken")
    hub[EDGE].create_namespace(namespace)
    hub[EDGE].apply(taken)
    pull(hub, agent_file)
    hub.apply(settings, taken, policy([settings, taken], on(EDGE)))
    with agent(hub, agent_file):
        until(lambda: hub.is_ready(EDGE), "the agent reports")
        hub.converge_until(lambda: hub.is_healthy(settings), "its status comes back", failure_threshold=300)

    def look(**options):
        result = audit(hub, clusters=[EDGE], **options)
        return result, {row["object"]["name"]: row for row in of_test(hub, result["grid"]["workloads"])}

    result, rows = look(agent_max_age=300, repair=True, check_mode=True)
    assert (found(hub, result), result["changed"]) == ({("Missing", EDGE, "taken")}, False)
    assert rows["settings"]["verdict"] == "Sound" and 0 <= rows["settings"]["clusters"][EDGE]["age"] <= 300

    result, rows = look(agent_max_age=-1, fail_on=["Unreachable"])
    assert "its agent last reported" in result["msg"]
    assert {row["verdict"] for row in rows.values()} == {"Unknown"}

    hub.apply(config_map(namespace, a="2"))
    hub.converge(failure_threshold=300)
    result, rows = look(agent_max_age=300)
    assert ("StaleStatus", EDGE, "settings") in found(hub, result)
    assert rows["settings"]["clusters"][EDGE]["state"] == "Unknown"


def test_an_agent_reaches_nothing_but_its_own(hub, agent_file):
    pull(hub, agent_file)
    api, own, other = Api(agent_file), hub.cluster(EDGE), hub.cluster("member1")
    works = "/apis/work.karmada.io/v1alpha1"

    def allowed(method, target, body=None):
        try:
            api.request(method, hub.server.path(target), body, "application/merge-patch+json")
        except ApiError as error:
            assert error.status == 403
            return False
        return True

    until(lambda: allowed("GET", f"{works}/namespaces/karmada-es-{EDGE}/works"), "it reads its own Works")
    until(lambda: allowed("GET", own), "it reads its own Cluster")
    promotion = {"metadata": {"labels": {"tier": "gold"}}, "spec": {"region": "anywhere"}}
    forbidden = [
        ("GET", f"{works}/namespaces/karmada-es-member1/works"),
        ("GET", f"{works}/works"),
        ("GET", "/api/v1/namespaces/karmada-cluster/secrets"),
        ("GET", "/apis/work.karmada.io/v1alpha2/resourcebindings"),
        ("GET", other),
        ("PATCH", own, promotion),
        ("PATCH", f"{hub.server.path(other)}/status", {}),
        ("POST", f"/api/v1/namespaces/karmada-es-{EDGE}/serviceaccounts/default/token", {}),
        ("PATCH", lease("flotilla-hub"), {}),
        ("PATCH", lease("flotilla-member-member1"), {}),
    ]
    assert [request for request in forbidden if allowed(*request)] == []

    assert allowed("PATCH", f"{hub.server.path(own)}/status", promotion)
    assert (hub.cluster(EDGE)["metadata"].get("labels"), hub.cluster(EDGE)["spec"]) == (None, own["spec"])


@pytest.mark.slow
def test_what_an_agent_writes_is_refused_by_the_hub_or_stops_no_other_workload(hub, namespace):
    def attempt(obj, patch, subresource):
        with contextlib.suppress(ApiError):
            return hub.server.merge(obj, patch, subresource)

    spoilt, sound = deployment(namespace, "spoilt", replicas=1), deployment(namespace, "sound", replicas=1)
    hub.apply(policy(spoilt, on("member1"), by_name=False), spoilt)
    hub.converge()
    work, cluster = hub.works(spoilt)["member1"], hub.cluster("member1")
    work["spec"]["flotilla"]["drift"] = {"ignorePaths": ["/spec"]}
    work["status"]["manifestStatuses"][0]["flotilla"]["pause"] = {"until": "2026-01-31T12:00:00Z"}
    cluster["status"]["apiEnablements"] = [
        {"groupVersion": "apps/v1", "resources": [{"name": "", "kind": "Deployment"}]}
    ]
    del work["spec"]["workload"]

    outcomes = set()
    # It leaves member1 to its agent, and so repairs nothing there.
    with hub.reconciler(clusters=frozenset({"member2"})) as reconciler:
        for obj, part, subresource in ((work, "spec", None), (work, "status", "status"), (cluster, "status", "status")):
            for damaged in damaged_versions(obj[part]):
                stored = attempt(obj, {part: damaged}, subresource)
                outcomes.add(stored is None)
                if stored:
                    version = int(stored["metadata"]["resourceVersion"])
                    until(partial(reconciler.ask, partial(counts_room_as_of, obj, version)), "the engine has seen it")
            hub.server.merge(obj, {part: obj[part]}, subresource)
        hub.apply(sound)
        until(lambda: hub.works(sound), "another workload is placed")
    assert outcomes == {True, False}
    hub.server.merge(cluster, {"status": None}, "status")
    hub.converge()


@pytest.mark.slow
def test_an_agent_is_deployed_only_on_its_member_and_only_with_its_own_credential(hub, agent_file, tmp_path):
    def deploy(kubeconfig=agent_file, target=EDGE, **options):
        places = {"kubeconfig": kubeconfig, "target_kubeconfig": hub[target].kubeconfig}
        return {"flotilla.kube.reconcile_deployment": {"agent_for": EDGE, "image": "flotilla:1", **places, **options}}

    pull(hub, agent_file)
    tasks = [deploy(kubeconfig=hub.kubeconfig), deploy(target="member1"), deploy()]
    too_mighty, misplaced, deployed = run_tasks(tasks, tmp_path)
    assert (too_mighty["changed"], misplaced["changed"], deployed["failed"]) == (False, False, False)
    assert "must be the agent_kubeconfig" in too_mighty["msg"]
    assert f"is not the pull member {EDGE}" in misplaced["msg"]
    stored = hub[EDGE].get(ref("apps/v1", "Deployment", "flotilla-agent", "karmada-system"))
    assert f"--agent-for={EDGE}" in stored["spec"]["template"]["spec"]["containers"][0]["args"]
    secret = hub[EDGE].get(ref("v1", "Secret", "flotilla-agent-hub", "karmada-system"))
    assert json.loads(base64.b64decode(secret["data"]["kubeconfig"])) == json.loads(agent_file.read_text())

    run_tasks([deploy(state="absent")], tmp_path).succeeded()
    assert (hub[EDGE].get(stored), hub[EDGE].get(secret)) == (None, None)


@pytest.mark.slow
def test_an_agent_renews_the_token_in_its_file_as_a_task_and_as_a_service(hub, agent_file, tmp_path):
    pull(hub, agent_file)
    old = age_kubeconfig(hub.server, agent_file, hours=13)
    as_agent = {"kubeconfig": agent_file, "agent_for": EDGE, "member_kubeconfig": hub[EDGE].engine_kubeconfig}
    run = run_tasks([{"flotilla.kube.reconcile": as_agent}] * 2, tmp_path, "-vvvv").succeeded()
    assert [result["changed"] for result in run] == [True, False]
    assert (token_in(agent_file) != old, lifetime_of(token_in(agent_file))) == (True, DAY)
    assert token_in(agent_file) not in run.output

    flags = [f"--{option.replace('_', '-')}={value}" for option, value in as_agent.items()]
    old = age_kubeconfig(hub.server, agent_file, hours=13)
    with Service(tmp_path, *flags) as service:
        service.logged(message="the token for the hub was renewed")
    assert token_in(agent_file) != old

    role = hub.server.get(ref("rbac.authorization.k8s.io/v1", "Role", f"flotilla-agent-{EDGE}", f"karmada-es-{EDGE}"))
    hub.server.merge(
        role, {"rules": [rule for rule in role["rules"] if "serviceaccounts/token" not in rule["resources"]]}
    )
    old = age_kubeconfig(hub.server, agent_file, hours=13)
    (as_released,) = run_tasks([{"flotilla.kube.reconcile": as_agent}], tmp_path).succeeded()
    assert "may not renew its own token" in str(as_released["warnings"])
    assert token_in(agent_file) == old


def test_a_file_that_is_not_the_agents_is_not_overwritten(hub, agent_file):
    agent_file.write_text(theirs := json.dumps(hub.proxies[EDGE].kubeconfig()))
    with pytest.raises(InvalidInput, match="is not overwritten"):
        pull(hub, agent_file)
    assert (agent_file.read_text(), hub.cluster(EDGE)["spec"]["syncMode"]) == (theirs, "Push")


def test_an_agent_that_is_started_as_a_reconciler_is_told_what_it_lacks(hub, agent_file):
    pull(hub, agent_file)
    misstarted = Reconciler(str(agent_file), hub.settings())
    with pytest.raises(InvalidInput, match=f"agent of {EDGE}, so it needs agent_for"), misstarted:
        pass


def test_an_agent_beside_the_wrong_cluster_applies_nothing(hub, namespace, agent_file):
    pull(hub, agent_file)
    settings = config_map(namespace)
    work = ref("work.karmada.io/v1alpha1", "Work", namespace, f"karmada-es-{EDGE}")
    hub.apply(work | {"spec": {"workload": {"manifests": [settings]}}})
    with agent(hub, agent_file, "member2") as misled:
        until(lambda: ready(hub)["reason"] == "WrongCluster", "it says so")
        misled.settle()
    assert hub.copies(settings) == {}


def test_a_member_whose_agent_is_silent_turns_unknown_and_its_workload_moves(hub, namespace, agent_file):
    pull(hub, agent_file)
    settings = config_map(namespace)
    groups = [{"affinityName": name, "clusterNames": [name]} for name in (EDGE, "member1")]
    toleration = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 600}
    hub.apply(policy(settings, {"clusterAffinities": groups, "clusterTolerations": [toleration]}), settings)
    with agent(hub, agent_file):
        until(lambda: hub.is_ready(EDGE), "the agent reports")
        hub.converge(failure_threshold=30)
    assert set(hub.copies(settings)) == {EDGE}

    hub.converge(failure_threshold=3600)
    assert hub.is_ready(EDGE), "it may be between two scheduled runs"

    run = hub.converge(failure_threshold=0)
    assert (ready(hub)["status"], set(hub.works(settings))) == ("Unknown", {EDGE})
    assert any("its agent does not report" in entry.message for entry in run.pending)
    assert "cluster.karmada.io/unreachable" in {taint["key"] for taint in hub.cluster(EDGE)["spec"]["taints"]}

    hub.clock.skip(601)
    hub.converge()
    assert set(hub.copies(settings)) == {EDGE, "member1"}
    with agent(hub, agent_file):
        hub.converge_until(lambda: set(hub.copies(settings)) == {"member1"}, "the old copy goes", failure_threshold=30)


def test_a_push_member_is_unknown_only_if_its_reconciler_died(hub):
    hub.converge()
    hub.clock.skip(3600)
    dead = {"holderIdentity": "far", "leaseDurationSeconds": 1, "renewTime": "2020-01-01T00:00:00.000000Z"}
    hub.server.merge(lease(f"flotilla-member-{EDGE}"), {"spec": dead})
    with hub.reconciler(clusters=frozenset({"member1"})):
        until(lambda: ready(hub)["status"] == "Unknown", "the member of the dead reconciler is unknown")
        assert hub.is_ready("member2")


@pytest.mark.slow
def test_an_agent_makes_and_updates_a_namespace_that_it_may_not_read_on_the_hub(hub, namespace, agent_file):
    def arrives(tier):
        hub.real.merge(obj, {"metadata": {"labels": {"tier": tier}}})
        hub.converge(failure_threshold=30)
        until(lambda: (made := hub[EDGE].get(obj)) and made["metadata"]["labels"]["tier"] == tier, "it has the label")

    obj, settings = ref("v1", "Namespace", namespace), config_map(namespace)
    pull(hub, agent_file)
    with agent(hub, agent_file):
        until(lambda: hub.is_ready(EDGE), "the agent reports")
        hub.apply(policy(settings, on(EDGE)), settings)
        arrives("a")
        arrives("b")
