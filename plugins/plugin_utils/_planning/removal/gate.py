"""The removal gate: the one decision on whether a copy may be deleted, or its share lowered.

The hub asks before it orders a removal, and whoever carries one out asks again with what the member shows then.
Callers gather evidence, and decide nothing themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

from ..._api.field_errors import listing
from ..._api.kind_order import CONTAINER_KINDS
from ..._api.kinds.hubs import is_reserved_namespace
from ..._api.kinds.works import Withdrawal, Work
from ..._api.objects import GroupKind, ObjectKey
from ..._api.resources import NAMESPACE

# These hold data or other objects, so only an explicit deletion removes them.
PROTECTED_KINDS = CONTAINER_KINDS | {GroupKind("", "PersistentVolume"), GroupKind("", "PersistentVolumeClaim")}

_MAX_NAMED = 3


class RemovalCause(Enum):
    """Why a copy is no longer wanted on a member."""

    DELETED = auto()
    """Somebody deleted its template, or its manifest from a standalone Work."""
    UNNEEDED = auto()
    """No policy and no dependent wants it on this member."""
    PRUNED = auto()
    """Its application's release lacks it, and is healthy on this member."""
    MEMBER_REMOVED = auto()
    """The member leaves the fleet, and its copies were asked to go."""
    MOVED = auto()
    """The workload is still wanted, on other members."""
    REPLACED = auto()
    """The copy cannot be changed into what is wanted now, and is made again at once."""


@dataclass(frozen=True, slots=True)
class Successor:
    """A member on which the workload is wanted now."""

    cluster: str
    share: int = 0
    reachable: bool = True
    seen: bool = True
    """In this run, and since the workload moved."""
    obstacle: str = ""
    """Why it cannot be sent its share."""
    shortfall: str = ""
    """Why it does not hold its share."""
    healthy: bool = True


@dataclass(frozen=True, slots=True)
class Contents:
    """The objects on one member that would be deleted with a Namespace or a CRD, or with a copy that owns claims."""

    managed: Sequence[ObjectKey] = ()
    """Copies that the hub still holds there."""
    unmanaged: Sequence[ObjectKey] = ()
    """Preserved copies, and objects that the hub never made."""


@dataclass(frozen=True, slots=True)
class RemovalRequest:
    """A copy that is to be removed or scaled down, with the evidence for it."""

    key: ObjectKey
    cause: RemovalCause
    successors: Sequence[Successor] = ()
    replicas: int = 0
    """How many the successors must hold together."""
    preserve: bool = False
    directly: bool = False
    """The old copy must be gone before a new one starts."""
    needs_health: bool = False
    grace_over: bool = False
    """One healthy successor is enough by now."""
    unhealthy: bool = False
    """The copy itself was just seen to be, so after the grace period it is no loss."""
    hold: str = ""
    """What a person or a policy has put in the way, worded to follow "it stays until"."""
    contents: Contents = Contents()
    orphans_dependents: bool = False
    """Its pods and claims stay, for its replacement to adopt."""
    confirmed: bool = False
    """Somebody has allowed the deletion of protected kinds."""

    @classmethod
    def ordered(cls, key: ObjectKey, order: Withdrawal, successors: Sequence[Successor] = ()) -> Self:
        """For whoever carries out an order that has passed the gate once."""
        return cls(
            key=key,
            cause=RemovalCause.MOVED if successors else RemovalCause.DELETED,
            successors=successors,
            replicas=sum(each.share for each in successors),
            preserve=order is Withdrawal.KEEP,
            directly=order is Withdrawal.PURGE,
        )

    def after_eviction(self, *, unhealthy: bool) -> Self:
        """Once the eviction has ended, the copy goes as long as it is not the last healthy one."""
        return replace(self, needs_health=True, grace_over=True, unhealthy=unhealthy)


