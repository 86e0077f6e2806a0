"""Runs the engine while workloads move off a member, and finds out which have not."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace

from ..._api import names
from ..._api.field_errors import explain
from ..._api.kinds.works import has_identity
from ..._api.objects import Object, ObjectKey, dig, reference_to
from ..._api.resources import CLUSTER, WORK
from ..._engine.core.options import EngineOptions
from ..._engine.manager import Engine, running
from ..._engine.status import hub_pending, workloads_pending
from ..._kube.client import Client
from ..._planning.simulation.drain import DrainEffects
from ..._planning.state.admission import template_of
from ..preview import preview
from ..requests.recorder import ChangeRecorder
from ..run.progress import ProgressReporter
from ..run.runner import RunResult, attend
from .spec import ClusterSpecUpdate

_NAMED_IN_A_MESSAGE = 10


@dataclass(frozen=True, slots=True)
class RemainingWorks:
    """What is still placed on a member."""

    works: list[Object]
    causes: str = ""

    @classmethod
    async def read(cls, hub: Client, cluster: str, causes: str = "") -> RemainingWorks:
        return cls(await hub.list(WORK, names.execution_namespace(cluster)), causes)

    @property
    def references(self) -> list[Object]:
        by_key = {
            ObjectKey.of(manifest): manifest
            for work in self.works
            for manifest in dig(work, "spec", "workload", "manifests", default=())
            if has_identity(manifest)
        }
        return [reference_to(by_key[key]) for key in sorted(by_key)]

    def but(self, keys: Container[ObjectKey]) -> RemainingWorks:
        """Without the Works of these templates."""
        others = (work for work in self.works if (key := template_of(work)) is None or key not in keys)
        return replace(self, works=list(others))

    def described(self, advice: str) -> str:
        keys = [str(ObjectKey.from_reference(reference)) for reference in self.references]
        listing = ", ".join(keys[:_NAMED_IN_A_MESSAGE]) or "Works without manifests"
        if len(keys) > _NAMED_IN_A_MESSAGE:
            listing += f" and {len(keys) - _NAMED_IN_A_MESSAGE} more"
        return f"{listing}. {advice}\n{self.causes}".rstrip()


async def preview_drain(hub: Client, name: str, profile: ClusterSpecUpdate) -> DrainEffects:
    """Call it before the Cluster is changed: a running reconciler would act on that at once."""
    stored = await hub.get(CLUSTER, "", name)
    if stored is None:
        return DrainEffects({}, {})
    foreseen = await preview(hub, [profile.applied_to(stored, (), hub.now())])
    return DrainEffects.of(name, foreseen.outcomes)


@dataclass(frozen=True, slots=True)
class Drain:
    """The member must already be drained or leaving: it is that which makes the engine move its workloads."""

    hub: Client
    cluster: str
    settings: EngineOptions
    say: Callable[[str], None]
    timeout: float

    async def run(self, journal: ChangeRecorder) -> RemainingWorks:
        before = await RemainingWorks.read(self.hub, self.cluster)
        if journal.check_mode or not before.works:
            return before
        progress = ProgressReporter(self.say)
        async with running(self.hub, self.settings, progress.note) as engine:
            reached = await attend(engine, progress, lambda: self._is_over(engine), self.timeout)
            pending = [*hub_pending(engine), *workloads_pending(engine, sorted(self._workloads(engine)))]
            run = RunResult.of(engine, reached, pending)
        if run.changed:
            counts = ", ".join(f"{count} {what}" for what, count in run.counts.items() if count)
            journal.note(f"run the engine: {counts}")
        return await RemainingWorks.read(self.hub, self.cluster, explain(run.pending))

    def _is_over(self, engine: Engine) -> bool:
        """An old copy stays until its successor is healthy, and the engine counts as converged meanwhile."""
        return engine.is_converged and not any(
            plan.bound.schedule.throttled
            or any(task.cluster == self.cluster and not task.suppressed for task in plan.binding.evictions)
            for plan in engine.workload_controller.plans.values()
        )

    def _workloads(self, engine: Engine) -> Iterable[ObjectKey]:
        return (key for key, works in engine.workload_controller.binding_index.works.items() if self.cluster in works)
