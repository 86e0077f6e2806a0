"""What an interpreter says of a copy's health: a state, and the reason in words."""

from dataclasses import dataclass

from .._api.kinds.works import HealthState
from .._api.objects import Object

MAX_REASON_LENGTH = 300


@dataclass(frozen=True, slots=True)
class Verdict:
    """A health state with its reason, which is one line of bounded length."""

    state: HealthState
    reason: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "reason", one_line(self.reason))

    @property
    def is_healthy(self) -> bool:
        return self.state is HealthState.HEALTHY


def one_line(text: str) -> str:
    line = " ".join(text.split())
    return line[: MAX_REASON_LENGTH - 3] + "..." if line[MAX_REASON_LENGTH:] else line


def healthy(reason: str = "") -> Verdict:
    """A reason is for a state that is meant to last, and that might be taken for a fault."""
    return Verdict(HealthState.HEALTHY, reason)


def progressing(reason: str) -> Verdict:
    return Verdict(HealthState.PROGRESSING, reason)


def failed(reason: str) -> Verdict:
    """It ends waits and rollouts, so it is not for what may heal by itself."""
    return Verdict(HealthState.FAILED, reason)


NOT_OBSERVED = progressing("its controller has not seen the latest change")


def cause_in(part: Object, otherwise: str = "") -> str:
    """The `reason` and `message` of a condition, a container's state or a Pod's status."""
    return ": ".join(str(part[field]) for field in ("reason", "message") if part.get(field)) or otherwise


def described(condition: Object) -> str:
    """Such as `Ready=False (NoQuota: the project is full)`."""
    claim, cause = f"{condition['type']}={condition.get('status')}", cause_in(condition)
    return f"{claim} ({cause})" if cause else claim
