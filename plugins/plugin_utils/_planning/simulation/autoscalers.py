"""Simulates one reconcile of each autoscaler, so that workloads are planned with the counts that a run would set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from ..._api.autoscaling.federated_hpa import HpaSpec
from ..._api.autoscaling.targets import REPLICAS, target_of
from ..._api.errors import MISREAD, FlotillaError, describe
from ..._api.objects import Object, ObjectKey, is_terminating, reference_to
from ..._api.patches import merged
from ..._api.resources import CRON_FEDERATED_HPA, FEDERATED_HPA, Resource
from ..._api.times import format_time
from ..autoscaling.cron import Timetable
from ..autoscaling.horizontal import decide_replicas, last_proposal, standing_still, why_unable
from ..autoscaling.notices import autoscaler_notices
from ..autoscaling.proposal import Shares, propose
from ..autoscaling.samples import MemberSample
from ..autoscaling.targets import ScaleTarget
from ..workload.notices import Notice
from .planner import OfflinePlanner

Samples: TypeAlias = Mapping[ObjectKey, Mapping[str, Sequence[MemberSample]]]
"""By FederatedHPA, and then by member."""


@dataclass(frozen=True, slots=True)
class Autoscaling:
    """What one autoscaler would do."""

    autoscaler: Object
    """With the status that it would have."""
    before: Mapping[str, int] = field(default_factory=dict)
    after: Mapping[str, int] = field(default_factory=dict)
    upcoming: Mapping[str, float] = field(default_factory=dict)
    error: str = ""

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.of(self.autoscaler)

    @property
    def target(self) -> ObjectKey:
        return target_of(self.autoscaler)

    def notices(self, *, of_metrics: bool) -> list[Notice]:
        if self.error:
            return [Notice(self.key, self.error)]
        return list(autoscaler_notices([self.autoscaler], of_metrics=of_metrics))

    def to_json(self) -> Object:
        return {
            "object": reference_to(self.autoscaler),
            "target": {**self.autoscaler["spec"]["scaleTargetRef"], "namespace": self.key.namespace},
            "present": dict(self.before),
            "planned": dict(self.after),
            "next_firings": {rule: format_time(time) for rule, time in self.upcoming.items()},
        }


def simulate_autoscalers(planner: OfflinePlanner, samples: Samples) -> list[Autoscaling]:
    """Changes the planner's templates. Cron rules go first, since they may move a FederatedHPA's bounds."""
    return list(_Simulation(planner, samples).run())


class _Simulation:
    def __init__(self, planner: OfflinePlanner, samples: Samples) -> None:
        self._planner = planner
        self._objects = planner.templates
        self._samples = samples
        self._now = planner.snapshot.now

    def run(self) -> Iterator[Autoscaling]:
        for resource, reconcile in ((CRON_FEDERATED_HPA, self._fire), (FEDERATED_HPA, self._scale)):
            for autoscaler in self._all(resource):
                try:
                    yield reconcile(autoscaler, self._target(target_of(autoscaler)))
                except (FlotillaError, *MISREAD) as error:
                    yield Autoscaling(autoscaler, error=describe(error))

    def _all(self, resource: Resource) -> list[Object]:
        found = (self._objects[key] for key in sorted(self._planner.keys_of(resource.group_kind)))
        return [obj for obj in found if not is_terminating(obj)]

    def _target(self, key: ObjectKey) -> ScaleTarget:
        if key not in self._objects:  # Only the kinds that policies name have been read.
            raise FlotillaError(f"its target {key} is missing, or no policy selects it")
        autoscaled_on = self._planner.binding_index.autoscaled_on(key)
        return ScaleTarget.of(key, self._objects[key], self._planner.snapshot, autoscaled_on)

    def _fire(self, cron: Object, target: ScaleTarget) -> Autoscaling:
        timetable = Timetable.of(cron, self._now)
        outcome = timetable.fire(target)
        self._patch(target, outcome.patch)
        after = {**target.counts, **outcome.counts}
        reconciled = cron | {"status": timetable.status(outcome)}
        return Autoscaling(reconciled, target.counts, after, timetable.upcoming)

    def _scale(self, hpa: Object, target: ScaleTarget) -> Autoscaling:
        if obstacle := why_unable(hpa, target, self._all(FEDERATED_HPA)):
            status = standing_still(hpa, target, self._now).unable(*obstacle).status()
            return Autoscaling(hpa | {"status": status}, target.counts, target.counts)
        if (samples := self._samples.get(ObjectKey.of(hpa))) is None:
            proposal = last_proposal(hpa)
        else:
            shares = Shares.of(self._planner.binding_index.bindings.get(target.key))
            proposal = propose(HpaSpec.of(hpa), target.counts[REPLICAS], shares, samples)
        decision = decide_replicas(hpa, target, proposal, self._now)
        after = {REPLICAS: decision.desired}
        self._patch(target, target.patch_for(after))
        return Autoscaling(hpa | {"status": decision.status()}, target.counts, after)

    def _patch(self, target: ScaleTarget, patch: Object) -> None:
        if patch:
            generation = {"metadata": {"generation": target.stored["metadata"].get("generation", 1) + 1}}
            self._objects[target.key] = merged(merged(target.stored, patch), generation)
