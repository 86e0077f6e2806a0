"""The examples of docs/applications.md and docs/charts.md, on the sandbox's members."""

from __future__ import annotations

import json

import pytest
from support.applications import Tasks, images
from support.edits import APP, changed
from support.examples import config_map, deployment
from support.guides import yaml_in
from support.placements import job, mounting, uids
from support.rendering import write_files

[MIGRATION] = yaml_in("applications.md", "Waves")
[STAGED], TESTED = yaml_in("applications.md", "Stages")


@pytest.fixture
def tasks(hub, tmp_path):
    return Tasks(hub, tmp_path)


def here(example, hub):
    text = (
        json.dumps(example)
        .replace("ams-1", "member1")
        .replace('"namespace": "shop"', f'"namespace": "{hub.namespace}"')
    )
    return json.loads(text)


def test_a_migration_runs_before_the_deployment_and_one_that_fails_stops_it(hub, namespace, tasks):
    failing = {f"{APP}.image": "shop:2", "spec.backoffLimit": 0}
    failing["spec.template.metadata"] = {"annotations": {"sandbox.flotilla.kube/phase": "Failed"}}
    first, second, _retried, back = run = tasks.run(
        tasks.release(MIGRATION, deployment(namespace, replicas=1, image="shop:1")),
        tasks.release(changed(MIGRATION, failing), deployment(namespace, replicas=1, image="shop:2")),
        tasks.rollout("retry", wait=False),
        tasks.rollout("rollback"),
    )
    assert "A retry does not run Job" in run.output and "kept only under a rollout" in back["msg"]
    assert (first["failed"], second["failed"]) == (False, True), first["msg"]
    assert "/migrate on member" in second["msg"] and "wait_timeout" not in second["msg"]
    assert set(images(hub, deployment(namespace)).values()) == {"shop:1"}


@pytest.mark.slow
def test_a_staged_release_is_rejected_approved_rolled_back_and_restarted_as_one(hub, namespace, tasks, tmp_path):
    settings, old, new = (config_map(namespace, name) for name in ("settings", "old", "new"))
    web = deployment(namespace, replicas=1, volumes=mounting(settings))

    def deploy(*objects):
        (tmp_path / "shop").mkdir(exist_ok=True)
        (tmp_path / "shop" / "all.json").write_text(json.dumps(objects))
        options = here(STAGED, hub)["flotilla.kube.workload"] | {"src": str(tmp_path / "shop")}
        return {"flotilla.kube.workload": options}

    def verdict(is_good):
        return [task | {"vars": {"canary_is_good": is_good}} for task in here(TESTED, hub)]

    def state(member):
        held = {
            each["metadata"]["name"]: copy["data"]["a"]
            for each in (settings, old, new)
            if (copy := hub[member].get(each))
        }
        return held, hub[member].get(web)["spec"]["template"]["metadata"]["annotations"]

    tasks.run(deploy(web, settings, old), tasks.rollout("status")).succeeded()
    first, untouched = state("member1"), hub["member2"].get(web)["metadata"]["generation"]

    second = deploy(web, config_map(namespace, a="2"), new)
    _stored, waiting = tasks.run(second, verdict(False)[0]).succeeded()
    hub.converge_until(lambda: state("member1")[0] == {"settings": "2", "new": "1"}, "the canary has all of it")
    assert (waiting["phase"], state("member2")) == ("AwaitingApproval", first) and state("member1")[1] != first[1]

    [rejected] = tasks.run(verdict(False)[1]).succeeded()
    assert (rejected["phase"], state("member1")) == ("RolledBack", first)
    assert hub["member2"].get(web)["metadata"]["generation"] == untouched

    *_steps, approved = tasks.run(tasks.rollout("retry"), *verdict(True)).succeeded()
    assert (approved["phase"], state("member3")[0]) == ("Complete", {"settings": "2", "new": "1"})

    _again, back = tasks.run(second, tasks.rollout("rollback")).succeeded()
    assert [state(member) for member in hub.members] == [first] * 3
    assert [entry["outcome"] for entry in back["history"]] == ["Complete", "RolledBack"]

    [refused] = tasks.run(tasks.rollout("restart"))
    assert "would send that revision" in refused["msg"] and state("member1") == first

    _put_back, restarted = tasks.run(deploy(web, settings, old), tasks.rollout("restart")).succeeded()
    assert (restarted["phase"], state("member1")[0], state("member2")) == ("AwaitingApproval", first[0], first)
    assert "kubectl.kubernetes.io/restartedAt" in state("member1")[1]


@pytest.mark.slow
def test_a_chart_runs_its_hooks_once_for_each_release_and_an_overlay_takes_its_place(hub, namespace, tasks, tmp_path):
    [[chart]], [[overlay]] = (here(yaml_in("charts.md", heading), hub) for heading in ("A chart", "An overlay"))
    web, hook, late = (
        deployment(namespace, replicas=1, image="{{ .Values.image }}"),
        job(namespace),
        job(namespace, "late"),
    )
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install,pre-upgrade"}
    late["metadata"]["annotations"] = {"helm.sh/hook": "pre-delete"}
    files = {
        "charts/shop/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
        **{f"charts/shop/templates/{each['metadata']['name']}.yaml": each for each in (web, hook, late)},
        "shop-secrets.yml": {"image": "overruled"},
        "base/kustomization.yaml": {"resources": ["web.json"]},
        "base/web.json": deployment(namespace, replicas=1),
        "overlays/production/kustomization.yaml": {
            "resources": ["../../base"],
            "images": [{"name": "web", "newTag": "3"}],
        },
    }
    write_files(tmp_path, {name: json.dumps(content) for name, content in files.items()})

    def deploy(example, **helm):
        options = example["flotilla.kube.workload"] | {
            "placement": {"weights": {"member1": 1, "member2": 1}},
            "wait": True,
        }
        return {"flotilla.kube.workload": options | ({"helm": options["helm"] | helm} if helm else {})}

    _installed, again = tasks.run(deploy(chart), deploy(chart)).succeeded()
    ran = uids(hub, hook)
    assert (again["changed"], len(ran), hub.copies(late), list(images(hub, web).values())) == (
        False,
        2,
        {},
        ["shop:1.4"],
    )

    tasks.run(deploy(chart, values={"image": "shop:2"})).succeeded()
    assert len(uids(hub, hook).items() - ran.items()) == 2 and list(images(hub, web).values()) == ["shop:2"]

    tasks.run(deploy(overlay)).succeeded()
    assert (list(images(hub, web).values()), hub.copies(hook)) == (["web:3"], {})
