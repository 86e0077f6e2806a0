"""The options `helm` and `kustomize`, with the real programs."""

from __future__ import annotations

import asyncio
import json
import os
import shutil
import subprocess

import pytest
from ansible.parsing.vault import VaultLib
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.rendering import helm, programs
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.rendering.members import (
    Capabilities,
    MemberProfile,
)
from support.api import ref
from support.chart_server import chart_server
from support.examples import config_map, definition, deployment, on, policy
from support.guides import yaml_in
from support.plans import cluster, planned
from support.rendering import (
    VAULT_SECRET,
    by_name,
    hook,
    job,
    release_of,
    secret,
    secret_data,
    task_in,
    write_chart,
    write_files,
)

MARKER = "hunter2-marker"
NEXT_SECOND = helm.next_second
WEB = deployment(None, image="{{ .Values.image }}", pod_annotations={"region": "{{ .Values.region }}"})
DEFAULTS = {"values.yaml": "image: web:1\nregion: anywhere\n"}
OVERLAY = {
    "base/kustomization.yaml": "resources: [web.json]\n",
    "base/web.json": deployment("shop"),
    "overlays/production/kustomization.yaml": "resources: [../../base]\nimages: [{name: web, newTag: '2'}]\n",
}


@pytest.fixture(autouse=True)
def no_wait_between_renderings(monkeypatch):
    monkeypatch.setattr(helm, "next_second", lambda: asyncio.sleep(0))


def settings(name="settings", **data):
    """A template of a ConfigMap, each value of which is an expression."""
    entries = "".join(f"  {key}: {{{{ {expression} | quote }}}}\n" for key, expression in data.items())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n{entries}"


def vault(text):
    return VaultLib().encrypt(text, VAULT_SECRET).decode()


def image_of(web):
    return web["spec"]["template"]["spec"]["containers"][0]["image"]


def script(folder, name, text):
    """The environment in which `name` is this shell script."""
    write_files(folder / "bin", {name: f"#!/bin/sh\n{text}\n"})
    (folder / "bin" / name).chmod(0o755)
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}


def refusal(task, members=()):
    with pytest.raises(InvalidInput) as raised:
        release_of(task, members)
    return str(raised.value)


