"""Joining and changing members with the modules `cluster` and `cluster_info`, through ansible-playbook."""

from __future__ import annotations

import base64
import json
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from support.api import ApiError, ref
from support.fleet import extra_server
from support.hubs import Hub
from support.playbooks import run_tasks
from support.waiting import until

CLUSTERS = ("cluster.karmada.io/v1alpha1", "Cluster")


def cluster(name, **options):
    return {"flotilla.kube.cluster": {"name": name, **options}}


def info(**options):
    return {"flotilla.kube.cluster_info": options}


def secret_of(name):
    return ref("v1", "Secret", name, "karmada-cluster")


def stored_user(hub, name):
    return json.loads(base64.b64decode(hub.get(secret_of(name))["data"]["kubeconfig"]))["users"][0]["user"]


def accepts(member, token):
    try:
        return bool(member.request("GET", "/api/v1/namespaces", token=token))
    except ApiError:
        return False


@pytest.fixture(scope="module")
def own_hub(sandbox):
    with extra_server(sandbox, "hub") as server:
        Hub(server, members=[], proxies={}, templates="native")
        yield server


@pytest.fixture
def hub(own_hub):
    yield own_hub
    for joined in own_hub.list(*CLUSTERS):
        own_hub.merge(joined, {"metadata": {"finalizers": None}})
        own_hub.delete(joined)


@pytest.fixture
def run(hub, tmp_path):
    return lambda tasks, *flags, **settings: run_tasks(tasks, tmp_path, *flags, hub=hub.engine_kubeconfig, **settings)


def test_a_join_stores_only_a_new_token_and_a_real_status(hub, fleet, run):
    member = fleet["member1"]
    join = cluster("ams", member_kubeconfig=member.engine_kubeconfig, region="eu", labels={"gpu": True})
    on_hub, on_member = hub.record(), member.record()
    (predicted,) = run([join], "--check", "--diff").succeeded()
    assert predicted["changed"] and not predicted["cluster"]["ready"]
    assert on_hub.writes(user="engine") == on_member.writes(user="engine") == []

    first, second, listed = run([join, join, info()]).succeeded()
    assert first["changed"] and not second["changed"]
    (report,) = listed["clusters"]
    assert (report["ready"], report["reason"], report["credentials"]) == (True, "ClusterReady", "service_account")
    assert report["id"] == member.get(ref("v1", "Namespace", "kube-system"))["metadata"]["uid"]
    assert report["kubernetes_version"] == member.request("GET", "/version")["gitVersion"]
    assert report["nodes"]["ready"] == len(member.list("v1", "Node"))
    assert "apps/v1" in report["api_versions"] and report["age"] >= 0 and report["labels"] == {"gpu": "true"}
    assert hub.get(ref("v1", "Namespace", "karmada-es-ams"))
    user = stored_user(hub, "ams")
    assert list(user) == ["token"] and accepts(member, user["token"])
    assert user["token"] not in Path(member.engine_kubeconfig).read_text()


def test_no_credential_is_shown_at_any_verbosity(hub, fleet, run, tmp_path):
    member = fleet["member2"]
    content = f"{{{{ lookup('file', '{member.kubeconfig}') | from_json }}}}"
    tasks = [cluster("quiet", member_kubeconfig=content, credentials=mode) for mode in ("copy", "service_account")]
    played = run([*tasks, info()], "--diff", "-vvvvvv").succeeded()
    shown = played.output + json.dumps(played.results)
    stored = hub.get(secret_of("quiet"))["data"]["kubeconfig"]
    assert not any(secret in shown for secret in (member.token, stored_user(hub, "quiet")["token"], stored[:60]))
    assert "(changed)" in played.output


@pytest.mark.slow
def test_changing_the_mode_leaves_nothing_of_the_old_one(hub, fleet, run):
    member = fleet["member3"]
    run([cluster("modes", member_kubeconfig=member.kubeconfig)]).succeeded()
    token = stored_user(hub, "modes")["token"]
    local = cluster("modes", member_kubeconfig=["/nonexistent", member.kubeconfig], credentials="local")
    first, second = run([local, local]).succeeded()
    assert first["cluster"]["ready"] and not second["changed"]
    spec = hub.get(ref(*CLUSTERS, "modes"))["spec"]
    assert spec["flotilla"] == {
        "credentials": "local",
        "context": json.loads(Path(member.kubeconfig).read_text())["current-context"],
    }
    assert "secretRef" not in spec and hub.get(secret_of("modes")) is None
    until(lambda: not accepts(member, token), "the token is revoked")

    run([cluster("modes", member_kubeconfig=member.kubeconfig, credentials="service_account")]).succeeded()
    assert stored_user(hub, "modes")["token"] != token


