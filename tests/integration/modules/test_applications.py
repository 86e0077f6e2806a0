"""A task with a name: pruning, claims, waves, and staying together."""

from __future__ import annotations

import pytest
from support.api import ref
from support.applications import Tasks, annotated, changes, images
from support.auditing import found
from support.examples import NEVER_READY, config_map, deployment
from support.placements import application_failover, in_turn, job, override, uids

pytestmark = pytest.mark.slow

EVERYWHERE = {"member1", "member2"}
RUNNING = {"sandbox.flotilla.kube/phase": "Running"}


@pytest.fixture
def tasks(hub, tmp_path):
    return Tasks(hub, tmp_path)


def test_what_left_the_source_goes_once_its_successor_is_healthy_and_data_stays(hub, namespace, tasks):
    web, old, new = (deployment(namespace, name, 1) for name in ("web", "old", "new"))
    claim = ref("v1", "PersistentVolumeClaim", "data", namespace)
    claim["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    kept = annotated(config_map(namespace), prune="false")
    tasks.run(tasks.release(web, old, kept, name=None)).succeeded()
    pods = {pod["metadata"]["uid"] for pod in hub["member1"].list("v1", "Pod", namespace)}

    adopted, _claimed, foreseen, stuck, empty = tasks.run(
        tasks.release(web, old, kept),
        tasks.release(web, old, kept, claim, wait=False),
        tasks.release(web, new, check_mode=True),
        tasks.release(web, deployment(namespace, "new", 1, pod_annotations=NEVER_READY), wait=False),
        tasks.release(definition=[]),
    )
    assert (adopted["application"]["revision"], adopted["application"]["healthy"]) == (1, True), adopted
    assert pods <= {pod["metadata"]["uid"] for pod in hub["member1"].list("v1", "Pod", namespace)}
    expected = {"new": "create", "old": "delete", "data": "release", "settings": "release"}
    assert changes(foreseen) == {(action, name, member) for name, action in expected.items() for member in EVERYWHERE}
    assert {entry["reason"] for entry in stuck["pending"]} == {"Waiting"} and hub.copies(old).keys() == EVERYWHERE
    assert empty["failed"]

    _pruned, again = tasks.run(*[tasks.release(web, new)] * 2).succeeded()
    assert (hub.copies(old), hub.server.get(old), hub.binding(old), again["changed"]) == ({}, None, None, False)
    released = [copy for each in (claim, kept) for copy in hub.copies(each).values()]
    assert len(released) == 4 and not any(
        "flotilla.kube/hub" in each["metadata"].get("labels", {}) for each in released
    )
    assert (tasks.record()["status"]["health"], tasks.record()["status"]["revision"]) == ("Healthy", 4)
    assert not {finding for finding, _cluster, _name in found(hub)} - {"StaleStatus"}

    removal = tasks.release(state="absent", placement=None)
    _astray, foreseen, removed, again = run = tasks.run(
        tasks.release(state="absent", namespace=None), removal | {"check_mode": True}, removal, removal
    ).succeeded()
    assert "did you mean the one in the namespace" in run.output and "does not exist" in again["msg"]
    assert sorted(foreseen["hub_changes"]) == sorted(removed["hub_changes"])
    assert (hub.copies(web), hub.server.get(web), tasks.record(), again["changed"]) == ({}, None, None, False)
    assert hub.server.list("policy.karmada.io/v1alpha1", "PropagationPolicy", namespace) == []


def test_an_object_passes_from_one_application_to_another_and_is_never_deleted(hub, namespace, tasks):
    first, second, shared, loose = (config_map(namespace, name) for name in ("first", "second", "shared", "loose"))
    tasks.run(tasks.release(first, shared, loose)).succeeded()
    before = uids(hub, shared, loose)

    rival, _second, _unpruned, _dropped, _removed, taken = run = tasks.run(
        tasks.release(second, config_map(namespace, "shared", a="2"), name="other"),
        tasks.release(second, shared, name="other"),
        tasks.release(first, shared, prune=False),
        tasks.release(first),
        tasks.release(state="absent"),
        tasks.release(second, config_map(namespace, "shared", a="2"), name="other"),
    )
    assert [result["failed"] for result in run] == [True, *[False] * 5], [result.get("msg") for result in run]
    assert f"belongs to Application {namespace}/shop" in rival["msg"] and "also belongs to" in run.output
    assert uids(hub, shared, loose) == before and hub["member1"].get(shared)["data"] == {"a": "2"}
    assert hub.is_healthy(loose) and taken["application"]["healthy"]


def test_what_would_undermine_an_application_is_refused_or_reported(hub, namespace, tasks):
    own, shared = config_map(namespace, "own"), config_map(namespace, "shared")
    limited = annotated(own, **{"only-on": "member1"})
    info = {"flotilla.kube.workload_info": {"application": "shop", "namespace": namespace}}
    misspelt, unnamed = tasks.run(
        tasks.release(annotated(own, prun="false", **{"only-on": "membr1"})), tasks.release(limited, name=None)
    )
    assert "did you mean flotilla.kube/prune?" in misspelt["msg"] and "did you mean member1?" in misspelt["msg"]
    assert "counts only in an application" in unnamed["msg"] and hub.server.get(own) is None

    *_steps, whole, _deleted, broken = run = tasks.run(
        info,
        tasks.release(annotated(own, wave="1"), name=None, check_mode=True),
        tasks.release(limited, shared),
        tasks.release(shared, name="other"),
        tasks.release(limited, config_map(namespace, "shared", a="2")),
        info,
        tasks.release(own, name=None, state="absent"),
        info,
    ).succeeded()
    output = " ".join(run.output.split())
    assert "There is no application shop" in output and "has no effect in a task without a name" in output
    assert f"shared changes for Application {namespace}/other too" in output
    assert f"own belongs to Application {namespace}/shop" in output
    assert [each["healthy"] for each in broken["workloads"]] == [True]
    assert (whole["application"]["healthy"], broken["application"]["phase"]) == (True, "Incomplete")


def test_a_wave_waits_for_the_present_revision_of_the_one_before_and_is_still_scaled(hub, namespace, tasks):
    def release(version, replicas, phase=None, **options):
        migration = annotated(job(namespace, pod_annotations={"version": version, **(phase or {})}), wave="-1")
        return tasks.release(
            migration, deployment(namespace, replicas=replicas, image=version), recreate=True, **options
        )

    web = deployment(namespace)
    tasks.run(release("1", 1), release("2", 2, RUNNING, wait=False)).succeeded()
    assert (images(hub, web), hub.replicas(web)) == (dict.fromkeys(EVERYWHERE, "1"), dict.fromkeys(EVERYWHERE, 2))

    [pod] = hub["member1"].list("v1", "Pod", namespace, {"job-name": "batch"})
    hub["member1"].merge(pod, {"metadata": {"annotations": dict.fromkeys(RUNNING, "Succeeded")}})
    hub.converge_until(lambda: images(hub, web)["member1"] == "2", "member1 goes on")
    assert images(hub, web)["member2"] == "1"


def test_an_application_waits_for_another_and_a_cycle_is_refused(hub, namespace, tasks):
    settings, database = config_map(namespace), deployment(namespace, "database", 1)
    unready = deployment(namespace, "database", 1, pod_annotations=NEVER_READY)
    _database, waiting, cycle = tasks.run(
        tasks.release(unready, name="database", wait=False),
        tasks.release(settings, depends_on=["database"], wait=False),
        tasks.release(database, name="database", depends_on=["shop"]),
    )
    assert hub.copies(settings) == {} and "to be healthy" in waiting["application"]["message"] + str(waiting["pending"])
    assert "would wait for each other" in cycle["msg"]

    _healthy, needed = tasks.run(
        tasks.release(database, name="database"), tasks.release(name="database", state="absent")
    )
    assert "is needed by" in needed["msg"]
    hub.converge_until(lambda: hub.copies(settings).keys() == EVERYWHERE, "a scheduled run releases it")


def test_all_of_it_fails_over_when_any_of_its_workloads_does(hub, namespace, tasks):
    web, worker, settings = deployment(namespace, replicas=3), deployment(namespace, "worker", 1), config_map(namespace)
    spec = {"placement": in_turn("member1", "member2"), **application_failover(1)}
    objects = [web, worker, settings]

    def places():
        return [set(hub.copies(each)) for each in objects]

    tasks.run(tasks.release(*objects, placement={"spec": spec})).succeeded()
    assert places() == [{"member1"}] * 3

    def has_moved():
        seen = [set(hub.copies(each)) for each in (settings, web, worker)]
        assert "member1" in seen[0] or "member1" not in seen[1] | seen[2], "the configuration left before the pods"
        return places() == [{"member2"}] * 3

    hub.apply(override(worker, "/spec/template/metadata/annotations", NEVER_READY, "member1"))
    hub.converge_until(has_moved, places)
    hub.converge()
    assert places() == [{"member2"}] * 3 and hub.replicas(web) == {"member2": 3}