def test_a_chart_gets_its_values_in_order_and_helm_sees_no_secret_and_no_cluster_elsewhere(tmp_path):
    probe = hook(job("probe-{{ randAlphaNum 5 | lower }}"), "test")
    shown = settings(values="toJson .Values", name="settings", release='print .Release.Name "/" .Release.Namespace')
    files = {"values.yaml": "a: {kept: 1, dropped: 1}\n", "crds/widgets.yaml": definition("example.com")}
    write_chart(tmp_path / "files" / "--post-renderer", files, settings=shown, probe=probe)
    write_files(tmp_path, {"one.yml": "a: {b: 1, dropped: null}\nc: 1\n", "two.yml": vault(f"c: 2\nd: {MARKER}\n")})
    spy = f'echo "$@" >> "$HOME/seen"; env >> "$HOME/seen"; exec {shutil.which("helm")} "$@"'
    leads = dict.fromkeys(("KUBECONFIG", "HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "K8S_AUTH_API_KEY"), MARKER)
    text = "{{ 1 }} \x7f\x85\u2028 é😀\n"
    option = {"chart": "--post-renderer", "values_files": ["one.yml", "two.yml"], "values": {"a": {"b": text}}}

    release = release_of(task_in(tmp_path, script(tmp_path, "helm", spy) | leads, helm=option))

    found = by_name(release.manifests)
    assert set(found) == {"widgets.example.com", "settings"}
    assert json.loads(found["settings"]["data"]["values"]) == {"a": {"kept": 1, "b": text}, "c": 2, "d": MARKER}
    assert found["settings"]["data"]["release"] == "shop/shop"
    assert (release.warnings, release.needs_name) == ([], "")
    assert MARKER not in (tmp_path / "seen").read_text()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"templates/a.yaml": '{{ fail (print "weak: " .Values.key) }}'}, "shop/templates/a.yaml:1:3): weak: ****"),
        ({"templates/a.yaml": "{{ fail (print (b64enc .Values.key) .Values.pin) }}"}, "cannot be rendered"),
        ({"templates/a.yaml": "a: *{{ trunc 7 .Values.key }}"}, "unknown anchor"),
        ({"values.schema.json": {"properties": {"key": {"pattern": "^a$"}, "pin": {"maximum": 3}}}}, "pattern"),
        ({"templates/a.yaml": '{{ required "host is required" .Values.host }}'}, "host is required"),
        ({"templates/a.yaml": settings(a=1) + settings(b=1)}, "put --- between two objects"),
        ({}, "renders no Kubernetes object"),
        (
            {"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: db, version: 1.0.0}]}"},
            "lacks its dependencies: db. Run `helm dependency build`",
        ),
    ],
)
def test_a_chart_that_fails_says_why_without_a_value_and_is_not_written_to(tmp_path, files, cause):
    chart = write_chart(tmp_path / "chart", files)
    write_files(tmp_path, {"secrets.yml": vault(f"key: {MARKER}\npin: 4711\n")})
    before = sorted(chart.rglob("*"))

    message = refusal(task_in(tmp_path, helm={"chart": "chart", "values_files": ["secrets.yml"]}))

    assert cause in message.replace(str(tmp_path), "")
    assert [part for part in ("hunter2", "aHVudGVy", "711") if part in message.replace(str(tmp_path), "")] == []
    assert sorted(chart.rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"helm": {"chart": "chart"}, "environment": {"PATH": ""}}, "Install Helm 3 or 4"),
        ({"kustomize": "base", "environment": {"PATH": ""}}, "neither kustomize nor kubectl"),
        ({"helm": {"chart": "chart"}, "name": ""}, "set helm.release_name"),
        ({"helm": {"chart": "chart", "release_name": "--debug"}}, "invalid release name"),
        ({"helm": {"chart": "shop"}}, "set helm.repo"),
        ({"helm": {"chart": "charts/typo", "version": "1"}}, "not on the control node"),
        ({"helm": {"chart": "base"}}, "has no Chart.yaml"),
        ({"helm": {"chart": ""}}, "not be empty"),
        ({"helm": {"chart": "chart", "values_files": ["list.yml"]}}, "must be a mapping of values, not a list"),
        ({"helm": {"chart": "chart", "values_files": ["inline.yml"]}}, "line 1: a: is a !vault value"),
        ({"helm": {"chart": "chart", "cluster_values": [{"clusters": [], "labels": {"a": "b"}}]}}, "can be empty"),
        ({"helm": {"chart": "chart", "cluster_values": [{"labels": {"a": True}}]}}, "labels.a: must be a string"),
        ({"helm": {"chart": "chart", "regenerate": ["Secret/web"]}}, "Secret/web is not the Kind/name"),
        ({"kustomize": "chart"}, "is no folder with a kustomization.yaml"),
        ({"kustomize": "literal"}, "cannot be built"),
        ({"src": "chart"}, "Give it as helm.chart"),
        ({"src": "overlays"}, "production is a kustomization, which src does not render. Give it as kustomize"),
    ],
)
def test_a_mistake_gets_a_message_that_says_what_to_do(tmp_path, options, advice):
    write_chart(tmp_path / "chart", DEFAULTS, web=WEB)
    literal = {"literal/kustomization.yaml": {"secretGenerator": [{"name": "a", "literals": [MARKER]}]}}
    write_files(tmp_path, OVERLAY | literal | {"list.yml": "[a]", "inline.yml": "a: !vault abc"})

    message = refusal(task_in(tmp_path, **options))

    assert advice in message
    assert MARKER not in message


def test_a_folder_that_src_could_always_read_still_works(tmp_path):
    flux = ref("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps")
    write_files(tmp_path, {"flux/kustomization.yaml": flux, "bare/Kustomization": "{}", "bare/a.json": config_map("a")})
    task = task_in(tmp_path, src=["flux", "bare"])

    assert set(by_name(release_of(task).manifests)) == {"apps", "settings"}
    (warning,) = task.warnings
    assert "bare is a kustomization" in warning


