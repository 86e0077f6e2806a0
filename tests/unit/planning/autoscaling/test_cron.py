"""A firing is applied once, whenever the engine runs and wherever it is killed."""

from __future__ import annotations

import itertools
import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.patches import merged
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time, parse_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import Interpreter
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.autoscaling.cron import Timetable
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.autoscaling.ownership import autoscaled_counts
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.autoscaling.targets import ScaleTarget
from support.autoscalers import cron_hpa, cron_rule, federated_hpa
from support.examples import condition, deployment

MIDNIGHT, HOUR = parse_time("2026-01-05T00:00:00Z"), 3600
UP, DOWN = cron_rule("up", "0 8 * * *", 10), cron_rule("down", "0 18 * * *", 1)


class Table:
    """A target, and the controller's two writes."""

    def __init__(self, target=None):
        self.target = target or deployment("shop", replicas=3)

    def cron(self, *rules, name="hours"):
        created = {"creationTimestamp": format_time(MIDNIGHT), "generation": 1}
        return merged(cron_hpa(self.target, *rules, name=name), {"metadata": created})

    def run(self, cron, hour, *, killed=False, obstacle=""):
        counts = {name: value for name, value in self.target["spec"].items() if isinstance(value, int)}
        interpreter = Interpreter(("spec", "replicas")) if "replicas" in counts else None
        target = ScaleTarget(ObjectKey.of(self.target), self.target, counts, obstacle, interpreter)
        timetable = Timetable.of(cron, MIDNIGHT + hour * HOUR)
        outcome = timetable.fire(target)
        self.target = merged(self.target, outcome.patch)
        if not killed:
            cron["status"] = timetable.status(outcome)
        return self.target["spec"].get("replicas")

    def scale(self, replicas):
        self.target = merged(self.target, {"spec": {"replicas": replicas}})


def edit(cron, *rules):
    cron["spec"]["rules"] = list(rules)
    cron["metadata"]["generation"] += 1


def history(cron, rule=0, outcome="successfulExecutions"):
    return cron["status"]["executionHistories"][rule].get(outcome, [])


@pytest.mark.parametrize(("hour", "replicas"), [(7.9, 3), (8, 10), (17, 10), (19, 1), (33, 10), (24 * 400 + 7, 1)])
def test_the_first_run_leaves_the_count_of_the_latest_firing(hour, replicas):
    table = Table()
    assert table.run(table.cron(UP, DOWN), hour) == replicas


def test_the_history_has_the_latest_firing_of_each_rule_and_what_it_applied():
    table = Table()
    table.run(cron := table.cron(UP, DOWN), 33)
    executed = {"executionTime": "2026-01-06T09:00:00Z"}
    assert history(cron, 0) == [{"scheduleTime": "2026-01-06T08:00:00Z", "appliedReplicas": 10, **executed}]
    assert history(cron, 1) == [{"scheduleTime": "2026-01-05T18:00:00Z", **executed}]
    assert cron["status"]["executionHistories"][1]["nextExecutionTime"] == "2026-01-06T18:00:00Z"


@pytest.mark.parametrize("seed", range(10))
def test_a_firing_never_undoes_a_later_edit_and_is_never_lost(seed):
    table, chance, hour, expected = Table(), random.Random(seed), 0, 3
    crons = [table.cron(UP, DOWN)] if seed % 2 else [table.cron(UP, name="a"), table.cron(DOWN, name="b")]
    for _run in range(30):
        earlier, hour = hour, hour + chance.choice([1, 5, 30])
        for passed in range(earlier + 1, hour + 1):
            expected = {8: 10, 18: 1}.get(passed % 24, expected)
        for cron in chance.sample(crons, len(crons)):
            table.run(cron, hour, killed=chance.random() < 0.5)
        assert table.target["spec"]["replicas"] == expected
        table.scale(expected := chance.randrange(20, 30))


def test_of_two_rules_that_fire_together_the_later_in_the_list_wins():
    table = Table()
    assert table.run(table.cron(UP, UP | {"name": "more", "targetReplicas": 12}), 9) == 12


def test_a_clock_that_is_set_back_records_nothing_twice():
    table = Table()
    cron = table.cron(UP)
    for hour in (8, 7.999, 8):
        table.run(cron, hour)
    assert len(history(cron)) == 1


