"""A lasting warning comes in the tasks that it concerns, and in no other."""

from __future__ import annotations

import pytest
from support.applications import Tasks
from support.examples import config_map, deployment, on, policy, prioritized, priority_class
from support.plans import override
from support.playbooks import run_tasks


@pytest.mark.slow
def test_a_skipped_override_is_warned_of_in_its_own_task_and_in_reconcile(hub, namespace, tmp_path):
    def workload(*objects):
        return {"flotilla.kube.workload": {"definition": objects, "placement": {"clusters": ["member1"]}}}

    web = deployment(namespace)
    typo = override(web, {"argsOverrider": [{"containerName": "ap", "operator": "add", "value": ["-v"]}]})
    own, other, check = workload(web, typo), workload(config_map(namespace)), {"check_mode": True}
    tasks = [own | check, own, {"flotilla.kube.reconcile": {}}, other | check, other]
    run = run_tasks(tasks, tmp_path, hub=hub.kubeconfig).succeeded()

    (warning,) = run[0]["warnings"]
    assert warning.startswith(f"Deployment {namespace}/web: OverridePolicy {namespace}/override")
    assert "there is no container ap" in warning
    assert [result["warnings"] for result in run] == [[warning]] * 3 + [[]] * 2


@pytest.mark.slow
def test_a_priority_class_that_a_policy_names_needs_no_placement(hub, namespace, tmp_path):
    web, high = deployment(namespace, replicas=1), priority_class(namespace, 5)
    objects = [high, web, policy(web, on("member1"), **prioritized(namespace))]
    (result,) = Tasks(hub, tmp_path).run({"flotilla.kube.workload": {"definition": objects, "wait": True}}).succeeded()
    hub.server.delete(high)
    assert result["pending"] == []
