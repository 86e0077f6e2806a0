"""How the members' statuses of a well-known custom kind merge."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import StatusItem
from support.well_known import custom, interpreter_of

EARLY, LATE = "2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z"


def merged(kind, *statuses):
    obj = custom(kind)
    items = [StatusItem(f"member{n}", status, current=status is not None) for n, status in enumerate(statuses)]
    return interpreter_of(obj).aggregate(obj, items)


@pytest.mark.parametrize(
    ("phases", "shown"),
    [
        (("Succeeded", "Succeeded"), "Succeeded"),
        (("Succeeded", "Running"), "Running"),
        (("Running", "Pending"), "Pending"),
        (("Pending", "Failed"), "Failed"),
        (("Succeeded", None), "Pending"),
        ((None, "Failed"), "Failed"),
    ],
)
def test_the_hub_shows_the_worst_phase_and_no_success_while_a_member_is_silent(phases, shown):
    assert merged("Workflow", *(phase and {"phase": phase} for phase in phases))["phase"] == shown


def test_a_phase_comes_with_its_message_and_required_fields_come_whole():
    running = {"applicationState": {"state": "RUNNING"}, "driverInfo": {"podName": "a"}, "executionAttempts": 1}
    failed = {"applicationState": {"state": "FAILED", "errorMessage": "why"}, "driverInfo": {"podName": "b"}}

    assert merged("SparkApplication", running, failed | {"executionAttempts": 2}) == failed | {"executionAttempts": 3}


def test_counters_are_summed_by_role_and_a_run_ends_when_every_member_has():
    ended = {"startTime": EARLY, "completionTime": EARLY, "replicaStatuses": {"Worker": {"succeeded": 2}}}
    running = {"startTime": LATE, "replicaStatuses": {"Master": {"active": 1}, "Worker": {"succeeded": 1}}}

    assert merged("PyTorchJob", ended, running) == {
        "startTime": EARLY,
        "replicaStatuses": {"Master": {"active": 1}, "Worker": {"succeeded": 3}},
    }
    assert merged("PyTorchJob", ended, running | {"completionTime": LATE})["completionTime"] == LATE


def test_lists_are_joined_without_repeats():
    one, other = {"value": "192.0.2.1"}, {"value": "192.0.2.2"}

    assert merged("Gateway", {"addresses": [one]}, {"addresses": [other, one]}) == {"addresses": [one, other]}


def test_a_generation_that_members_give_as_text_stays_text():
    assert merged("Rollout", {"observedGeneration": "7"}, {"observedGeneration": "9"}) == {"observedGeneration": "2"}
    assert merged("Rollout", {"observedGeneration": "7"}, None)["observedGeneration"] == "0"
