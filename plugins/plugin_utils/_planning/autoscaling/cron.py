"""Decides which rules of a CronFederatedHPA are due, what they set, and what its status then says.

The target is written first, with the stamps of the firings in the same patch. So if the status is never written, the
next reconcile finds the same firings due, sees that they are applied, and only records them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from ..._api.autoscaling.cron_hpa import APPLIED_FIELDS, CronRule, rules_of
from ..._api.autoscaling.targets import MAX_REPLICAS, MIN_REPLICAS, Stamp, stamps_on, stamps_patch
from ..._api.conditions import Condition, ConditionType, stored_conditions
from ..._api.errors import InvalidInput
from ..._api.objects import Object, dig
from ..._api.patches import merged, sparse
from ..._api.times import format_time, parse_time
from .targets import ScaleTarget


class Firing(NamedTuple):
    time: float
    rule: CronRule


@dataclass(frozen=True, slots=True)
class CronOutcome:
    """What the due firings come to."""

    counts: Mapping[str, int] = field(default_factory=dict)
    patch: Object = field(default_factory=dict)
    applied: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By rule. It lacks a count that a later firing has set."""
    failures: Mapping[str, str] = field(default_factory=dict)
    obstacle: str = ""
    """Why any firing would fail just now."""


@dataclass(frozen=True, slots=True)
class Timetable:
    """A CronFederatedHPA's rules at one moment."""

    cron: Object
    now: float
    due: Sequence[Firing]
    """The latest firing of each rule that is not recorded yet, oldest first."""
    upcoming: Mapping[str, float]
    """The next firing of each rule that is not suspended."""
    errors: Sequence[str]

    @classmethod
    def of(cls, cron: Object, now: float) -> Self:
        due, upcoming, errors = [], {}, []
        for rule in (rule for rule in rules_of(cron) if not rule.suspended):
            try:
                since = _owed_since(cron, rule)
                upcoming[rule.name] = rule.schedule.next_after(now)
                time = None if since is None else rule.schedule.last_between(since, now)
                if time is not None and not _is_recorded(rule, time):
                    due.append(Firing(time, rule))
            except InvalidInput as error:
                errors.append(f"the rule {rule.name} is left out: {error}")
        return cls(cron, now, sorted(due, key=lambda firing: firing.time), upcoming, errors)

    def fire(self, target: ScaleTarget) -> CronOutcome:
        """May run Lua."""
        if target.obstacle:
            return replace(self.refused(target.obstacle), obstacle=target.obstacle)
        name = self.cron["metadata"]["name"]
        # A stamp from the future, as in a copied manifest, must not silence the rules.
        earlier = {count: stamp for count, stamp in stamps_on(target.stored).items() if stamp.time <= self.now}
        counts, stamps, failures = dict(target.counts), dict(earlier), {}
        setters: dict[str, str] = {}
        for time, rule in self.due:
            stamp = Stamp(time, name)
            owed = {each: value for each, value in rule.counts.items() if each not in earlier or earlier[each] < stamp}
            if problem := _why_invalid(target, counts | owed):
                failures[rule.name] = problem
                continue
            counts |= owed
            stamps |= dict.fromkeys(owed, stamp)
            setters |= {each: rule.name for each in rule.counts if stamps[each] == stamp}
        applied = {
            rule.name: {each: value for each, value in rule.counts.items() if setters.get(each) == rule.name}
            for _time, rule in self.due
            if rule.name not in failures
        }
        patch = merged(target.patch_for(counts), stamps_patch(stamps)) if stamps != earlier else {}
        return CronOutcome(counts, patch, applied, failures)

    def refused(self, why: str) -> CronOutcome:
        return CronOutcome(failures={firing.rule.name: why for firing in self.due})

    def status(self, outcome: CronOutcome) -> Object:
        rules = rules_of(self.cron)
        histories = [self._history(rule, outcome) for rule in rules]
        problems = {
            "InvalidRule": "; ".join(self.errors),
            "FailedGetScale": outcome.obstacle,
            "FailedExecution": _last_failure(histories),
        }
        reason, problem = next(((reason, text) for reason, text in problems.items() if text), ("Scheduled", ""))
        return {
            **sparse({"executionHistories": histories}),
            "conditions": self._conditions(reason, problem),
            "flotilla": {"schedules": {rule.name: str(rule.schedule) for rule in rules}},
        }

    def postponed(self, why: str) -> Object:
        """The status while the target cannot be read or written. The firings stay due."""
        pending = replace(self, due=(), upcoming={**self.upcoming, **{rule.name: time for time, rule in self.due}})
        return pending.status(CronOutcome()) | {"conditions": self._conditions("FailedUpdateScale", why)}

    def _conditions(self, reason: str, problem: str) -> list[Object]:
        generation = self.cron["metadata"].get("generation")
        able = Condition(ConditionType.ABLE_TO_SCALE, not problem, reason, problem, generation)
        return stored_conditions([able], self.cron, self.now)

    def _history(self, rule: CronRule, outcome: CronOutcome) -> Object:
        successes, failures = (rule.history.get(each) or [] for each in ("successfulExecutions", "failedExecutions"))
        for time in (firing.time for firing in self.due if firing.rule.name == rule.name):
            times = {"scheduleTime": format_time(time), "executionTime": format_time(self.now)}
            if rule.name in outcome.failures:
                failures = [times | {"message": outcome.failures[rule.name]}, *failures]
            else:
                applied = {APPLIED_FIELDS[each]: value for each, value in outcome.applied[rule.name].items()}
                successes = [{**times, **applied}, *successes]
        return sparse(
            {
                "ruleName": rule.name,
                "nextExecutionTime": format_time(self.upcoming[rule.name]) if rule.name in self.upcoming else None,
                "successfulExecutions": successes[: rule.successes_kept],
                "failedExecutions": failures[: rule.failures_kept],
            }
        )


