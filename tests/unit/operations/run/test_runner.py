"""When `run_until` ends, and what it then says is unmet."""

from __future__ import annotations

from types import SimpleNamespace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine import Pending
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run.runner import (
    UNFINISHED,
    EngineRun,
    backlog_unless,
)

UNHEALTHY = Pending("NotHealthy", "0 of 2 replicas ready")
UNCLAIMED = Pending("Unclaimed", "no policy selects it", terminal=True)


def run(timeout):
    engine = SimpleNamespace(status=SimpleNamespace(is_synced=True))
    return EngineRun(engine, SimpleNamespace(tick=lambda status, unmet: None), timeout)


@pytest.mark.parametrize("last", [[], [UNCLAIMED]])
async def test_it_waits_until_nothing_is_left_that_waiting_can_help(last):
    answers = [[UNFINISHED], [UNCLAIMED, UNHEALTHY], last, [UNHEALTHY]]
    assert await run(600).run_until(lambda: answers.pop(0)) == last
    assert answers == [[UNHEALTHY]]


@pytest.mark.parametrize(("unmet", "reported"), [([UNFINISHED, UNHEALTHY], [UNHEALTHY]), ([UNFINISHED], [UNFINISHED])])
async def test_a_timeout_reports_the_causes_and_is_never_empty(unmet, reported):
    assert await run(0).run_until(lambda: iter(unmet)) == reported
    assert await run(600).run_until(lambda: iter(unmet), at_most=0) == reported


async def test_a_poll_does_not_ask_for_the_causes():
    polls = [True, False]

    def goal():
        if polls.pop(0):
            yield UNFINISHED
            pytest.fail("finding the causes is slow, and may request probes")

    assert await run(600).run_until(goal) == []


async def test_a_timeout_says_what_the_engine_was_busy_with():
    status = SimpleNamespace(
        clusters=["ams", "fra"], has_dispatched=lambda name: name == "ams", queue_depths={"hub": 2, "member": 1}
    )
    assert await run(0).run_until(lambda: backlog_unless(True, status)) == []
    assert list(map(str, await run(0).run_until(lambda: backlog_unless(False, status)))) == [
        "fra: still waiting for a probe, or for its Ready condition to settle",
        "still waiting for queued objects to be reconciled (3)",
    ]


@pytest.mark.parametrize(("holder", "reasons"), [("", ["NoReconciler", "NotHealthy"]), ("far", ["NotHealthy"])])
async def test_a_run_that_only_follows_says_first_that_the_reconciler_has_stopped(holder, reasons):
    engine = SimpleNamespace(status=SimpleNamespace(is_synced=True, other_leader=holder))
    unmet = await EngineRun(engine, None, 0, only_follows=True).run_until(lambda: [UNFINISHED, UNHEALTHY])
    assert [entry.reason for entry in unmet] == reasons
