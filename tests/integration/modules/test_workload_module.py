"""The module `workload`, through ansible-playbook on the shared fleet."""

from __future__ import annotations

import base64
import json

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from support.api import ref
from support.examples import NEVER_READY, POLICY_API, condition, config_map, definition, deployment, on, policy
from support.fleet import unique_name
from support.playbooks import run_tasks

MARKER = "hunter2-marker"
ONE = {"clusters": ["member1"]}


def workload(*objects, check_mode=False, **options):
    given = {"definition": list(objects)} if objects else {}
    return {"flotilla.kube.workload": {**given, "wait_timeout": 60, **options}, "check_mode": check_mode}


def play(hub, folder, *tasks, flags=()):
    return run_tasks(tasks, folder, *flags, hub=hub.kubeconfig)


def policies(hub):
    return hub.server.list(POLICY_API, "PropagationPolicy", hub.namespace)


def secret(namespace, **values):
    return ref("v1", "Secret", "login", namespace) | {"stringData": values}


def sized_definition(group):
    crd = definition(group)
    spec = {"type": "object", "properties": {"size": {"type": "integer", "maximum": 10}}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"spec": spec}
    return crd


def widget(group, namespace, name="mine", **spec):
    return ref(f"{group}/v1", "Widget", name, namespace) | {"spec": spec}


def previewed(result):
    return [(change["cluster"], change["action"]) for change in result["changes"]]


def reasons(result):
    return [entry["reason"] for entry in result["pending"]]


def test_an_application_is_divided_moved_and_removed(hub, tmp_path):
    web, settings = deployment(hub.namespace, replicas=3), config_map(hub.namespace)
    weights = {"weights": {"member1": 2, "member2": 1}}
    first, again = play(hub, tmp_path, *[workload(web, settings, placement=weights, wait=True)] * 2).succeeded()
    assert (first["changed"], again["changed"], again["pending"]) == (True, False, [])
    assert hub.replicas(web) == {"member1": 2, "member2": 1}
    assert set(hub.copies(settings)) == {"member1", "member2"}
    assert hub.server.get(web)["status"]["readyReplicas"] == 3
    assert len(first["workloads"]) == 2

    play(hub, tmp_path, workload(web, placement={"clusters": ["member3"]}, wait=True)).succeeded()
    assert hub.replicas(web) == {"member3": 3}
    assert set(hub.copies(settings)) == {"member1", "member2"}

    gone, again = play(hub, tmp_path, *[workload(web, settings, state="absent", wait=True)] * 2).succeeded()
    assert (gone["changed"], again["changed"]) == (True, False)
    assert not (hub.copies(web) or hub.copies(settings) or hub.works(web) or hub.binding(web) or policies(hub))


def test_files_folders_vaults_and_templates_arrive_and_no_secret_shows(hub, tmp_path):
    fresh = unique_name("fresh")
    folder = tmp_path / "files" / "app"
    (folder / "deep").mkdir(parents=True)
    (tmp_path / "templates").mkdir()
    rules = config_map(None, "rules", alert="{{ $labels.instance }} is down")
    (folder / "deep" / "rules.json").write_text(json.dumps(rules))
    vault = VaultLib([("default", VaultSecret(b"open"))])
    (folder / "login.yml").write_bytes(vault.encrypt(yaml.safe_dump(secret(None, password=MARKER, old="x"))))
    (tmp_path / "password").write_text("open")
    (tmp_path / "templates" / "sum.yml.j2").write_text(json.dumps(config_map(None, "sum", total="{{ 1 + 2 }}")))
    (tmp_path / "files" / "next.yml").write_text(yaml.safe_dump(secret(None, password=f"{MARKER}-2")))

    app = workload(src="app", template="sum.yml.j2", namespace=fresh, placement=ONE)
    flags = ("-vvvv", "--diff", "--vault-password-file", "password")
    recording = hub.server.record()
    run = play(hub, tmp_path, app, app, workload(src="next.yml", namespace=fresh), flags=flags).succeeded()

    assert [result["changed"] for result in run] == [True, False, True]
    written = ("secrets", "configmaps", "resourcetemplates", "propagationpolicies")
    assert len(recording.writes(resource=written, namespace=fresh, subresource=None)) == 2 + 2 + 3
    member = hub["member1"]
    assert member.get(config_map(fresh, "rules"))["data"] == {"alert": "{{ $labels.instance }} is down"}
    assert member.get(config_map(fresh, "sum"))["data"] == {"total": "3"}
    assert member.get(secret(fresh))["data"] == {"password": base64.b64encode(f"{MARKER}-2".encode()).decode()}
    shown = run.output + json.dumps(run.results)
    assert "******** (changed)" in run.output
    assert MARKER not in shown and base64.b64encode(MARKER[:12].encode()).decode() not in shown