@pytest.mark.parametrize(("text", "cause"), [("exec yes", "more than 64 MiB"), ("sleep 600 & wait", "did not end")])
def test_a_program_that_runs_away_is_stopped(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(programs, "TIMEOUT_SECONDS", 0.1 if "sleep" in text else 200)
    write_files(tmp_path, OVERLAY)

    assert cause in refusal(task_in(tmp_path, script(tmp_path, "kustomize", text), kustomize="base"))


def test_a_chart_is_pulled_once_from_a_repository_or_a_registry(tmp_path):
    write_chart(tmp_path / "chart", DEFAULTS, web=WEB)
    environment = task_in(tmp_path).environment
    subprocess.run(["helm", "package", "chart"], cwd=tmp_path, env=environment, check=True)

    with chart_server((tmp_path / "shop-1.0.0.tgz").read_bytes()) as (address, requested):
        subprocess.run(["helm", "repo", "add", "ours", f"http://{address}"], env=environment, check=True)
        for origin in (
            {"chart": "shop-1.0.0.tgz"},
            {"chart": "shop", "repo": f"http://{address}"},
            {"chart": "ours/shop", "version": "1.0.0"},
            {"chart": f"oci://{address}/charts/shop", "version": "1.0.0", "plain_http": True},
            {"chart": "shop", "repo": f"oci://{address}/charts", "version": "1.0.0", "plain_http": True},
        ):
            task = task_in(tmp_path, helm=origin)
            assert image_of(by_name(release_of(task).manifests)["web"]) == "web:1"
            assert bool(task.warnings) == (set(origin) == {"chart", "repo"})
        assert requested.count("/shop-1.0.0.tgz") == 2
        missing = {"chart": "shop", "repo": f"http://me:{MARKER}@{address}", "version": "2.0.0"}
        message = refusal(task_in(tmp_path, helm=missing))

    assert "2.0.0" in message
    assert MARKER not in message


def test_a_chart_sees_each_members_capabilities_and_its_own_crds(tmp_path):
    has = '.Capabilities.APIVersions.Has "{}"'.format
    shown = settings(minor=".Capabilities.KubeVersion.Minor", own=has("example.com/v1/Widget"))
    extra = f"{{{{ if {has('extra.io/v1')} }}}}\n{settings('extra', a=1)}{{{{ end }}}}"
    write_chart(tmp_path / "chart", {"crds/a.yaml": definition("example.com")}, settings=shown, extra=extra)
    served = [{"groupVersion": "extra.io/v1", "resources": [{"name": "extras", "kind": "Extra"}]}]
    clusters = [
        cluster("a") | {"status": {"kubernetesVersion": "v1.29.3-eks-1"}},
        cluster("b") | {"status": {"kubernetesVersion": "v1.34.0+k3s1", "apiEnablements": served}},
        cluster("c"),
    ]

    release = release_of(task_in(tmp_path, definition=clusters, helm={"chart": "chart"}))

    found = by_name(release.manifests)
    assert found["extra"]["metadata"]["annotations"] == {"flotilla.kube/only-on": "b"}
    rest = [body for name, body in found.items() if name not in "abc"]
    sent = planned(*map(cluster, "abc"), *rest, policy(found["settings"], on(*"abc")))["settings"]["manifests"]
    assert {name: each["data"] for name, each in sent.items()} == {
        name: {"minor": minor, "own": "true"} for name, minor in {"a": "29", "b": "34", "c": "29"}.items()
    }
    assert release.needs_name
    assert "version of c is not known" in release.warnings[0]


def test_the_guides_examples_work(tmp_path):
    def read(heading):
        task = yaml_in("charts.md", heading)[0][0]
        release = release_of(task_in(tmp_path, definition=fleet, **task["flotilla.kube.workload"]))
        bodies = [each.body for each in release.manifests]
        return planned(*bodies, policy(deployment("shop"), {}))["web"]["manifests"]

    fleet = [cluster("ams-1", {"geo": "eu"}), cluster("fra-1", {"geo": "eu"}), cluster("nyc-1")]
    write_chart(tmp_path / "charts" / "shop", DEFAULTS, web=WEB)
    write_files(tmp_path, OVERLAY | {"shop-secrets.yml": vault("image: overruled")})

    assert image_of(read("A chart")["nyc-1"]) == "shop:1.4"
    assert image_of(read("An overlay")["nyc-1"]) == "web:2"
    assert {
        name: (image_of(web), web["spec"]["template"]["metadata"]["annotations"]["region"])
        for name, web in read("Values by cluster").items()
    } == {"ams-1": ("shop:1.5", "europe"), "fra-1": ("shop:1.4", "europe"), "nyc-1": ("shop:1.4", "anywhere")}


def test_generated_values_are_shared_kept_and_replaced_only_on_request(tmp_path):
    def read(members, after=None, **option):
        by_cluster = [{"clusters": ["b"], "values": {"region": "europe"}}]
        task = task_in(tmp_path, helm={"chart": "chart", "cluster_values": by_cluster, **option})
        return release_of(task, [MemberProfile(name, {}, Capabilities("v1.34.0")) for name in members], after)

    login = ref("v1", "Secret", "login") | {"stringData": {"password": "{{ randAlphaNum 16 }}"}}
    url = 'print "https://shop:" (randAlphaNum 16) "@" .Values.region'
    token = '{{ if eq .Values.region "europe" }}  token: {{ uuidv4 }}{{ end }}'
    migrate = hook(job("migrate-{{ randAlpha 8 | lower }}", None), "pre-upgrade")
    guarded = (
        f"{{{{ if .Release.IsUpgrade }}}}\n{json.dumps(hook(job('guarded', None), 'post-upgrade'))}\n{{{{ end }}}}"
    )
    write_chart(tmp_path / "chart", DEFAULTS, login=login, url=settings(url=url) + token, job=migrate, guarded=guarded)

    first = read("ab")
    again = read("ab", first)
    joined = read("abc", again)
    renewed = read("ab", again, regenerate=["Secret/login"])

    assert (again.manifests, again.state) == (first.manifests, first.state)
    assert joined.state["number"] == 1
    password = secret_data(by_name(first.manifests)["login"])["password"]
    assert "get a new value now" in first.warnings[0]
    assert "keep the value" in again.warnings[0]
    assert "settings: data.token, ConfigMap shop/settings: data.url, Secret shop/login: data.pass" in again.warnings[0]
    assert password not in json.dumps([first.state, first.warnings, again.warnings])
    after = by_name(renewed.manifests)
    assert secret_data(after["login"])["password"] != password
    assert after["settings"] == by_name(first.manifests)["settings"]
    assert {name.partition("-")[0] for name, body in after.items() if body["kind"] == "Job"} == {"migrate", "guarded"}


def test_the_tasks_placement_and_recreate_reach_a_charts_objects(tmp_path):
    write_chart(
        tmp_path / "chart", web=json.dumps(deployment(None, replicas="N")).replace('"N"', "{{ .Values.count }}")
    )
    option = {
        "chart": "chart",
        "values": {"count": 1},
        "cluster_values": [{"clusters": ["b", "bb"], "values": {"count": 2}}],
    }
    members = [MemberProfile("a"), MemberProfile("b")]

    release = release_of(task_in(tmp_path, helm=option, placement={}, recreate=True), members)

    assert by_name(release.manifests)["web"]["metadata"]["annotations"]["flotilla.kube/recreate"] == "true"
    (warning,) = release.warnings
    assert "bb is no member that the task can use" in warning
    assert "divides its replicas" in refusal(task_in(tmp_path, helm=option, placement={"divide": "evenly"}), members)


def test_a_timestamp_is_kept_too(tmp_path, monkeypatch):
    monkeypatch.setattr(helm, "next_second", NEXT_SECOND)
    write_chart(tmp_path / "chart", settings=settings(time="now | unixEpoch"))

    (warning,) = release_of(task_in(tmp_path, helm={"chart": "chart"})).warnings

    assert "ConfigMap shop/settings: data.time" in warning


def test_the_tasks_own_secret_precedes_a_charts_hook_and_a_repeated_label_is_no_error(tmp_path):
    twice = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: twice\n  labels: {a: '1', a: '010'}\nimmutable: yes\n"
    write_chart(tmp_path / "chart", twice=twice, seed=hook(job("seed"), "pre-install"))

    release = release_of(task_in(tmp_path, definition=secret(a="1"), helm={"chart": "chart"}))

    found = by_name(release.manifests)
    assert [found[name]["metadata"]["annotations"]["flotilla.kube/wave"] for name in ("login", "seed")] == ["-2", "-1"]
    assert (found["twice"]["metadata"]["labels"], found["twice"]["immutable"]) == ({"a": "010"}, True)
    assert "hooks" in release.needs_name


def test_a_vault_that_kustomize_has_taken_for_text_is_warned_of(tmp_path):
    generator = {"secretGenerator": [{"name": "login", "files": ["key"]}]}
    write_files(tmp_path / "app", {"kustomization.yaml": generator, "key": vault(MARKER)})

    (warning,) = release_of(task_in(tmp_path, kustomize="app/kustomization.yaml")).warnings

    assert "holds ciphertext" in warning
