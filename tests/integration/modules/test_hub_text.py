"""Text from a hub or a member stays text, by whichever route a play passes it on."""

from __future__ import annotations

import json

import pytest
from support.examples import config_map, on, policy
from support.playbooks import run_tasks

pytestmark = pytest.mark.slow

TEMPLATE = "{{ 6 * 7 }}"
VERSION = "clusters[0].kubernetes_version"
READ = {"flotilla.kube.cluster_info": {"name": "member1"}}


def publish(name, expression):
    """`set_stats` templates its data again, once the task's arguments have been templated."""
    return {"ansible.builtin.set_stats": {"data": {name: f"{{{{ {expression} }}}}"}}}


def published(run):
    results = [each for result in run for each in result.get("results", [result])]
    return {name: value for each in results for name, value in each.get("ansible_stats", {}).get("data", {}).items()}


def test_results_loops_and_facts_hold_the_hubs_text_as_text(hub, tmp_path):
    hub.server.merge(hub.cluster("member1"), {"status": {"kubernetesVersion": TEMPLATE}}, "status")
    cache = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": tmp_path / "facts"}
    tasks = [
        READ | {"register": "once"},
        READ | {"register": "looped", "loop": [1]},
        {"ansible.builtin.set_fact": {"fact": f"{{{{ once.{VERSION} }}}}", "cacheable": True}},
        publish("result", f"once.{VERSION}"),
        publish("loop_result", f"looped.results[0].{VERSION}"),
        publish("loop_item", "item.kubernetes_version") | {"loop": "{{ once.clusters }}"},
        publish("fact", "fact"),
        publish("hostvars", f"hostvars.localhost.once.{VERSION}"),
        publish("tested", "(once.clusters | select('flotilla.kube.ready') | first).kubernetes_version"),
        {
            "block": [READ | {"failed_when": True, "ignore_errors": False}],
            "rescue": [publish("rescued", f"ansible_failed_result.{VERSION}")],
        },
    ]

    first = run_tasks(tasks, tmp_path, hub=hub.kubeconfig, environment=cache)
    later = run_tasks([publish("cached", "ansible_facts.fact")], tmp_path, environment=cache)
    hub.converge()

    routes = ["result", "loop_result", "loop_item", "fact", "hostvars", "tested", "rescued", "cached"]
    assert published(first) | published(later) == dict.fromkeys(routes, TEMPLATE), first.output


def test_the_playbooks_show_a_members_text_as_text_and_publish_only_numbers(hub, namespace, tmp_path):
    """AWX hands what they publish to later jobs as extra variables, where a string may be a template."""
    settings = config_map(namespace)
    # The member quotes this key when it refuses the copy.
    refused = config_map(namespace, "refused")
    step = {"path": "/data", "operator": "replace", "value": {TEMPLATE: "1"}}
    override = policy(refused, None, "refused") | {"kind": "OverridePolicy"}
    override["spec"] = {
        "resourceSelectors": override["spec"]["resourceSelectors"],
        "overrideRules": [{"overriders": {"plaintext": [step]}}],
    }
    hub.apply(settings, refused, override, policy([settings, refused], on("member1")))
    reconciled = run_tasks([], tmp_path, "flotilla.kube.reconcile", hub=hub.kubeconfig)
    hub["member1"].merge(settings, {"data": {"a": TEMPLATE}})
    variables = {"audit_json_report": "audit.json", "audit_html_report": "audit.html", "audit_recheck_after": 0}
    variables |= {name: str(tmp_path / file) for name, file in variables.items() if file}
    audited = run_tasks([], tmp_path, "flotilla.kube.audit", "-e", json.dumps(variables), hub=hub.kubeconfig)

    (pending,) = [result["reconcile_result.pending"] for result in reconciled if "reconcile_result.pending" in result]
    assert TEMPLATE in json.dumps(pending)
    assert all(TEMPLATE in (tmp_path / file).read_text() for file in ("audit.json", "audit.html"))
    for summary in (published(reconciled)["reconcile_summary"], published(audited)["audit_summary"]):
        leaves = [leaf for each in summary.values() for leaf in (each.values() if isinstance(each, dict) else [each])]
        assert {type(leaf) for leaf in leaves} == {bool, int}, summary
