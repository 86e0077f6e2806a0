"""The role `audit`, through a real playbook."""

from __future__ import annotations

import json

from support.auditing import found
from support.examples import config_map, on, policy
from support.playbooks import run_tasks

MARKUP = "<b id=x>{{ 6 * 7 }}</b>"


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