def _owed_since(cron: Object, rule: CronRule) -> float | None:
    """None for a rule that is new, resumed or rescheduled since an unknown time, and so starts now."""
    if not rule.history:
        metadata = cron["metadata"]
        return parse_time(metadata.get("creationTimestamp")) if metadata.get("generation") == 1 else None
    # Karmada's status does not say for which schedule it was written.
    known = dig(cron, "status", "flotilla", "schedules", rule.name, default=str(rule.schedule))
    return parse_time(rule.history.get("nextExecutionTime")) if known == str(rule.schedule) else None


def _is_recorded(rule: CronRule, time: float) -> bool:
    """A clock that is set back meets a firing twice."""
    executions = (*rule.history.get("successfulExecutions", ()), *rule.history.get("failedExecutions", ()))
    return any(parse_time(each["scheduleTime"]) == time for each in executions)


def _why_invalid(target: ScaleTarget, counts: Mapping[str, int]) -> str:
    if foreign := counts.keys() - target.counts.keys():
        return f"{target.key} has no {', '.join(sorted(foreign))}"
    if MIN_REPLICAS in counts and counts[MIN_REPLICAS] > counts[MAX_REPLICAS]:
        return f"minReplicas ({counts[MIN_REPLICAS]}) of {target.key} would exceed maxReplicas ({counts[MAX_REPLICAS]})"
    return ""


def _last_failure(histories: Sequence[Object]) -> str:
    """Of a rule that is not suspended, and has not succeeded since."""
    for history in histories:
        failed, succeeded = (
            next(iter(history.get(each, ())), {"scheduleTime": ""})
            for each in ("failedExecutions", "successfulExecutions")
        )
        if "nextExecutionTime" in history and failed["scheduleTime"] > succeeded["scheduleTime"]:
            return f"the rule {history['ruleName']} failed at {failed['scheduleTime']}: {failed['message']}"
    return ""
