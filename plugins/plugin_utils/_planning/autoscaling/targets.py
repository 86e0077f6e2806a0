"""An autoscaler's target, whether a template or a FederatedHPA: its counts, and the patch that sets them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from ..._api import names
from ..._api.autoscaling.targets import MAX_REPLICAS, MIN_REPLICAS, REPLICAS
from ..._api.objects import Object, ObjectKey, is_terminating, labels_of
from ..._api.patches import merge_diff
from ..._api.resources import FEDERATED_HPA
from ..._interpreters.interpreter import Interpreter
from ..state.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class ScaleTarget:
    key: ObjectKey
    stored: Object = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    obstacle: str = ""
    """Why it cannot be scaled."""
    interpreter: Interpreter | None = None
    """A template's."""

    @classmethod
    def of(cls, key: ObjectKey, stored: Object | None, snapshot: Snapshot, autoscaled_on: frozenset[str]) -> Self:
        """May run Lua. `autoscaled_on` are the members that have a HorizontalPodAutoscaler for it."""
        if stored is None or is_terminating(stored):
            return cls(key, obstacle=f"{key} is not on the hub")
        if key.group_kind == FEDERATED_HPA.group_kind:
            spec = stored["spec"]
            return cls(key, stored, {MIN_REPLICAS: spec.get(MIN_REPLICAS, 1), MAX_REPLICAS: spec[MAX_REPLICAS]})
        interpreter = snapshot.interpreters.of(stored["apiVersion"], key.kind)
        replicas = interpreter.replicas(stored)
        if replicas is None:
            return cls(key, stored, obstacle=f"{key} has no replicas")
        return cls(key, stored, {REPLICAS: replicas.count}, _why_members_decide(stored, autoscaled_on), interpreter)

    def patch_for(self, counts: Mapping[str, int]) -> Object:
        """May run Lua."""
        changed = {name: count for name, count in counts.items() if count != self.counts[name]}
        if not changed or self.interpreter is None:
            return {"spec": changed} if changed else {}
        return merge_diff(self.stored, self.interpreter.revise(self.stored, changed[REPLICAS]))


def _why_members_decide(template: Object, autoscaled_on: frozenset[str]) -> str:
    if labels_of(template).get(names.RETAIN_REPLICAS_LABEL) == "true":
        cause = f"it has the label {names.RETAIN_REPLICAS_LABEL}"
    elif autoscaled_on:
        cause = "a HorizontalPodAutoscaler scales it there"
    else:
        return ""
    return f"the members keep their own counts of {ObjectKey.of(template)}, because {cause}"


def described(before: Mapping[str, int], after: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {before[name]} -> {count}" for name, count in after.items() if count != before[name])