@pytest.mark.parametrize(
    "before", [UP | {"suspend": True}, UP | {"schedule": "0 6 * * 3"}, UP | {"timeZone": "Asia/Tokyo"}, DOWN]
)
def test_a_rule_that_is_resumed_changed_or_added_owes_nothing(before):
    table = Table()
    table.run(cron := table.cron(before), 1)
    edit(cron, UP)
    assert [table.run(cron, hour) for hour in (9, 10, 32)] == [3, 3, 10]
    assert len(cron["status"]["executionHistories"]) == 1


def test_a_firing_that_karmada_left_due_is_applied():
    table = Table()
    cron = table.cron(UP)
    edit(cron, UP)
    cron["status"] = {"executionHistories": [{"ruleName": "up", "nextExecutionTime": "2026-01-05T08:00:00Z"}]}
    assert table.run(cron, 9) == 10


def test_histories_are_newest_first_and_within_their_limits():
    table = Table()
    cron = table.cron(cron_rule("up", "@hourly", 5, successfulHistoryLimit=2, failedHistoryLimit=1))
    for hour, obstacle in zip(itertools.count(1), ["", "", "", "it is gone", "it is gone"]):
        table.run(cron, hour, obstacle=obstacle)
    assert [each["scheduleTime"][11:13] for each in history(cron)] == ["03", "02"]
    assert [each["scheduleTime"][11:13] for each in history(cron, outcome="failedExecutions")] == ["05"]
    assert "it is gone" in condition(cron, "AbleToScale")["message"]
    table.run(cron, 6)
    assert condition(cron, "AbleToScale")["status"] == "True"


def test_a_missing_target_is_reported_before_any_firing():
    table = Table()
    table.run(cron := table.cron(UP), 1, obstacle="it is gone")
    assert condition(cron, "AbleToScale")["reason"] == "FailedGetScale"
    assert table.run(cron, 9) == 10


def test_a_postponed_firing_stays_due():
    table = Table()
    cron = table.cron(UP)
    cron["status"] = Timetable.of(cron, MIDNIGHT + 9 * HOUR).postponed("it is forbidden")
    assert condition(cron, "AbleToScale")["message"] == "it is forbidden"
    assert table.run(cron, 10) == 10


def test_a_rule_that_cannot_be_read_stops_no_other():
    table = Table()
    assert table.run(cron := table.cron(cron_rule("odd", "soon", 2), UP), 9) == 10
    assert "the rule odd" in condition(cron, "AbleToScale")["message"]


def test_a_federated_hpa_gets_each_bound_from_the_latest_rule_that_has_it_and_can_be_applied():
    table = Table(federated_hpa(deployment("shop"), minReplicas=1, maxReplicas=5))
    cron = table.cron(
        cron_rule("wide", "0 1 * * *", targetMinReplicas=2, targetMaxReplicas=30),
        cron_rule("high", "0 2 * * *", targetMinReplicas=20),
        cron_rule("absurd", "0 3 * * *", targetMinReplicas=40),
    )
    table.run(cron, 4)
    assert (table.target["spec"]["minReplicas"], table.target["spec"]["maxReplicas"]) == (20, 30)
    assert "would exceed maxReplicas (30)" in history(cron, 2, "failedExecutions")[0]["message"]


def test_a_count_is_a_rules_from_its_first_firing():
    table = Table(hpa := federated_hpa(deployment("shop"), minReplicas=1))
    cron = table.cron(cron_rule("up", "0 8 * * *", targetMinReplicas=4))
    assert autoscaled_counts(hpa, hpa, [cron]) == set()
    table.run(cron, 9, killed=True)
    assert autoscaled_counts(hpa, table.target, [cron]) == {"minReplicas"}
    assert autoscaled_counts(hpa, table.target, []) == set()
    table.run(cron, 9)
    assert autoscaled_counts(hpa, hpa, [cron]) == {"minReplicas"}


@pytest.mark.parametrize(("wanted", "live", "counts"), [(2, 7, {"replicas"}), (0, 7, set()), (2, 0, set())])
def test_a_task_can_turn_a_federated_hpa_off_and_on_with_zero_replicas(wanted, live, counts):
    web = deployment("shop", replicas=wanted)
    assert autoscaled_counts(web, deployment("shop", replicas=live), [federated_hpa(web)]) == counts
