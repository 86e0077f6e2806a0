"""Which of an object's counts belong to its autoscalers, so that a task which stores it again leaves them alone."""

from collections.abc import Iterable

from ..._api.autoscaling.cron_hpa import APPLIED_FIELDS, rules_of
from ..._api.autoscaling.targets import REPLICAS, stamps_on, target_of
from ..._api.objects import Object, ObjectKey, dig
from ..._api.resources import FEDERATED_HPA


def autoscaled_counts(wanted: Object, live: Object, autoscalers: Iterable[Object]) -> set[str]:
    """A FederatedHPA has the replicas at once, and a cron rule a count from its first firing."""
    key, counts = ObjectKey.of(live), set[str]()
    for autoscaler in (each for each in autoscalers if target_of(each) == key):
        if autoscaler["kind"] != FEDERATED_HPA.kind:
            counts |= _fired(autoscaler, live)
        elif 0 not in (dig(wanted, "spec", REPLICAS), dig(live, "spec", REPLICAS)):  # 0 turns it off.
            counts.add(REPLICAS)
    return counts


def _fired(cron: Object, live: Object) -> set[str]:
    """Karmada leaves no stamp, and a firing may have none in the history yet."""
    rules = rules_of(cron)
    executions = [each for rule in rules for each in rule.history.get("successfulExecutions") or ()]
    recorded = {count for count, field in APPLIED_FIELDS.items() if any(field in each for each in executions)}
    return {count for rule in rules for count in rule.counts} & {*recorded, *stamps_on(live)}
