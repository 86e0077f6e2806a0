"""Verdicts, and what counts of an agent's reports. Every member here is read through its agent."""

from __future__ import annotations

from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Report
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey, digest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.agent_checks import agents_scan
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.evaluate import Evidence, evaluate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.finding import StatusLink
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.grid import grid_rows
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.work_status import NOT_ON_MEMBER
from support.examples import deployment, on, policy, weighted
from support.placements import in_turn
from support.tabletop import Tabletop

WEB = deployment("shop", replicas=4)
MAX_AGE = 60


def failover(mode="Gracefully"):
    return {"failover": {"cluster": {"purgeMode": mode}}}


def placed(placement, **spec):
    table = Tabletop(WEB, policy(WEB, placement, **spec))
    table.run()
    return table


def audited(table, *, later=0, members="abc", on_a=lambda work: work):
    """The workload's row, and the findings' types. `on_a` changes the stored Work of the member a."""
    snapshot = replace(table.snapshot, now=table.now + later)
    works = {name: with_digest(work) for name, work in table.plan.workload.works.items()}
    works |= {"a": on_a(works["a"])} if "a" in works else {}
    plan = replace(table.plan, workload=replace(table.plan.workload, works=works))
    scans = {name: agents_scan(snapshot.clusters[name], snapshot.now, MAX_AGE) for name in members}
    key = ObjectKey.of(WEB)
    result = evaluate(Evidence("hub", snapshot, {key: plan}, [], scans, (), frozenset({key}), {}, frozenset()))
    # The tabletop stores no binding's status.
    result.findings = [finding for finding in result.findings if finding.link is not StatusLink.BINDING]
    (row,) = grid_rows(result)
    return row.to_json(), {(finding.type, finding.cluster) for finding in result.findings}


def with_status(work, **status):
    return replace(work, stored={**work.stored, "status": work.stored["status"] | status})


def with_digest(work):
    reports = [replace(report, applied_digest=digest(work.manifests[0])).to_json() for report in work.reports]
    return with_status(work, manifestStatuses=reports) if reports else work


@pytest.mark.parametrize(
    ("placement", "spec", "unhealthy", "verdict"),
    [
        (on("b"), {}, "", "Sound"),
        (in_turn("a", "b"), failover(), "", "FailedOver"),
        (in_turn("a", "b"), failover("Never"), "", "FailedOver"),
        (weighted(a=1, b=1), failover(), "", "FailedOver"),
        (in_turn("a", "b"), failover(), "b", "InTrouble"),
        (in_turn("a", "b"), failover("Directly"), "", "InTrouble"),
        (on("a"), {}, "", "Stranded"),
        (on("a"), failover(), "", "Stranded"),
        (weighted(a=1, b=1), {}, "", "Stranded"),
        (on("a", "b"), {}, "", "Degraded"),
        (on("a", "b"), failover(), "", "Degraded"),
        (on("a", "b"), {}, "b", "InTrouble"),
    ],
)
def test_the_verdict_with_one_member_down(placement, spec, unhealthy, verdict):
    table = placed(placement, **spec)
    table.down, table.unhealthy = {"a"}, set(unhealthy)
    table.run(after=10)
    assert audited(table)[0]["verdict"] == verdict


@pytest.mark.parametrize(("placement", "spec"), [(in_turn("a", "b"), failover()), (on("a", "b"), {})])
def test_a_member_that_is_left_out_is_not_taken_for_a_healthy_survivor_nor_for_none(placement, spec):
    table = placed(placement, **spec)
    table.down = {"a"}
    table.run(after=10)
    assert audited(table, members="a")[0]["verdict"] == "Unknown"


def test_an_agent_s_report_counts_with_its_age_until_that_is_too_great():
    table = placed(on("a"))

    row, findings = audited(table, later=MAX_AGE)
    assert (row["verdict"], findings) == ("Sound", set())
    assert row["clusters"] == {"a": {"state": "Healthy", "replicas": 4, "findings": [], "age": MAX_AGE}}

    row, findings = audited(table, later=MAX_AGE + 1, members="a")
    assert (row["verdict"], row["clusters"]["a"]["state"], findings) == ("Unknown", "Unknown", {("Unreachable", "a")})


def test_a_report_does_not_count_once_the_agent_cannot_reach_its_member():
    table = placed(on("a"))
    table.failing_probes = {"a"}
    table.run(after=1)
    assert audited(table)[0]["verdict"] == "Unknown"


@pytest.mark.parametrize("entry", [{"failing": False}, {"failing": True, "lastSyncTime": format_micro_time(1.8e9)}])
def test_a_work_that_the_agent_has_set_aside_is_not_covered_by_its_last_sync(entry):
    table = placed(on("a"))
    times = table.clusters["a"]["status"]["flotilla"]
    times["staleWorks"] = {"asOf": times["lastSyncTime"], "works": {table.works["a"].name: entry}}
    table.run()
    row, findings = audited(table)
    assert (row["clusters"]["a"]["state"], findings) == ("Unknown", {("StaleStatus", "a")})


REFUSED = [{"type": "Applied", "status": "False", "message": "Deployment shop/web: a quota refuses it"}]


@pytest.mark.parametrize(
    ("conditions", "unobserved", "state", "finding"),
    [
        pytest.param([], "", "Unknown", "StaleStatus", id="no answer to the present Work"),
        pytest.param(REFUSED, "", "Healthy", "Drifted", id="a refused update"),
        pytest.param(REFUSED, NOT_ON_MEMBER, "Missing", "Missing", id="a refused creation"),
        pytest.param(REFUSED, "it may not list Deployments", "Unknown", "Unreachable", id="a kind it cannot read"),
    ],
)
def test_what_an_agent_could_not_do_is_a_finding(conditions, unobserved, state, finding):
    def as_reported(work):
        report = Report(work.report.identifier, message=unobserved, incarnation=work.incarnation)
        return with_status(
            work, conditions=conditions, manifestStatuses=[(report if unobserved else work.report).to_json()]
        )

    row, findings = audited(placed(on("a")), on_a=as_reported)
    assert (row["verdict"], row["clusters"]["a"]["state"], findings) == ("InTrouble", state, {(finding, "a")})
