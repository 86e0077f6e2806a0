"""Applies the firings of CronFederatedHPAs: at their time, or in the first run after it."""

from functools import partial

from ...._api.errors import FlotillaError
from ...._api.objects import ObjectKey
from ...._api.resources import CRON_FEDERATED_HPA, FEDERATED_HPA
from ...._kube.errors import Invalid
from ...._planning.autoscaling.cron import CronOutcome, Timetable
from ...._planning.autoscaling.targets import described
from ...._runtime.controller import Permission, Result
from .base import SOON, AutoscalerController, Outdated

_RECHECK_SECONDS = 15


class CronHpaController(AutoscalerController):
    watches = (CRON_FEDERATED_HPA, FEDERATED_HPA)
    permissions = (Permission([FEDERATED_HPA], ["patch"]), Permission([CRON_FEDERATED_HPA], ["patch"], "status"))

    async def reconcile(self, key: ObjectKey) -> Result:
        cron = self._autoscaler(key)
        if cron is None:
            return Result()
        timetable = Timetable.of(cron, self._context.options.clock())
        try:
            outcome = await self._fire_or_postpone(timetable)
            await self._store_status(cron, timetable.status(outcome))
        except Outdated:
            return SOON
        delays = [time - self._context.options.clock() for time in timetable.upcoming.values()]
        delays += [_RECHECK_SECONDS] if outcome.obstacle else []
        return Result(requeue_after=min(delays, default=None))

    async def _fire_or_postpone(self, timetable: Timetable) -> CronOutcome:
        try:
            return await self._fire(timetable)
        except Invalid as error:
            return timetable.refused(str(error))
        except FlotillaError as error:
            await self._store_status(timetable.cron, timetable.postponed(str(error)))
            raise

    async def _fire(self, timetable: Timetable) -> CronOutcome:
        target = await self._target(timetable.cron)
        outcome = await self._interpret(target.stored, partial(timetable.fire, target))
        if outcome.patch:
            await self._patch(target, outcome.patch)
        if change := described(target.counts, outcome.counts):
            self._context.display(f"{ObjectKey.of(timetable.cron)} scales {target.key}: {change}")
        return outcome
