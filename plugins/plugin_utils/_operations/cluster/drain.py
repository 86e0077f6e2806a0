"""Runs the engine while workloads move off a member, and finds out which have not."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import Self

from ..._api import names
from ..._api.field_errors import listing
from ..._api.kinds.works import has_identity
from ..._api.objects import Object, ObjectKey, dig, reference_to
from ..._api.resources import CLUSTER, WORK
from ..._engine import EngineStatus, Pending
from ..._kube.client import Client
from ..._planning.features.quotas.assignments import quota_of
from ..._planning.simulation.drain import DrainEffects
from ..._planning.state.admission import template_of
from ..preview import preview
from ..requests.recorder import ChangeRecorder
from ..run.runner import Runner, backlog_unless, waiting_for
from .spec import ClusterSpecUpdate


@dataclass(frozen=True, slots=True)
class RemainingWorks:
    """The Works that are still placed on a member."""

    works: list[Object]
    causes: str = ""

    @property
    def references(self) -> list[Object]:
        by_key = {
            ObjectKey.of(manifest): manifest
            for work in self.works
            for manifest in dig(work, "spec", "workload", "manifests", default=())
            if has_identity(manifest)
        }
        return [reference_to(by_key[key]) for key in sorted(by_key)]

    @property
    def of_quotas(self) -> Self:
        """They limit the member, and so are not for a drain to move."""
        return replace(self, works=list(filter(quota_of, self.works)))

    def but(self, keys: Container[ObjectKey]) -> Self:
        """Without the Works of these templates, and of quotas."""
        others = (work for work in self.works if (key := template_of(work)) is None or key not in keys)
        return replace(self, works=[work for work in others if not quota_of(work)])

    def described(self, advice: str) -> str:
        keys = [ObjectKey.from_reference(reference) for reference in self.references]
        return f"{listing(keys, 10) or 'Works without manifests'}. {advice}\n{self.causes}".rstrip()


async def works_on(hub: Client, cluster: str) -> list[Object]:
    return await hub.list(WORK, names.execution_namespace(cluster))


async def preview_drain(hub: Client, name: str, spec_update: ClusterSpecUpdate) -> DrainEffects:
    """Call it before the Cluster is changed: a running reconciler would act on that at once."""
    stored = await hub.get(CLUSTER, "", name)
    if stored is None:
        return DrainEffects({}, {})
    previewed = await preview(hub, [spec_update.applied_to(stored, (), hub.now())])
    return DrainEffects.of(name, previewed.outcomes)


async def drain(runner: Runner, cluster: str, recorder: ChangeRecorder) -> RemainingWorks:
    """Runs the engine until a member's workloads have moved. The Cluster must already be drained or leaving."""
    before = await works_on(runner.hub, cluster)
    if recorder.check_mode or not before:
        return RemainingWorks(before)
    async with runner.start() as run:
        status = run.status
        unmet = await run.run_until(lambda: _unmet(status, cluster))
        left = (key for key, works in status.binding_index.works.items() if cluster in works)
        result = run.result(not unmet, [*status.hub_pending(), *status.workloads_pending(left)], unmet)
    if result.changed:
        counts = ", ".join(f"{what}={count}" for what, count in result.counts.items() if count)
        recorder.note(f"run the engine: {counts}")
    return RemainingWorks(await works_on(runner.hub, cluster), result.causes)


def _unmet(status: EngineStatus, cluster: str) -> Iterator[Pending]:
    """An old copy stays until its successor is healthy, and the engine counts as converged meanwhile."""
    yield from backlog_unless(status.is_converged, status)
    for key, plan in status.plans.items():
        is_evicted = any(task.cluster == cluster and not task.suppressed for task in plan.binding.evictions)
        if is_evicted or plan.bound.schedule.throttled:
            yield waiting_for(f"the eviction of {key}")