def test_every_error_is_named_and_nothing_is_written(hub, tmp_path):
    fresh, group = unique_name("fresh"), f"{unique_name('g')}.example.com"
    misspelt = deployment(fresh, "misspelt")
    misspelt["spec"]["replicaz"] = 1
    script = {"healthInterpretation": {"luaScript": "function InterpretHealth(o) return ("}}
    customization = ref("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "broken") | {
        "spec": {"target": {"apiVersion": "v1", "kind": "Pod"}, "customizations": script}
    }
    faulty = {
        "Deployment {fresh}/misspelt: spec.replicaz: unknown field": misspelt,
        "/negative: spec.replicas: must be greater": deployment(hub.namespace, "negative", replicas=-1),
        "did you mean Deployment?": ref("apps/v1", "Deploymnet", "a"),
        "only as apps/v1": ref("extensions/v1beta1", "Deployment", "a"),
        "with other content": config_map(fresh, "good", a="2"),
        "kube-system is reserved": config_map("kube-system"),
        "flotilla.kube.cluster": ref("cluster.karmada.io/v1alpha1", "Cluster", "member9"),
        "written with flotilla.kube.work": ref("work.karmada.io/v1alpha1", "Work", "a"),
        "did you mean clusterNames?": policy(misspelt, {"clusterAffinity": {"clusterName": ["a"]}}),
        "Customization broken, InterpretHealth": customization,
        "spec.sise: unknown field; did you mean size?": widget(group, fresh, sise=1),
        f"Secret {hub.namespace}/data: ": ref("v1", "Secret", "data", hub.namespace) | {"data": {"a": f"{MARKER}!"}},
        "stringData.pin: must be a string": secret(fresh, pin=987654321),
    }
    objects = [config_map(fresh, "good"), sized_definition(group), *faulty.values()]
    (tmp_path / "app.yml").write_text(yaml.safe_dump_all(objects))
    good = config_map(hub.namespace)

    recording = hub.server.record()
    run = play(
        hub,
        tmp_path,
        workload(src="app.yml"),
        workload(good, placement={"clusters": ["membr1"]}),
        workload(good, placement={"spec": {"priorty": 1}}),
        workload(good, policy(good, on("member1")), placement=ONE),
        workload(definition=[]),
    )

    assert recording.writes() == []
    assert all(result["failed"] and not result["changed"] for result in run)
    assert [fault for fault in faulty if fault.format(fresh=fresh) not in run[0]["msg"]] == [], run[0]["msg"]
    assert "app.yml, document 3: " in run[0]["msg"] and "987654321" not in run.output and MARKER not in run.output
    assert "did you mean member" in run[1]["msg"]
    assert "did you mean priority?" in run[2]["msg"]
    assert "give only one of them" in run[3]["msg"]
    assert "no Kubernetes object" in run[4]["msg"]


def test_check_mode_previews_a_move_of_other_workloads_and_the_task_makes_it(hub, tmp_path):
    web, newcomer = deployment(hub.namespace), deployment(unique_name("fresh"))
    hub.apply(web, policy(web, on("member1")))
    hub.converge()
    moved = policy(web, on("member2"))

    recording = hub.server.record()
    move, create, removal = play(
        hub,
        tmp_path,
        workload(moved, check_mode=True),
        workload(newcomer, placement=ONE, check_mode=True),
        workload(web, state="absent", check_mode=True),
    ).succeeded()
    assert recording.writes() == []
    assert move["changed"] and previewed(move) == [("member1", "delete"), ("member2", "create")]
    assert create["changed"] and previewed(create) == [("member1", "create")]
    assert removal["changed"] and previewed(removal) == [("member1", "delete")]

    real, after = play(hub, tmp_path, workload(moved, wait=True), workload(moved, check_mode=True)).succeeded()
    assert set(hub.copies(web)) == {"member2"}
    assert [report["template"]["name"] for report in real["workloads"]] == ["web"]
    assert not after["changed"]


def test_a_wait_fails_with_each_members_cause(hub, tmp_path):
    stuck, untracked = deployment(hub.namespace, pod_annotations=NEVER_READY), config_map(hub.namespace)
    placement = {"clusters": ["member1", "member2"]}
    hub["member2"].create_namespace(hub.namespace)
    hub["member2"].create(deployment(hub.namespace))

    lenient, strict, unplaced, unplaced_waiting = run = play(
        hub,
        tmp_path,
        workload(stuck, placement=placement),
        workload(stuck, placement=placement, wait=True, wait_timeout=5),
        workload(untracked),
        workload(untracked, wait=True),
    )

    assert not lenient["failed"] and reasons(lenient) == ["NotApplied"]
    assert strict["failed"] and "not healthy after 5 s (wait_timeout).\n" in strict["msg"]
    assert "on member1: it is progressing: 0 of 2 replicas are available" in strict["msg"]
    assert "on member2: " in strict["msg"] and "this hub did not make it" in strict["msg"]
    assert not unplaced["failed"] and reasons(unplaced) == ["Unclaimed"]
    assert f"[WARNING]: ConfigMap {hub.namespace}/settings: no policy selects it" in run.output
    assert unplaced_waiting["failed"] and "no policy selects it" in unplaced_waiting["msg"]
    assert "wait_timeout" not in unplaced_waiting["msg"]


