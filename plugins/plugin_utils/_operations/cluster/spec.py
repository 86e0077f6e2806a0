"""Updates the part of a Cluster that users describe: labels, topology, taints, and whether it takes workloads. Pure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ..._api import names
from ..._api.errors import InvalidInput
from ..._api.kinds.clusters import Taint
from ..._api.objects import Object, clone
from ..._api.times import format_time

_CORDON = Taint(names.CORDON_TAINT, "NoSchedule")
_DRAIN = Taint(names.DRAIN_TAINT, "NoExecute")
_STATE_TAINTS = {"joined": (), "present": (), "cordoned": (_CORDON,), "drained": (_CORDON, _DRAIN)}
_STATE_KEYS = (names.CORDON_TAINT, names.DRAIN_TAINT)
_HEALTH_KEYS = (names.NOT_READY_TAINT, names.UNREACHABLE_TAINT)


@dataclass(frozen=True, slots=True)
class ClusterSpecUpdate:
    """A task's changes to a Cluster. A field that is None is left as it is."""

    state: str = "present"
    """`joined` leaves a cordon or a drain as it is."""
    labels: Mapping[str, str] | None = None
    provider: str | None = None
    region: str | None = None
    zones: Sequence[str] | None = None
    taints: Sequence[Taint] | None = None
    max_capacity: str | None = None

    def __post_init__(self) -> None:
        for taint in self.taints or ():
            if taint.key in _STATE_KEYS + _HEALTH_KEYS:
                raise InvalidInput(
                    f"The taint {taint.key} cannot be set by hand: it follows from the member's health or its state. "
                    "Use state: cordoned or state: drained, or another key."
                )

    def applied_to(self, cluster: Object, policy_taints: Collection[tuple[str, str]], now: float) -> Object:
        """`cluster` as described. `policy_taints` are the keys and effects that ClusterTaintPolicies manage."""
        wanted = clone(cluster)
        spec = wanted.setdefault("spec", {})
        if self.labels is not None:
            _set_or_remove(wanted["metadata"], "labels", dict(self.labels))
        if self.max_capacity is not None:
            annotations = wanted["metadata"].get("annotations", {})
            _set_or_remove(annotations, names.MAX_CAPACITY_ANNOTATION, self.max_capacity)
            _set_or_remove(wanted["metadata"], "annotations", annotations)
        if self.provider is not None:
            _set_or_remove(spec, "provider", self.provider)
        if self.region is not None:
            _set_or_remove(spec, "region", self.region)
        if self.zones is not None:
            spec.pop("zone", None)
            _set_or_remove(spec, "zones", list(self.zones))
        _set_or_remove(spec, "taints", self._taints(spec.get("taints") or [], policy_taints, now))
        return wanted

    def _taints(self, stored: list[Object], policy_taints: Collection[tuple[str, str]], now: float) -> list[Object]:
        """Taints that stay keep their place and their time, from which tolerations are counted."""
        asked = [*(self.taints or ()), *_STATE_TAINTS[self.state]]
        asked_slots = {(taint.key, taint.effect) for taint in asked}

        def stays(taint: Taint) -> bool:
            slot = (taint.key, taint.effect)
            if taint.key in _STATE_KEYS and self.state == "joined":
                return True
            if slot in asked_slots or taint.key in _STATE_KEYS:
                return taint in asked
            return self.taints is None or taint.key in _HEALTH_KEYS or slot in policy_taints

        kept = [entry for entry in stored if stays(_without_time(entry))]
        present = set(map(_without_time, kept))
        return kept + [_stored(taint, now) for taint in dict.fromkeys(asked) if taint not in present]


def _without_time(entry: Object) -> Taint:
    return replace(Taint.parse(entry), added=None)


def _stored(taint: Taint, now: float) -> Object:
    value = {"value": taint.value} if taint.value else {}
    return {"key": taint.key, **value, "effect": taint.effect, "timeAdded": format_time(now)}


def _set_or_remove(holder: Object, key: str, value: object) -> None:
    if value:
        holder[key] = value
    else:
        holder.pop(key, None)
