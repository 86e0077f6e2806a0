"""How a revision stands on one member: all that a rollout asks of a workload's copy, or of an application's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from ...._api.kinds.causes import Cause
from ...._api.kinds.works import HealthState, Work
from ...._api.times import parse_time
from ...state.member_status import MemberStatus, why_not_healthy


@dataclass(frozen=True, slots=True)
class Standing:
    """Of one copy, or of several taken together."""

    problem: str = ""
    """Why it is not healthy."""
    reachable: bool = True
    failing: bool = False
    """It runs there, and is unhealthy."""
    has_failed: bool = False
    is_waiting: bool = False
    """Its application holds it back."""
    health_since: float = 0
    trying_since: float = 0
    """From when a deadline may count."""
    cluster: str = ""
    """The member whose status it rests on."""
    causes: tuple[Cause, ...] = ()
    """Those that `problem` names."""

    @classmethod
    def of(cls, copy: MemberStatus, work: Work | None, now: float) -> Self:
        since = (parse_time(copy.report.health_since) if copy.report else None) or 0
        is_on_its_way = copy.reachable and work is not None and work.outcome is None
        return cls(
            problem="" if copy.healthy else why_not_healthy(copy),
            causes=copy.causes,
            reachable=copy.reachable,
            failing=copy.failing,
            has_failed=copy.has_failed,
            health_since=since,
            trying_since=now if is_on_its_way else since if copy.failing else 0,
            cluster=copy.cluster,
        )

    @classmethod
    def of_all(cls, standings: Sequence[Self], *, reachable: bool = True) -> Self:
        """It has the problem that most needs attention."""
        if not reachable:
            return cls("the member is not ready", reachable=False)
        worst = max(standings, key=cls._urgency, default=cls())
        return replace(
            worst,
            is_waiting=any(each.is_waiting for each in standings),
            health_since=max((each.health_since for each in standings), default=0),
            trying_since=max((each.trying_since for each in standings), default=0),
        )

    def _urgency(self) -> tuple[bool, ...]:
        is_own_problem = bool(self.problem) and not self.is_waiting
        return self.has_failed, bool(self.causes) and is_own_problem, self.failing, is_own_problem, bool(self.problem)

    @property
    def healthy(self) -> bool:
        return not self.problem

    @property
    def state(self) -> HealthState:
        if self.healthy or self.has_failed:
            return HealthState.HEALTHY if self.healthy else HealthState.FAILED
        return HealthState.PROGRESSING if self.reachable else HealthState.UNKNOWN