def test_mistakes_are_refused_before_anything_is_written(hub, fleet, run):
    one, other = fleet["member1"], fleet["member2"]
    run([cluster("one", member_kubeconfig=one.kubeconfig, credentials="copy")]).succeeded()
    recordings = [server.record() for server in (hub, one, other)]
    fresh = {"member_kubeconfig": other.engine_kubeconfig}
    mistakes = {
        "already joined as one": cluster("twin", member_kubeconfig=one.engine_kubeconfig),
        "lead to another cluster": cluster("one", **fresh),
        "the hub itself": cluster("self", member_kubeconfig=hub.engine_kubeconfig),
        "is not joined": cluster("unknown", labels={"a": "b"}),
        "needs new credentials": cluster("one", credentials="local"),
        "metadata.name": cluster("Bad_Name", **fresh),
        "metadata.labels": cluster("two", labels={"a": "not valid"}, **fresh),
        "Put it in quotes": cluster("two", labels={"release": 1.10}, **fresh),
        "has no context 'typo'": cluster("two", member_context="typo", **fresh),
        "not be empty": cluster("two", member_kubeconfig=""),
        "cannot be set by hand": cluster("one", taints=[{"key": names.DRAIN_TAINT, "effect": "NoExecute"}]),
    }
    for expected, result in zip(mistakes, run(mistakes.values()), strict=True):
        assert result["failed"] and expected in result["msg"]
    assert [recording.writes(user="engine") for recording in recordings] == [[], [], []]


def test_a_change_needs_no_kubeconfig_and_leaves_the_rest_alone(hub, fleet, run):
    mine = {"key": "mine", "value": "", "effect": "NoSchedule"}
    described = {"labels": {"geo": "eu"}, "region": "west", "zones": ["a"], "taints": [mine]}
    run([cluster("edit", member_kubeconfig=fleet["member1"].kubeconfig, credentials="copy", **described)]).succeeded()
    engines = {"key": names.NOT_READY_TAINT, "value": "", "effect": "NoSchedule"}
    hub.merge(ref(*CLUSTERS, "edit"), {"spec": {"taints": [mine, engines]}})
    tasks = [
        cluster("edit", state="cordoned", region="east"),
        cluster("edit", state="cordoned"),
        cluster("edit", taints=[], labels={"tier": 1}),
        info(labels={"tier": 1}),
        info(labels={"geo": "eu"}),
        info(name="other"),
    ]
    cordoned, again, lifted, found, by_label, by_name = run(tasks).succeeded()
    report = cordoned["cluster"]
    assert (report["state"], report["region"], report["zones"], report["labels"]) == (
        "cordoned",
        "east",
        ["a"],
        {"geo": "eu"},
    )
    assert [taint["key"] for taint in report["taints"]] == ["mine", names.NOT_READY_TAINT, names.CORDON_TAINT]
    assert not again["changed"]
    assert (lifted["cluster"]["state"], lifted["cluster"]["taints"]) == ("present", [engines])
    assert (len(found["clusters"]), by_label["clusters"], by_name["clusters"]) == (1, [], [])


@pytest.mark.slow
def test_a_rebuilt_member_is_accepted_only_on_request(hub, new_server, run):
    member = new_server()
    join = {"member_kubeconfig": member.kubeconfig, "credentials": "copy"}
    (before,) = run([cluster("phoenix", **join)]).succeeded()
    member.wipe()
    refused, accepted = run([cluster("phoenix", **join), cluster("phoenix", rebuilt=True, **join)])
    assert "rebuilt: true" in refused["msg"]
    assert accepted["cluster"]["ready"] and accepted["cluster"]["id"] != before["cluster"]["id"]


def test_the_hubs_settings_come_from_the_task_environment_and_never_reach_a_member(hub, fleet, tmp_path):
    settings = {"K8S_AUTH_HOST": hub.url, "K8S_AUTH_API_KEY": hub.token, "K8S_AUTH_SSL_CA_CERT": hub.ca_file}
    join = cluster("awx", member_kubeconfig=fleet["member2"].kubeconfig, credentials="copy") | {"environment": settings}
    joined, without = run_tasks([join, info()], tmp_path)
    assert joined["cluster"]["ready"] and joined["cluster"]["endpoint"] == fleet["member2"].url
    assert "no kubeconfig was found" in without["msg"]


def test_text_from_the_hub_is_never_templated(hub, run):
    written = hub.create(ref(*CLUSTERS, "sly") | {"spec": {}})
    hub.merge(written, {"status": {"kubernetesVersion": "{{ 6 * 7 }}"}}, "status")
    show = {"ansible.builtin.debug": {"msg": "{{ seen.clusters[0].kubernetes_version }}"}}
    listed, shown = run([info() | {"register": "seen"}, show]).succeeded()
    assert shown["msg"] == "{{ 6 * 7 }}"
    assert [listed["clusters"][0][key] for key in ("ready", "reason", "age")] == [False, "NeverProbed", None]
