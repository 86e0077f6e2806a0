"""The rules of a CronFederatedHPA, each with its history."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..errors import InvalidInput
from ..field_errors import FieldError
from ..objects import Object, dig
from .schedules import CronSchedule, zone_named
from .targets import MAX_REPLICAS, MIN_REPLICAS, REPLICAS

_TARGET_FIELDS = {REPLICAS: "targetReplicas", MIN_REPLICAS: "targetMinReplicas", MAX_REPLICAS: "targetMaxReplicas"}
APPLIED_FIELDS = {count: field.replace("target", "applied") for count, field in _TARGET_FIELDS.items()}


@dataclass(frozen=True, slots=True)
class CronRule:
    name: str
    schedule: CronSchedule
    counts: Mapping[str, int]
    """What a firing sets."""
    suspended: bool
    successes_kept: int
    failures_kept: int
    history: Object
    """Its entry in `status.executionHistories`."""


def rules_of(cron: Object) -> list[CronRule]:
    histories = {entry["ruleName"]: entry for entry in dig(cron, "status", "executionHistories", default=())}
    return [
        CronRule(
            name=rule["name"],
            schedule=CronSchedule(rule["schedule"], rule.get("timeZone") or ""),
            counts={count: rule[field] for count, field in _TARGET_FIELDS.items() if rule.get(field) is not None},
            suspended=bool(rule.get("suspend")),
            successes_kept=rule.get("successfulHistoryLimit", 3),
            failures_kept=rule.get("failedHistoryLimit", 3),
            history=histories.get(rule["name"], {}),
        )
        for rule in cron["spec"]["rules"]
    ]


def schedule_errors(cron: Object) -> Iterator[FieldError]:
    """What a server cannot check."""
    for index, rule in enumerate(cron["spec"]["rules"]):
        try:
            CronSchedule(rule["schedule"]).next_after(0)
        except InvalidInput as error:
            yield FieldError(("spec", "rules", index, "schedule"), str(error))
        try:
            zone_named(rule.get("timeZone") or "")
        except InvalidInput as error:
            yield FieldError(("spec", "rules", index, "timeZone"), str(error))
