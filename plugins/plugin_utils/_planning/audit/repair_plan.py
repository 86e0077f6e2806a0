"""Plans everything that a repair would delete or orphan on members, before it starts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._api.kinds.works import Withdrawal, Work
from ..._api.objects import Object, ObjectKey, is_terminating
from ..removal.gate import PROTECTED_KINDS
from ..simulation.converge import SimulatedResult
from .evaluate import AuditResult, dropped_by, order_of
from .residuals import UntrackedObject


@dataclass(frozen=True, slots=True)
class RepairOptions:
    """What the user allows beyond a plain repair."""

    orphans: bool = False
    protected: bool = False


@dataclass(frozen=True, slots=True)
class PlannedRemoval:
    """One object that a repair would delete or orphan on a member."""

    cluster: str
    key: ObjectKey
    order: Withdrawal
    live: Object | None
    """None where the member no longer holds it, and only the record is left to clear."""
    untracked: UntrackedObject | None = None
    orphan: Work | None = None
    """With neither of these it is owed, and the engine carries it out."""

    @property
    def place(self) -> tuple[str, ObjectKey]:
        return self.cluster, self.key

    @property
    def deletes(self) -> bool:
        return self.order is not Withdrawal.KEEP and self.live is not None and not is_terminating(self.live)

    def is_allowed(self, options: RepairOptions) -> bool:
        if self.orphan and not options.orphans:
            return False
        return options.protected or not (self.deletes and self.key.group_kind in PROTECTED_KINDS)


def removals(found: AuditResult, outcomes: Mapping[ObjectKey, SimulatedResult]) -> Sequence[PlannedRemoval]:
    """`outcomes` say where the plans lead, since a move ends in a deletion that its first plan does not show."""
    members = found.evidence.members
    return [
        PlannedRemoval(cluster, key, order, members[cluster].objects.get(key), untracked, orphan)
        for cluster, key, order, untracked, orphan in _orders(found, outcomes)
        # What cannot be seen cannot be counted, and so is left alone.
        if cluster in members and members[cluster].shows(key.group_kind)
    ]


def _orders(
    found: AuditResult, outcomes: Mapping[ObjectKey, SimulatedResult]
) -> Iterator[tuple[str, ObjectKey, Withdrawal, UntrackedObject | None, Work | None]]:
    plans = found.evidence.plans
    for key, outcome in outcomes.items():
        yield from ((cluster, key, order, None, None) for cluster, order in outcome.withdrawals.items())
    for work in found.evidence.works:
        if work.key not in plans:
            yield from ((work.cluster, key, order_of(work), None, None) for key in sorted(dropped_by(work)))
    for work in found.orphans:
        if work.key:
            yield work.cluster, work.key, order_of(work), None, work
    for untracked in found.residuals:
        preserved = untracked.key in plans and plans[untracked.key].binding.policy_spec.preserve
        yield untracked.cluster, untracked.key, Withdrawal.KEEP if preserved else Withdrawal.DELETE, untracked, None
