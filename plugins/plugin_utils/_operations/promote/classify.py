"""Sorts an object on a member, and its dependencies, into those to adopt, those that are ours, and those to leave."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..._api.objects import Object, ObjectKey, reference_to
from ..._api.ownership import Mark
from ..._api.resources import Resource
from ..._planning.promotion.checks import why_not_promotable
from ..._planning.promotion.export import is_autoscaled, template_for
from ..._planning.selection.policies import why_unselectable
from ..._planning.simulation.planner import Forecast
from .source_cluster import Origin


class State(StrEnum):
    ADOPTED = "adopted"
    MANAGED = "managed"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Verdict:
    subject: Object
    state: State
    reason: str = ""

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.from_reference(self.subject)

    def to_json(self) -> Object:
        return {"object": self.subject, "state": self.state.value, "reason": self.reason}


@dataclass(frozen=True, slots=True)
class Candidate:
    resource: Resource
    live: Object = field(repr=False)
    template: Object = field(repr=False)
    autoscaled: bool

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.of(self.live)


class Candidates:
    def __init__(self, origin: Origin, hub_id: str, forecast: Forecast) -> None:
        self.verdicts: dict[ObjectKey, Verdict] = {}
        self.to_adopt: list[Candidate] = []
        self._origin = origin
        self._hub_id = hub_id
        self._forecast = forecast
        rendered = (work for works in forecast.ledger.works.values() for work in works.values())
        self._works = {work.name: work for work in (*rendered, *forecast.hand_made) if work.cluster == origin.name}

    async def gather(self, live: Object, *, dependencies: bool) -> None:
        autoscalers = await self._origin.autoscalers(ObjectKey.of(live).namespace)
        self._judge(live, autoscalers)
        interpreter = self._forecast.world.interpreters.of(live["apiVersion"], live["kind"])
        for dependency in await asyncio.to_thread(interpreter.dependencies, live) if dependencies else ():
            found = await self._origin.matching(dependency)
            if dependency.name and not found:
                missing = Verdict(dependency.to_json(), State.SKIPPED, f"it is not on {self._origin.name}")
                self.verdicts[missing.key] = missing
            for obj in found:
                key = ObjectKey.of(obj)
                # What each cluster makes for itself is there wherever the workload goes.
                if key not in self.verdicts and not why_unselectable(obj):
                    self._judge(obj, autoscalers if key.namespace == ObjectKey.of(live).namespace else ())

    def _judge(self, live: Object, autoscalers: Sequence[Object]) -> None:
        key, subject, mark = ObjectKey.of(live), reference_to(live), Mark.named_in(live)
        if why := why_not_promotable(live, self._hub_id, self._works):
            self.verdicts[key] = Verdict(subject, State.SKIPPED, why)
        elif mark and mark.work in self._works and key in self._forecast.templates:
            self.verdicts[key] = Verdict(subject, State.MANAGED)
        else:
            self.verdicts[key] = Verdict(subject, State.ADOPTED)
            interpreter = self._forecast.world.interpreters.of(live["apiVersion"], key.kind)
            autoscaled = is_autoscaled(key, autoscalers)
            template = template_for(live, interpreter, autoscaled=autoscaled)
            resource = self._origin.resource(live["apiVersion"], key.kind)
            self.to_adopt.append(Candidate(resource, live, template, autoscaled))
