"""Runs the engine until an application's release has come as far as it can, or is healthy."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..._api.kinds.applications import Application
from ..._api.kinds.rollouts import Phase
from ..._api.objects import ObjectKey
from ..._engine import EngineStatus, Pending
from ..._planning.application.plan import ApplicationPlan
from ..._planning.features.rollout.stages import is_advancing
from ..run.health_details import ending_the_wait
from ..run.runner import UNFINISHED, EngineRun, Runner
from ..run.scope import WaitResult
from ..workload.apply import ApplyPlan
from ..workload.wait import ReadyWaiter
from .record import require_application
from .release import ReleasePlan
from .removal import RemovalPlan


async def wait_for_release(runner: Runner, release: ReleasePlan, *, wait: bool) -> WaitResult:
    application = await require_application(runner.hub, release.stored.name)
    # Another application answers for what that holds.
    own = [write for write in release.apply_plan.writes if write.item.key not in release.departures.claims.shared]
    async with runner.start() as run:
        waiter = _ReleaseWaiter(run, replace(release.apply_plan, writes=own), application, wait=wait)
        return waiter.result(await run.run_until(waiter.unmet))


async def wait_for_removal(runner: Runner, removal: RemovalPlan, *, wait: bool) -> WaitResult:
    application = await require_application(runner.hub, removal.stored.name)
    keys = {application.key, *application.templates}
    async with runner.start() as run:
        status = run.status
        run.report_on(lambda: keys)

        def has_settled() -> bool:
            return application.name in status.applications and status.has_settled(keys)

        def unmet() -> Iterator[Pending]:
            if not has_settled() or (wait and _spent(status, application) != application.by_key.keys()):
                yield UNFINISHED
                yield from status.pending_for(keys)

        left = await run.run_until(unmet)
        result = run.result(has_settled(), status.pending_for(keys), left if wait else (), about=keys)
        plan = status.applications.get(application.name)
        return WaitResult(result, [], status.snapshot(), plan, _spent(status, application))


def _spent(status: EngineStatus, application: Application) -> frozenset[ObjectKey]:
    """The retired objects that no member has, and that no rollback could bring back."""
    plan = status.applications.get(application.name)
    state = plan.stored.state if plan and plan.stored.is_released else None
    if plan is None or state is None:
        return frozenset()
    retired = (entry.key for entry in plan.stored.entries if entry.retired)
    index, held = status.binding_index, plan.parts.held

    def is_spent(key: ObjectKey) -> bool:
        is_anothers = key not in held and key not in plan.parts.unknown and key in status.plans
        binding = index.bindings.get(key)
        return is_anothers or not (state.revisions_of(key) or index.works.get(key) or (binding and binding.targets))

    return frozenset(filter(is_spent, retired))


class _ReleaseWaiter(ReadyWaiter):
    def __init__(self, run: EngineRun, apply_plan: ApplyPlan, application: Application, *, wait: bool) -> None:
        super().__init__(run, apply_plan, wait=wait)
        self._application = application

    @property
    def _plan(self) -> ApplicationPlan | None:
        return self._status.applications.get(self._application.name)

    def _concerned(self) -> set[ObjectKey]:
        retired = (entry.key for entry in self._application.entries if entry.retired and entry.is_template)
        return {*super()._concerned(), self._application.key, *retired}

    def _has_settled(self) -> bool:
        is_idle = self._plan is not None and self._status.has_settled([self._application.key])  # Quick to ask.
        return is_idle and self._status.has_settled(self._concerned()) and super()._has_settled()

    def _unmet_health(self) -> Iterator[Pending]:
        plan = self._plan
        progress = plan.application.state.progress if plan and plan.application.state else None
        if plan is None or not (progress and progress.has_failed and plan.application.is_released):
            yield from super()._unmet_health()
            if plan is None or not plan.rolled_out.holds:
                is_decided = any(self._misplaced()) or any(map(self._is_hopeless, self._awaited()))
                yield from () if is_decided else (UNFINISHED, *self._own_pending())
        elif progress.phase is Phase.ROLLED_BACK and plan.awaited:
            yield from (UNFINISHED, *self._own_pending())  # A short run must not leave a rollback half done.
        else:
            yield from ending_the_wait(self._own_pending())

    def _has_failed(self, key: ObjectKey) -> bool:
        return not is_advancing(self._plan.rolled_out if self._plan else None) and super()._has_failed(key)

    def _own_pending(self) -> list[Pending]:
        return self._status.workloads_pending([self._application.key])

    def _causes(self, unhealthy: Iterable[ObjectKey]) -> list[Pending]:
        """What only waits for its turn is no cause."""
        return [cause for cause in super()._causes(unhealthy) if cause.reason != "Waiting"]

    def result(self, unmet: list[Pending]) -> WaitResult:
        result = super().result(unmet)
        plans = [plan for plan in result.plans if not (plan.bound.membership and plan.bound.membership.is_retired)]
        return replace(result, plans=plans, application=self._plan, spent=_spent(self._status, self._application))
