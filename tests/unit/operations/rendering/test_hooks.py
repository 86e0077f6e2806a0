"""Hooks in plain manifests, which need no program: their order, and in which releases they run."""

from __future__ import annotations

import json

import pytest
from support.api import ref
from support.examples import config_map, definition, deployment, on, policy
from support.rendering import annotated, by_name, hook, job, release_of, secret, task_in

WEB = deployment("shop")
WAVE = "flotilla.kube/wave"
ARGO_WAVE = "argocd.argoproj.io/sync-wave"


@pytest.fixture
def release(tmp_path):
    def read(*objects, after=None, **options):
        return release_of(task_in(tmp_path, definition=list(objects), **options), after=after)

    return read


def waves(release):
    annotations = {name: body["metadata"].get("annotations", {}) for name, body in by_name(release.manifests).items()}
    return {name: int(found.get(WAVE, found.get(ARGO_WAVE, 0))) for name, found in annotations.items()}


def order(release):
    found = waves(release)
    return [sorted(name for name in found if found[name] == wave) for wave in sorted(set(found.values()))]


def succeeded(release):
    for body in by_name(release.manifests).values():
        body["status"] = {"succeeded": 1}
    return release


def test_hooks_go_by_phase_weight_and_name_around_all_other_waves(release):
    found = release(
        hook(job("notify"), "post-install", -9),
        hook(job("b"), "pre-install"),
        hook(job("a"), " Pre-Install, pre-upgrade", "heavy"),
        hook(ref("v1", "ServiceAccount", "z"), "pre-install,post-install"),
        hook(ref("v1", "PersistentVolumeClaim", "data"), "pre-install"),
        hook(job("y"), "pre-install", -10),
        hook(job("x"), "pre-install", 2),
        annotated(config_map("shop", "early"), {WAVE: "-3"}),
        annotated(config_map("shop", "late"), {ARGO_WAVE: "7"}),
        hook(definition("example.com"), "crd-install"),
        WEB,
    )

    assert order(found) == [
        *(["widgets.example.com"], ["y"], ["z"], ["a", "data"], ["b"], ["x"]),
        *(["early"], ["web"], ["late"], ["notify"]),
    ]


def test_argo_cds_hooks_are_ordered_too_and_run_in_every_release(release):
    def argo(name, event, wave=0):
        return annotated(job(name), {"argocd.argoproj.io/hook": event, ARGO_WAVE: str(wave)})

    hooks = [argo("pre", "PreSync", 5), argo("with", "Sync", 1), argo("post", "PostSync"), argo("no", "Skip")]
    first = succeeded(release(WEB, *hooks))
    second = release(deployment("shop", image="web:2"), *hooks, after=first)

    assert order(first) == order(second) == [["pre"], ["web"], ["with"], ["post"]]
    assert by_name(first.manifests)["with"]["spec"] != by_name(second.manifests)["with"]["spec"]


def test_each_run_is_sent_in_its_phase_and_changes_once_for_each_release(release):
    pod = ref("v1", "Pod", "warm") | {"spec": job("")["spec"]["template"]["spec"]}
    hooks = [
        hook(job("seed"), "pre-install"),
        hook(job("migrate"), "pre-upgrade"),
        hook(pod, "post-upgrade"),
        hook(secret("key", a="1"), "pre-install"),
        hook(config_map("shop", "steps"), "pre-upgrade"),
    ]
    releases = [None]
    for image in ("web:1", "web:1", "web:2", "web:2", "web:1"):
        releases.append(succeeded(release(deployment("shop", image=image), *hooks, after=releases[-1])))
    first, first_again, second, second_again, third = (by_name(each.manifests) for each in releases[1:])

    assert set(first) == {"seed", "key", "web"}
    assert set(second) == set(third) == {"migrate", "warm", "key", "steps", "web"}
    assert (first, second) == (first_again, second_again)
    assert releases[3].state == releases[4].state
    assert first["seed"]["spec"] == job("seed")["spec"]
    assert second["migrate"]["metadata"]["annotations"]["flotilla.kube/recreate"] == "true"
    assert second["migrate"]["spec"]["template"] != third["migrate"]["spec"]["template"]
    assert second["warm"]["spec"]["containers"] != third["warm"]["spec"]["containers"]


def test_a_secrets_data_makes_a_release_and_leaves_no_trace_in_the_state(release):
    def objects(password):
        web = deployment("shop", pod_annotations={"checksum/secret": password.encode().hex()})
        return web, secret(password=password), hook(job("migrate"), "pre-upgrade")

    first = release(*objects("hunter2"))

    assert release(*objects("other")).state == first.state
    assert "migrate" not in by_name(release(*objects("hunter2"), after=first).manifests)
    assert "migrate" in by_name(release(*objects("other"), after=first).manifests)


def test_a_policy_makes_no_release_but_a_first_hook_does(release):
    migrate = hook(job("migrate"), "pre-upgrade")
    first = release(WEB, migrate, policy(WEB, on("a")))

    assert release(WEB, migrate, policy(WEB, on("b")), after=first).state == first.state
    assert "migrate" in by_name(release(WEB, migrate, after=release(WEB)).manifests)


def test_an_install_whose_hook_never_succeeded_is_tried_again_as_an_install(release):
    hooks = [hook(job("seed"), "pre-install"), hook(job("migrate"), "pre-upgrade")]
    first = release(WEB, *hooks)
    second = by_name(release(deployment("shop", image="web:2"), *hooks, after=first).manifests)

    assert set(second) == {"seed", "web"}
    assert second["seed"]["spec"] != by_name(first.manifests)["seed"]["spec"]


def test_objects_that_share_a_name_become_one_but_a_run_before_and_after_becomes_two(release):
    objects = [
        hook(job("check"), "pre-install,post-install"),
        hook(config_map("shop", a="hook"), "pre-install"),
        config_map("shop", a="ordinary"),
        hook(secret(a="install"), "pre-install"),
        hook(secret(a="upgrade"), "pre-upgrade"),
        WEB,
    ]
    first = succeeded(release(*objects))
    second = release(*objects[:-1], after=first)

    assert order(first) == [["login", "settings"], ["check"], ["web"], ["check-post"]]
    assert len(first.manifests) == 5
    assert by_name(first.manifests)["settings"]["data"] == {"a": "ordinary"}
    assert by_name(second.manifests)["login"]["data"] == secret(a="upgrade")["data"]
    assert release(*objects[:-1], after=second).state == second.state


def test_other_hooks_are_never_sent_by_an_application_and_warned_of_without_a_name(release):
    objects = [WEB, hook(job("probe"), "test"), hook(job("wipe"), "pre-delete"), hook(job("undo"), "post-rollback")]
    named, unnamed = release(*objects), release(*objects, name="")

    assert set(by_name(named.manifests)) == {"web"}
    (warning,) = named.warnings
    assert "Job shop/undo, Job shop/wipe." in warning
    assert json.dumps([each.body for each in unnamed.manifests]) == json.dumps(objects)
    (warning,) = unnamed.warnings
    assert "are sent now: Job shop/probe, Job shop/undo, Job shop/wipe." in warning
    assert not unnamed.needs_name
