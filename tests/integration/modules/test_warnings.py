"""A lasting warning comes in the tasks that it concerns, and in no other."""

from __future__ import annotations

import pytest
from support.examples import config_map, deployment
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
