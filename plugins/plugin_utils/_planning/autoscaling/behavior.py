"""A FederatedHPA's `behavior`: the stabilization windows and the limits on its rate, with the history they need."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, Self

from ..._api.autoscaling.federated_hpa import HpaSpec, ScalingPolicy, ScalingRules
from ..._api.objects import Object, dig
from ..._api.patches import sparse
from ..._api.times import format_time, parse_time


class Recommendation(NamedTuple):
    """It holds until another is made. So a steady load costs no write, and a gap between runs shortens no window."""

    replicas: int
    until: float = math.inf


class ScaleEvent(NamedTuple):
    change: int
    time: float


@dataclass(frozen=True, slots=True)
class ScalingHistory:
    """As kept in `status.flotilla`, oldest first."""

    recommendations: tuple[Recommendation, ...] = ()
    events: tuple[ScaleEvent, ...] = ()

    @classmethod
    def of(cls, hpa: Object) -> Self:
        stored = dig(hpa, "status", "flotilla", default={})
        return cls(
            tuple(
                Recommendation(each["replicas"], parse_time(each.get("until")) or math.inf)
                for each in stored.get("recommendations", ())
            ),
            tuple(ScaleEvent(each["change"], parse_time(each["time"]) or 0) for each in stored.get("scaleEvents", ())),
        )

    def to_json(self) -> Object:
        recommendations = [
            {"replicas": replicas} | ({} if until == math.inf else {"until": format_time(until)})
            for replicas, until in self.recommendations
        ]
        events = [{"change": change, "time": format_time(time)} for change, time in self.events]
        return sparse({"recommendations": recommendations, "scaleEvents": events})

    def recommending(self, replicas: int, current: int, spec: HpaSpec, now: float) -> Self:
        """The first follows one for the `current` count, so that a new autoscaler too waits out its window."""
        *earlier, last = self.recommendations or (Recommendation(current),)
        if last.replicas == replicas:
            return replace(self, recommendations=(*earlier, last))
        cutoff = now - max(spec.up.window, spec.down.window)
        kept = (each for each in (*earlier, last._replace(until=now)) if each.until > cutoff)
        return replace(self, recommendations=(*kept, Recommendation(replicas)))

    def scaled(self, change: int, spec: HpaSpec, now: float) -> Self:
        cutoff = now - max(policy.period for policy in (*spec.up.policies, *spec.down.policies))
        return replace(self, events=(*(each for each in self.events if each.time > cutoff), ScaleEvent(change, now)))

    def stabilized(self, current: int, spec: HpaSpec, now: float) -> int:
        """Goes only as far as every recommendation in that direction's window agrees."""

        def within(rules: ScalingRules) -> list[int]:
            return [each.replicas for each in self.recommendations if each.until > now - rules.window]

        return min(max(current, min(within(spec.up))), max(within(spec.down)))

    def rate_limited(self, wanted: int, current: int, spec: HpaSpec, now: float) -> int:
        rules, sign = (spec.up, 1) if wanted > current else (spec.down, -1)
        if rules.select == "Disabled":
            return current

        def allowed_step(policy: ScalingPolicy) -> int:
            start = current - sum(each.change for each in self.events if each.time > now - policy.period)
            step = math.ceil(Fraction(start * policy.value, 100)) if policy.is_percent else policy.value
            return max(step - sign * (current - start), 0)

        allowed = (min if rules.select == "Min" else max)(map(allowed_step, rules.policies))
        return current + sign * min(allowed, abs(wanted - current))
