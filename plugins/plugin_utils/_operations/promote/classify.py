"""Sorts an object on a member, and its dependencies, into those to adopt, those that are ours, and those to leave."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..._api.kinds.hubs import HubIdentity
from ..._api.kinds.wrappers import as_wrapped
from ..._api.objects import Object, ObjectKey, reference_to
from ..._api.ownership import Mark
from ..._api.resources import Resource
from ..._planning.promotion.checks import why_not_promotable
from ..._planning.promotion.export import export_template, is_autoscaled
from ..._planning.selection.policies import why_out_of_reach
from ..._planning.simulation.planner import OfflinePlanner
from .source_cluster import SourceCluster


class PromotionState(StrEnum):
    """Whether a promotion adopts an object, finds it managed already, or skips it."""

    ADOPTED = "adopted"
    MANAGED = "managed"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Classification:
    """What a promotion does with one object, and why."""

    subject: Object
    state: PromotionState
    reason: str = ""

    def to_json(self) -> Object:
        return {"object": self.subject, "state": self.state.value, "reason": self.reason}


@dataclass(frozen=True, slots=True)
class Candidate:
    """An object to adopt, with the template that is made from it."""

    resource: Resource
    live: Object = field(repr=False)
    template: Object = field(repr=False)
    autoscaled: bool

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.of(self.live)


class Classifier:
    """Classifies an object and its dependencies."""

    def __init__(self, source: SourceCluster, hub: HubIdentity, planner: OfflinePlanner) -> None:
        self.classifications: dict[ObjectKey, Classification] = {}
        self.to_adopt: list[Candidate] = []
        self._source = source
        self._hub = hub
        self._planner = planner
        rendered = (work for works in planner.binding_index.works.values() for work in works.values())
        self._works = {
            work.name: work for work in (*rendered, *planner.standalone_works) if work.cluster == source.name
        }

    async def gather(self, live: Object, *, dependencies: bool) -> None:
        autoscalers = await self._source.autoscalers(ObjectKey.of(live).namespace)
        self._classify(live, autoscalers)
        interpreter = self._planner.snapshot.interpreters.of(live["apiVersion"], live["kind"])
        for dependency in await asyncio.to_thread(interpreter.dependencies, live) if dependencies else ():
            found = await self._source.matching(dependency)
            if dependency.name and not found:
                subject, why = dependency.to_json(), f"it is not on {self._source.name}"
                missing = Classification(subject, PromotionState.SKIPPED, why)
                self.classifications[ObjectKey.from_reference(subject)] = missing
            for obj in found:
                key = ObjectKey.of(obj)
                # What each cluster makes for itself is there wherever the workload goes.
                if key not in self.classifications and not why_out_of_reach(obj, self._hub):
                    self._classify(obj, autoscalers if key.namespace == ObjectKey.of(live).namespace else ())

    def _classify(self, live: Object, autoscalers: Sequence[Object]) -> None:
        key, subject, mark = ObjectKey.of(live), reference_to(live), Mark.named_in(live)
        # What no native template can stand for is stored wrapped.
        if why := why_out_of_reach(live, self._hub) or why_not_promotable(as_wrapped(live), self._hub.id, self._works):
            self.classifications[key] = Classification(subject, PromotionState.SKIPPED, why)
        elif mark and mark.work in self._works and key in self._planner.templates:
            self.classifications[key] = Classification(subject, PromotionState.MANAGED)
        else:
            self.classifications[key] = Classification(subject, PromotionState.ADOPTED)
            interpreter = self._planner.snapshot.interpreters.of(live["apiVersion"], key.kind)
            autoscaled = is_autoscaled(key, autoscalers)
            template = export_template(live, interpreter, autoscaled=autoscaled)
            resource = self._source.catalog.resolve(key.kind, live["apiVersion"], self._source.name)
            self.to_adopt.append(Candidate(resource, live, template, autoscaled))
