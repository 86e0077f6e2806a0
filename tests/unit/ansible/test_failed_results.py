"""What a failed task still returns."""

from __future__ import annotations

import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.rights_advice import rights_advice
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.workload_result import abridged
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.errors import Forbidden


def workloads(count, kind="Deployment", healthy=False, causes=()):
    copy = {"causes": list(causes), "status": "x" * 2000}
    entry = {"healthy": healthy, "health_state": "", "applied": True, "clusters": {"a": copy}}
    return [entry | {"template": {"kind": kind, "name": str(number)}} for number in range(count)]


def failure(*entries, pending=(), **more):
    return {"failed": True, "workloads": list(entries), "pending": list(pending), **more}


def test_a_small_failure_and_any_success_are_left_as_they_are():
    small = failure(*workloads(1), *workloads(1, healthy=True))
    success = failure(*workloads(50, healthy=True), failed=False)
    assert (abridged(small), abridged(success)) == (small, success)


def test_a_task_with_no_name_keeps_all_that_it_may_have_waited_for():
    broken, running = workloads(30), workloads(1, "Job", healthy=True)
    result = abridged(failure(*broken, *workloads(30, healthy=True), *running, pending=[{"reason": "Any"}] * 500))
    assert (result["workloads"], len(result["pending"])) == ([*broken, *running], 500)


def test_an_application_keeps_its_culprit_and_little_else():
    [culprit], refusal = workloads(1, "Job", healthy=True, causes=["OOMKilled"]), {"reason": "NotApplied"}
    result = abridged(
        failure(*workloads(60), culprit, pending=[*[{"reason": "Waiting"}] * 500, refusal], application={})
    )
    assert (result["workloads"][0], result["pending"][0]) == (culprit, refusal)
    assert len(json.dumps(result)) < 11_000


DENIED = 'User "ann" cannot get resource "works" in API group "work.karmada.io"'


@pytest.mark.parametrize(
    ("server", "detail", "advice"),
    [
        ("hub", f'{DENIED} in the namespace "shpo"', "namespace shpo. Check that"),
        ("hub", f'{DENIED} in the namespace "default"', "Give the task a namespace"),
        ("hub", f"{DENIED} at the cluster scope", "a Namespace too"),
        ("hub", f'{DENIED} in the namespace "karmada-cluster"', ""),
        ("hub", "exceeded quota", ""),
        ("ams-1", f"{DENIED} at the cluster scope", ""),
    ],
)
def test_only_a_refusal_by_the_hubs_rbac_gets_a_teams_advice(server, detail, advice):
    given = rights_advice([Forbidden(f"{server}: {detail}", detail=detail)])
    assert advice in given and bool(given) == bool(advice)