@dataclass(frozen=True, slots=True)
class RemovalDecision:
    """How a copy is removed, or what the removal waits for."""

    order: Withdrawal
    """What becomes of the copy, once nothing is awaited."""
    waits_for: str = ""
    """Worded to follow "it stays until"."""
    successors: tuple[str, ...] = ()
    """The members that the decision rests on."""
    evicted: bool = False
    """Whether it also rests on their health."""
    note: str = ""
    """Why a copy is kept although its deletion was asked for."""

    def recorded_in(self, work: Work) -> Work:
        return replace(work, withdrawal=self.order, successors=self.successors, evicted=self.evicted)

    @property
    def allowed(self) -> bool:
        return not self.waits_for


def decide_removal(request: RemovalRequest) -> RemovalDecision:
    order = _order(request)
    if request.hold:
        return RemovalDecision(order, request.hold)
    decision = _for_successors(request, order) if request.cause is RemovalCause.MOVED else RemovalDecision(order)
    contents = request.contents
    if order is Withdrawal.KEEP or not decision.allowed:
        return decision
    if contents.unmanaged:
        unmanaged = listing(sorted(contents.unmanaged))
        return RemovalDecision(Withdrawal.KEEP, note=f"deleting it would also delete {unmanaged}")
    if contents.managed:
        return RemovalDecision(order, f"it no longer holds {listing(sorted(contents.managed))}")
    return decision


def _order(request: RemovalRequest) -> Withdrawal:
    if request.key.group_kind == NAMESPACE.group_kind and is_reserved_namespace(request.key.name):
        return Withdrawal.KEEP
    is_explicit = request.cause is RemovalCause.DELETED or request.confirmed
    if request.key.group_kind in PROTECTED_KINDS and not is_explicit:
        return Withdrawal.KEEP
    if request.directly:
        return Withdrawal.PURGE
    return Withdrawal.KEEP if request.preserve else Withdrawal.DELETE


def _for_successors(request: RemovalRequest, order: Withdrawal) -> RemovalDecision:
    """A member that is down holds nothing up, as long as the others run the whole workload without it."""
    if not request.successors:
        return RemovalDecision(order, "the workload has another member to go to")
    problems = {each.cluster: problem for each in request.successors if (problem := _problem(each, request))}
    fit = [each for each in request.successors if each.cluster not in problems]
    on_the_way = any(each.reachable for each in request.successors if each.cluster in problems)
    if not _suffice(fit, request) or (on_the_way and not (request.directly or request.grace_over)):
        return RemovalDecision(order, f"its successors have taken over ({_described(problems)})")
    if not _are_healthy_enough(fit, request):
        return RemovalDecision(order, f"it is healthy on {', '.join(_unhealthy(request))}")
    seen = [each for each in fit if each.seen]
    if not (_suffice(seen, request) and _are_healthy_enough(seen, request)):
        unseen = ", ".join(each.cluster for each in request.successors if each not in seen)
        return RemovalDecision(order, f"a reconciler has seen it on {unseen}")
    return RemovalDecision(order, successors=tuple(each.cluster for each in fit), evicted=request.needs_health)


def _problem(successor: Successor, request: RemovalRequest) -> str:
    if not successor.reachable:
        return "the member is not ready"
    return successor.obstacle if request.directly else successor.shortfall


def _suffice(successors: Sequence[Successor], request: RemovalRequest) -> bool:
    return bool(successors) and sum(each.share for each in successors) >= request.replicas


def _are_healthy_enough(successors: Sequence[Successor], request: RemovalRequest) -> bool:
    if not request.needs_health:
        return True
    healthy = sum(each.healthy for each in successors)
    return healthy == len(request.successors) or (request.grace_over and (healthy > 0 or request.unhealthy))


def _unhealthy(request: RemovalRequest) -> list[str]:
    return [each.cluster for each in request.successors if not each.healthy or _problem(each, request)]


def _described(problems: dict[str, str]) -> str:
    return "; ".join(f"{cluster}: {problems[cluster]}" for cluster in sorted(problems)[:_MAX_NAMED])
