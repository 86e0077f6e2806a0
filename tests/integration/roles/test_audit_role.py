"""The role `audit`, through a real playbook."""

from __future__ import annotations

import json

import pytest
from support.auditing import found
from support.examples import config_map, on, policy
from support.playbooks import run_tasks

MARKUP = "<b id=x>{{ 6 * 7 }}</b>"


@pytest.mark.slow
def test_findings_that_say_the_same_share_a_line_of_the_summary(hub, namespace, tmp_path):
    maps = [config_map(namespace, name) for name in ("a", "b", "c")]
    hub.apply(*maps, policy(maps, on("member1")))
    hub.converge()
    for each in maps:
        hub["member1"].delete(each)
    run = run_tasks([{"ansible.builtin.import_role": {"name": "flotilla.kube.audit"}}], tmp_path, hub=hub.kubeconfig)
    [lines] = [result["msg"] for result in run.succeeded() if isinstance(result.get("msg"), list)]
    assert f"ConfigMap {namespace}/a and 2 more on member1: " in lines[-1]


def test_the_reports_are_written_and_escaped_before_the_role_fails(hub, namespace, tmp_path):
    settings = config_map(namespace)
    hub.apply(settings, policy(settings, on("member1")))
    hub.converge()
    hub["member1"].merge(settings, {"data": {"a": MARKUP}})
    variables = {
        "audit_html_report": tmp_path / "audit.html",
        "audit_json_report": tmp_path / "audit.json",
        "audit_fail_on": "any",
    }
    role = {"ansible.builtin.import_role": {"name": "flotilla.kube.audit"}}
    by_defaults = {"block": [role], "module_defaults": {"group/flotilla.kube.hub": {"kubeconfig": hub.kubeconfig}}}

    run = run_tasks([by_defaults], tmp_path, variables=variables)

    assert [result for result in run if result["failed"]] == [run[-1]], run.output
    assert f"Drifted: ConfigMap {namespace}/settings on member1" in run[-1]["msg"]
    (stats,) = [result["ansible_stats"]["data"]["audit_summary"] for result in run if "ansible_stats" in result]
    assert stats["clean"] is False and stats["types"]["Drifted"] == 1
    report = json.loads(variables["audit_json_report"].read_text())
    assert found(hub, report) == {("Drifted", "member1", "settings")}
    assert MARKUP in json.dumps(report)
    page = variables["audit_html_report"].read_text()
    assert "&lt;b id=x&gt;{{ 6 * 7 }}&lt;/b&gt;" in page and "<b id=x>" not in page
