"""Which changes are worth an Event."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.hub.events.transitions import (
    health_event,
    work_events,
)


def work(status, reason, kind="ConfigMap"):
    applied = {"type": "Applied", "status": status, "reason": reason, "message": "the script saw hunter2"}
    return {"spec": {"workload": {"manifests": [{"kind": kind}]}}, "status": {"conditions": [applied]}}


def binding(healthy, generation=1):
    conditions = [{"type": "Healthy", "status": healthy}]
    return {"status": {"conditions": conditions, "flotilla": {"templateGeneration": generation}}}


@pytest.mark.parametrize(
    ("old", "new", "reasons"),
    [
        ({}, work("True", "AppliedSuccessful"), []),
        (work("True", "AppliedSuccessful"), work("False", "Deleting"), []),
        ({}, work("False", "Conflict"), ["ApplyFailed"]),
        (work("False", "Conflict"), work("False", "AppliedFailed"), []),
        (work("False", "Conflict"), work("True", "AppliedSuccessful"), ["ApplyRecovered"]),
    ],
)
def test_only_a_failure_to_apply_and_its_end_are_reported(old, new, reasons):
    assert [notice.reason for notice in work_events(old, new)] == reasons


@pytest.mark.parametrize(("kind", "quoted"), [("ConfigMap", True), ("Secret", False)])
def test_the_cause_is_withheld_for_a_secret(kind, quoted):
    (notice,) = work_events({}, work("False", "AppliedFailed", kind))
    assert ("hunter2" in notice.message) == quoted


@pytest.mark.parametrize(
    ("old", "new", "ailing", "reason"),
    [
        (binding("True"), binding("False"), False, "Unhealthy"),
        (binding("False"), binding("True"), True, "HealthRecovered"),
        (binding("True"), binding("False", generation=2), False, None),
        (binding("Unknown"), binding("False"), False, None),
        (binding("False"), binding("True"), False, None),
    ],
)
def test_becoming_unhealthy_is_reported_unless_a_change_of_the_template_caused_it(old, new, ailing, reason):
    notice = health_event(old, new, reported=ailing)
    assert (notice and notice.reason) == reason
