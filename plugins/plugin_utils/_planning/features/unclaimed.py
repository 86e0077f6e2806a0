"""`unclaimed: Remove`: the copies of a template go when no policy selects it any more.

A missing policy is weak evidence, since it may be on its way back. So the removal waits, and like a template's
deletion it is held after a restore and when it would hit most of the hub.
"""

from dataclasses import dataclass, field, replace

from ..._api.conditions import Condition, ConditionType, find_condition
from ..._api.kinds.bindings import Binding
from ..._api.times import format_time, parse_time
from ..state.binding_index import BindingIndex
from ..state.snapshot import Workload

_HELD = "RemovalHeld"
_UNCLAIMED = "no policy selects the template"
_CONFIRM = "Give it a policy, or confirm with `reconcile` and `confirm_deletions: true`"


@dataclass(frozen=True, slots=True)
class UnclaimedResult:
    """The binding and condition of a template that no policy selects, and when to requeue it."""

    binding: Binding
    condition: Condition
    timers: dict[float, str] = field(default_factory=dict)
    in_doubt: bool = False


def is_expiring(binding: Binding) -> bool:
    return binding.claim is None and bool(binding.clusters) and binding.policy_spec.unclaimed.removes


def expire_unclaimed(
    binding: Binding, workload: Workload, binding_index: BindingIndex, now: float, *, confirmed: bool
) -> UnclaimedResult:
    """The binding is left with no clusters when its copies may go."""
    confirmed = confirmed or binding.deletion_confirmed
    if workload.restored or not workload.works:
        # After a confirmation the binding takes the Works for its own, and then the wait begins.
        held = _held(f"the binding was restored, perhaps without its policy. {_CONFIRM}")
        if not workload.works:
            held = _staying("the hub has no Work to remove them by")
        return UnclaimedResult(replace(binding, unclaimed_since=""), held, in_doubt=not confirmed)

    binding = replace(binding, unclaimed_since=binding.unclaimed_since or format_time(now))
    due = (parse_time(binding.unclaimed_since) or now) + binding.policy_spec.unclaimed.grace_seconds
    if now < due:
        condition = _unclaimed(f"so its copies are removed at {format_time(due)}")
        return UnclaimedResult(binding, condition, {due: "unclaimedGraceSeconds ends"})
    if obstacle := _obstacle(binding, workload) or (None if confirmed else _doubt(binding, binding_index)):
        return UnclaimedResult(binding, obstacle)
    emptied = replace(binding, clusters={}, evictions=(), reserved={}, reserved_at="", surplus={}, progress=None)
    return UnclaimedResult(replace(emptied, unclaimed_since=""), _unclaimed("so its copies are being removed"))


def _obstacle(binding: Binding, workload: Workload) -> Condition | None:
    if any(map(binding.policy_spec.suspends, workload.works)):
        return _staying("its last policy suspended dispatching")
    if any(task.suppressed for task in binding.evictions):
        return _staying("an eviction task has suppressDeletion set")
    return None


def _doubt(binding: Binding, binding_index: BindingIndex) -> Condition | None:
    """A hold stays until it is confirmed, even when its cause has passed."""
    stored = find_condition(binding.stored, ConditionType.CLAIMED)
    if stored and stored.get("reason") == _HELD:
        return Condition(ConditionType.CLAIMED, False, _HELD, stored.get("message") or _CONFIRM)
    if count := binding_index.unclaimed_check(binding.key.namespace).exceeded_in(binding.key.namespace):
        return _held(f"{count.missing} of {count.total} workloads lost their policies at once. {_CONFIRM}")
    return None


def _unclaimed(consequence: str) -> Condition:
    return Condition(ConditionType.CLAIMED, False, "Unclaimed", f"{_UNCLAIMED}, {consequence}")


def _staying(cause: str) -> Condition:
    return _unclaimed(f"but its copies stay: {cause}")


def _held(cause: str) -> Condition:
    return replace(_staying(cause), reason=_HELD)
