"""Health by one of Argo CD's `health.lua` scripts, which read the global `obj` and return a status and a message."""

from dataclasses import dataclass
from typing import Self

from ..._api.kinds.customizations import Customization
from ..._api.kinds.works import HealthState
from ..._api.objects import Object
from ..interpreter import InterpreterError
from ..verdict import Verdict
from . import shapes
from .pool import LuaPool
from .protocol import ScriptRequest

_SUSPENDED = "Suspended"
_STATES = {
    "Healthy": HealthState.HEALTHY,
    _SUSPENDED: HealthState.HEALTHY,
    "Progressing": HealthState.PROGRESSING,
    "Missing": HealthState.PROGRESSING,
    "Degraded": HealthState.FAILED,
    "Unknown": HealthState.UNKNOWN,
}
_ANSWER = shapes.record("status", status=shapes.one_of(*_STATES), message=shapes.text)
_WITHHELD = "the script's message is withheld because the object is a Secret"


@dataclass(frozen=True, slots=True)
class ArgoAnswer:
    """A script's result, in Argo CD's words."""

    status: str
    message: str

    @property
    def is_suspended(self) -> bool:
        return self.status == _SUSPENDED

    @property
    def verdict(self) -> Verdict:
        if self.status == "Healthy":
            return Verdict(HealthState.HEALTHY)  # Its message would cost writes, and say nothing to act on.
        is_implied = self.status == "Progressing" and self.message
        reason = self.message if is_implied else ": ".join(filter(None, (self.status, self.message)))
        return Verdict(_STATES[self.status], reason)


@dataclass(frozen=True, slots=True)
class ArgoScript:
    """One `health.lua`."""

    owner: str
    """What holds it, for messages."""
    source: str
    pool: LuaPool

    @classmethod
    def of(cls, customization: Customization, pool: LuaPool) -> Self:
        owner = f"ResourceInterpreterCustomization {customization.name}, health.lua"
        return cls(owner, customization.argo_cd_health, pool)

    def check(self) -> None:
        """Fails unless the script compiles."""
        self._run(None)

    def answer(self, obj: Object) -> ArgoAnswer | None:
        """None if it returns nothing, which in Argo CD means that the object has no health of its own."""
        [result] = self._run(obj)
        if result in (None, []):
            return None
        try:
            found = _ANSWER(result, "result")
        except shapes.WrongShape as error:
            raise InterpreterError(f"{self.owner}: {error}") from None
        return ArgoAnswer(found["status"], _WITHHELD if obj["kind"] == "Secret" else found.get("message", ""))

    def _run(self, obj: Object | None) -> list[object]:
        reply = self.pool.run(self.owner, ScriptRequest(self.source, None, None if obj is None else [obj]))
        if reply.failure is None:
            return reply.values
        is_secret = reply.may_quote_input and obj is not None and obj["kind"] == "Secret"
        place = f"{self.owner}, line {reply.line}" if reply.line else self.owner
        raise InterpreterError(f"{place}: {_WITHHELD if is_secret else reply.failure}")