def test_a_running_reconciler_does_the_work_while_claims_change_hands(hub, tmp_path):
    settings = config_map(hub.namespace)
    web = deployment(hub.namespace, volumes=[{"name": "settings", "configMap": {"name": "settings"}}])
    own = policy(web, on("member1"), propagateDeps=True)
    fallback = policy(web, on("member3"), "fallback", by_name=False, priority=-1)
    hub.apply(fallback)
    on_member3 = hub["member3"].record()

    with hub.reconciler() as reconciler:
        reconciler.settle()
        run = play(
            hub,
            tmp_path,
            workload(web, settings, own, wait=True),
            workload(web, placement={"clusters": ["member2"], "propagate_deps": True}, wait=True),
            workload(web, own, wait=True),
            workload(web, settings, own, state="absent", wait=True),
        ).succeeded()
        assert not (hub.copies(web) or hub.copies(settings))

    assert all(result["lease_holder"] and not any(result["counts"].values()) for result in run)
    placed = [[list(report["clusters"]) for report in result["workloads"]] for result in run]
    assert placed == [[["member1"]] * 2, [["member2"]] * 2, [["member1"]] * 2, []]
    assert on_member3.writes(namespace=hub.namespace, resource="deployments", subresource=None) == []
    assert [found["metadata"]["name"] for found in policies(hub)] == ["fallback"]


@pytest.mark.slow
def test_a_crd_comes_and_goes_with_its_instances_and_takes_nobody_elses(hub, tmp_path):
    group = f"{unique_name('g')}.example.com"
    crd, space = sized_definition(group), ref("v1", "Namespace", hub.namespace)
    mine, theirs = widget(group, hub.namespace, size=1), widget(group, hub.namespace, "theirs", size=2)

    created, too_big, _, shared = play(
        hub,
        tmp_path,
        workload(mine, crd, space, placement=ONE, wait=True),
        workload(widget(group, hub.namespace, size=11)),
        workload(theirs, placement=ONE),
        workload(mine, crd, space, state="absent", wait=True),
    )
    assert not created["failed"], created["msg"]
    assert too_big["failed"] and "spec.size" in too_big["msg"]
    assert not shared["failed"] and reasons(shared) == ["Occupied", "Occupied"]
    assert all(f"Widget {hub.namespace}/theirs" in entry["message"] for entry in shared["pending"])
    assert not hub.copies(mine) and hub.copies(theirs)

    last = workload(theirs, crd, space, state="absent", wait=True)
    _, again = play(hub, tmp_path, last, last).succeeded()
    assert not again["changed"]
    assert not any(hub.real.get(hub.stored(obj)) or hub["member1"].get(obj) for obj in (crd, space))


@pytest.mark.slow
def test_many_objects_are_stored_and_a_held_deletion_is_confirmed(hub, tmp_path):
    maps = [config_map(hub.namespace, f"map-{number}") for number in range(40)]
    (tmp_path / "maps.yml").write_text(yaml.safe_dump_all(maps))
    play(hub, tmp_path, workload(src="maps.yml", placement=ONE, wait=True)).succeeded()

    for template in maps[10:]:
        hub.server.delete(template)
    hub.converge()
    assert condition(hub.binding(maps[-1]), "DeletionHeld")["status"] == "True"

    play(hub, tmp_path, workload(*maps[1:-1], state="absent", wait=True)).succeeded()
    left = {found["metadata"]["name"] for found in hub["member1"].list("v1", "ConfigMap", hub.namespace)}
    assert left - {"kube-root-ca.crt"} == {"map-0", "map-39"}


@pytest.mark.slow
def test_a_rerun_leaves_the_count_that_members_chose(hub, tmp_path):
    retained = deployment(hub.namespace, labels={"resourcetemplate.karmada.io/retain-replicas": "true"})
    evenly = {"clusters": ["member1", "member2"], "divide": "evenly"}
    play(hub, tmp_path, workload(retained, placement=evenly, wait=True)).succeeded()
    hub["member1"].merge(retained, {"spec": {"replicas": 3}}, "scale")
    hub.converge_until(lambda: hub.server.get(retained)["spec"]["replicas"] == 4, "the template follows")

    fixed = deployment(hub.namespace)
    again, _ = play(
        hub, tmp_path, workload(retained, placement=evenly), workload(fixed, placement=evenly, wait=True)
    ).succeeded()
    assert again["hub_changes"] == []
    assert hub.replicas(fixed) == {"member1": 1, "member2": 1}
