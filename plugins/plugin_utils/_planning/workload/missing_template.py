"""Decides whether a binding's missing template is deleted. The engine and check mode share this one decision."""

from dataclasses import dataclass
from enum import Enum, auto

from ..._api.conditions import Condition, ConditionType, find_condition
from ..._api.kinds.bindings import Binding
from ..removal.mass_deletion import MassDeletionCheck
from ..state.rejections import own_rejection
from ..state.snapshot import Workload
from .bind import BindResult, hold, set_aside, unbind

_CONFIRM = "Restore it, or confirm with `workload` and `state: absent`, or `reconcile` and `confirm_deletions: true`"


@dataclass(frozen=True, slots=True)
class AbsenceEvidence:
    """What is known of a missing template. None is what has not been looked up, since that takes time."""

    confirmed: bool = False
    """Whether the task means the template to be gone."""
    unserved: bool = False
    unreadable: str = ""
    """Why the template may be there all the same."""
    mass_deletion: MassDeletionCheck | None = None
    kind_terminating: bool | None = None
    """A CRD that is being deleted takes its instances first."""
    verified: bool = False
    """Whether the hub itself, and no cache, says that it is absent."""


class Needs(Enum):
    """The evidence that the caller must still gather before there is a decision."""

    MASS_DELETION_CHECK = auto()
    KIND_STATE = auto()
    VERIFICATION = auto()


def decide(workload: Workload, binding: Binding, evidence: AbsenceEvidence) -> BindResult | Needs:
    if rejection := own_rejection(binding):
        return set_aside(binding, rejection)
    if binding.template_deleted:
        return unbind(binding)
    confirmed = evidence.confirmed or binding.deletion_confirmed
    if evidence.unserved:
        return unbind(binding) if confirmed else _kind_withdrawn(binding)
    if evidence.unreadable:
        unknown = Condition(ConditionType.TEMPLATE_KNOWN, False, "TemplateUnreadable", evidence.unreadable)
        return _standing_hold(binding) or hold(binding, unknown)
    if not confirmed and (doubt := _doubt(workload, binding, evidence)):
        return doubt
    return unbind(binding) if evidence.verified else Needs.VERIFICATION


def _doubt(workload: Workload, binding: Binding, evidence: AbsenceEvidence) -> BindResult | Needs | None:
    if held := _standing_hold(binding):
        return held
    if workload.restored:
        return _held(binding, "BindingRestored", "the binding was restored without its template")
    if evidence.mass_deletion is None:
        return Needs.MASS_DELETION_CHECK
    if count := evidence.mass_deletion.exceeded_in(workload.key.namespace):
        return _held(
            binding,
            "MassDeletion",
            f"it went missing with {count.missing} of {count.total} templates",
        )
    if evidence.kind_terminating is None:
        return Needs.KIND_STATE
    return _kind_withdrawn(binding) if evidence.kind_terminating else None


def _kind_withdrawn(binding: Binding) -> BindResult:
    return _held(binding, "KindWithdrawn", "the template is gone because the hub no longer serves its kind")


def _standing_hold(binding: Binding) -> BindResult | None:
    """A hold stays until the template is back or the deletion is confirmed, even when its cause has passed."""
    held = find_condition(binding.stored, ConditionType.DELETION_HELD)
    if held is None:
        return None
    return hold(
        binding,
        Condition(ConditionType.DELETION_HELD, True, held.get("reason") or "Held", held.get("message") or _CONFIRM),
    )


def _held(binding: Binding, reason: str, cause: str) -> BindResult:
    return hold(
        binding, Condition(ConditionType.DELETION_HELD, True, reason, f"{cause}, so its copies stay. {_CONFIRM}")
    )
