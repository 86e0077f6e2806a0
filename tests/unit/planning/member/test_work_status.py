"""What a report takes from the one before it."""

from __future__ import annotations

from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Report
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.registry import Interpreters
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.work_status import observe
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.member_status import MemberStatus
from support.api import ref

WIDGET, DEPLOYMENT = ("example.com/v1", "Widget"), ("apps/v1", "Deployment")


def seen(previous, kind, version, status, *, spec=None, **options):
    live = ref(*kind, "web") | {"spec": spec or {}, "status": status}
    live["metadata"] |= {"generation": version, "annotations": {"flotilla.kube/digest": str(version)}}
    interpreter = Interpreters([], LuaPool()).of(*kind)
    report = observe(previous or Report({}), live, interpreter, count_replicas=False, now=version, **options)
    return Report.parse(report.to_json())


def stalled(**fields):
    return {"conditions": [{"type": "Stalled", "status": "True", **fields}]}


def late(generation, since):
    missed = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "lastUpdateTime": since}
    return {"observedGeneration": generation, "conditions": [missed]}


@pytest.mark.parametrize(
    ("kind", "before", "carried_over", "anew"),
    [
        (WIDGET, stalled(), stalled(), stalled(message="again")),
        (WIDGET, stalled(observedGeneration=1), stalled(observedGeneration=1), stalled(observedGeneration=2)),
        (DEPLOYMENT, late(1, "then"), late(2, "then"), late(2, "now")),
    ],
)
@pytest.mark.parametrize("was_seen_failing", [True, False])
def test_a_failure_from_before_a_change_is_not_the_changes(kind, before, carried_over, anew, was_seen_failing):
    report = seen(None, kind, 1, before if was_seen_failing else {})
    assert report.failed is was_seen_failing
    for status in (before, carried_over, carried_over):
        report = seen(report, kind, 2, status)
        assert (report.health, report.state) == ("Unhealthy", "Progressing")
    assert seen(report, kind, 2, anew).state == "Failed"


def test_other_numbers_in_a_reason_are_stored_only_with_another_change():
    status = {"conditions": [{"type": "Ready", "status": "False", "message": "try 2"}]}
    report = seen(None, WIDGET, 1, status)
    earlier = replace(report, reason=report.reason.replace("2", "1"))
    assert seen(earlier, WIDGET, 1, status) == earlier
    assert seen(earlier, WIDGET, 1, status | {"tries": 2}).reason == report.reason
    assert seen(replace(report, reason="other words"), WIDGET, 1, status) == report


def test_a_pending_claim_is_healthy_only_while_it_is_known_to_wait_for_a_pod():
    def claim(previous, spec, **options):
        return seen(previous, ("v1", "PersistentVolumeClaim"), 1, {"phase": "Pending"}, spec=spec, **options)

    classed = {"storageClassName": "local"}
    assert claim(None, classed).state == "Progressing"
    waiting = claim(None, classed, binds_on_use=True)
    assert waiting.state == claim(waiting, classed).state == "Healthy"
    assert claim(waiting, classed | {"volumeName": "disk"}).state == "Progressing"


def test_a_copy_has_failed_by_a_current_report_or_a_final_refusal_on_a_member_that_is_up():
    copy = MemberStatus("a", True, True, "", seen(None, WIDGET, 1, stalled()), current=True)
    assert (copy.state, copy.reason) == ("Failed", "Stalled=True")
    refused = replace(copy, applied=False, message="it is immutable", current=False)
    assert refused.state == "Progressing"
    final = replace(refused, refused_for_good=True)
    assert (final.state, final.reason) == ("Failed", "it is immutable")
    assert replace(final, reachable=False).state == "Unknown"
