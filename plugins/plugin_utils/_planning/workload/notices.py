"""Turns what is amiss on a hub into one task's warnings: those that concern it, each naming its objects."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from ..._api.conditions import ConditionType
from ..._api.field_errors import listing
from ..._api.objects import ObjectKey
from ..._api.resources import NAMESPACE, OWN_KINDS
from ..features.grants import withheld
from ..placement.filter import why_not_granted
from ..state.snapshot import Snapshot
from .plan import Plan


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning that lasts until its cause is corrected, and so must not be repeated in every task."""

    subject: ObjectKey
    text: str
    """It follows the subject's name."""
    policies: frozenset[ObjectKey] = frozenset()
    """A task that holds one of these is concerned too."""


def concerning(notices: Iterable[Notice], about: Collection[ObjectKey]) -> list[Notice]:
    """For a task with these objects."""
    concerned = {*about, *(ObjectKey(*NAMESPACE.group_kind, "", key.namespace) for key in about)}
    return [notice for notice in notices if notice.subject in concerned or not concerned.isdisjoint(notice.policies)]


def warnings_of(notices: Iterable[Notice]) -> list[str]:
    """Objects with the same notice share a line."""
    subjects: dict[str, set[ObjectKey]] = {}
    for notice in notices:
        subjects.setdefault(notice.text, set()).add(notice.subject)
    return sorted(f"{listing(sorted(keys))}: {text}" for text, keys in subjects.items())


def workload_notices(plans: Iterable[Plan], snapshot: Snapshot) -> Iterator[Notice]:
    for plan in plans:
        ignored, claim = plan.summary.condition(ConditionType.FIELDS_IGNORED), plan.binding.claim
        if ignored and (template := plan.workload.template):
            policies = filter(None, (claim, *(policy.ref for policy in snapshot.overrides.matching(template))))
            text = f"{ignored.message} (placed by {claim})" if claim else ignored.message
            yield Notice(plan.workload.key, text, frozenset(ref.key for ref in policies))
        if granted := plan.summary.condition(ConditionType.GRANTED):
            yield Notice(plan.workload.key, granted.message, snapshot.grants.keys)
        is_pruned = plan.bound.membership is not None and plan.bound.membership.is_retired
        if claim and not is_pruned and (members := withheld(plan.binding, snapshot)):
            cause = why_not_granted(plan.workload.key.namespace, ", ".join(sorted(members)))
            yield Notice(plan.workload.key, f"{cause}, so nothing is sent there", snapshot.grants.keys | {claim.key})


def idle_override_notices(plans: Iterable[Plan], snapshot: Snapshot, about: Collection[ObjectKey]) -> Iterator[Notice]:
    """Only for a task that has templates too: an override is often stored before what it is for."""
    if all(key.group_kind in OWN_KINDS for key in about):
        return
    templates = [plan.workload.template for plan in plans if plan.workload.template]
    for policy in (policy for policy in snapshot.overrides.policies if policy.ref.key in about):
        may_select_namespaces = any(selector.group_kind == NAMESPACE.group_kind for selector in policy.selectors)
        if policy.selectors and not (may_select_namespaces or any(map(policy.match, templates))):
            yield Notice(policy.ref.key, "it selects no workload. Check its namespace and resourceSelectors.")
