"""Scales the targets of FederatedHPAs by the members' metrics."""

import contextlib
from collections.abc import Collection
from functools import partial

from ...._api import names
from ...._api.autoscaling.federated_hpa import HpaSpec
from ...._api.autoscaling.targets import REPLICAS, target_of
from ...._api.conditions import condition_holds
from ...._api.errors import FlotillaError
from ...._api.objects import Object, ObjectKey
from ...._api.resources import CLUSTER, FEDERATED_HPA, SECRET, Resource
from ...._fleet.member_credentials import secret_name
from ...._fleet.metrics import FleetMetrics
from ...._kube.credentials import Connection
from ...._planning.autoscaling.horizontal import HpaDecision, decide_replicas, standing_still, why_unable
from ...._planning.autoscaling.proposal import Shares, propose
from ...._planning.autoscaling.targets import ScaleTarget, described
from ...._runtime.controller import Permission, Result
from ...core.context import Context
from ..base import HubState
from .base import SOON, AutoscalerController, Outdated, version_of


class HpaController(AutoscalerController):
    watches = (FEDERATED_HPA,)
    permissions = (Permission([FEDERATED_HPA], ["patch"], "status"),)
    workers = 16

    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__(context, hub)
        # It has clients of its own, since another process may be the one that serves a member.
        self._metrics = FleetMetrics(self._connection, context.options.probe_timeout)
        self._decided: dict[ObjectKey, tuple[str, int]] = {}

    async def run(self) -> None:
        async with contextlib.aclosing(self._metrics):
            await super().run()

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        super().on_change(resource, old, new)
        if old and not new:
            self._decided.pop(ObjectKey.of(old), None)

    def _concerns(self, autoscaler: Object, workloads: Collection[ObjectKey] | None) -> bool:
        """A run waits for one decision of each. With many autoscalers, some later sample is always under way."""
        is_decided = self._decided.get(ObjectKey.of(autoscaler)) == version_of(autoscaler)
        return not is_decided and super()._concerns(autoscaler, workloads)

    async def reconcile(self, key: ObjectKey) -> Result:
        hpa = self._autoscaler(key)
        if hpa is None:
            return Result()
        try:
            await self._carry_out(*await self._decide(hpa))
        except Outdated:
            return SOON
        self._decided[key] = version_of(hpa)
        return Result(requeue_after=self._context.options.metrics_interval)

    async def _decide(self, hpa: Object) -> tuple[HpaDecision, ScaleTarget]:
        target = await self._readable_target(hpa)
        if obstacle := why_unable(hpa, target, self._autoscalers.values()):
            return standing_still(hpa, target, self._context.options.clock()).unable(*obstacle), target
        binding = self._hub.binding_index.bindings.get(target.key)
        if binding is None and self._hub.is_queued(target.key):
            raise Outdated
        spec, shares = HpaSpec.of(hpa), Shares.of(binding)
        samples = await self._metrics.sample(shares.by_member, target.stored, spec.metrics)
        # Its status has probably been written meanwhile, and the patch must name its present version.
        sampled, target = target, await self._readable_target(hpa)
        if (target.counts, target.obstacle) != (sampled.counts, sampled.obstacle):
            raise Outdated
        proposal = propose(spec, target.counts[REPLICAS], shares, samples)
        return decide_replicas(hpa, target, proposal, self._context.options.clock()), target

    async def _connection(self, member: str) -> Connection:
        options, cluster = self._context.options, self._cache[CLUSTER].get("", member)
        if options.clusters is not None and member not in options.clusters:
            raise FlotillaError("it is not among the clusters of this run")
        if cluster is None or not condition_holds(cluster, "Ready"):
            raise FlotillaError("it is not ready")
        secret = self._cache[SECRET].get(names.CREDENTIALS_NAMESPACE, secret_name(cluster) or "")
        return options.access.connection(cluster, secret)

    async def _readable_target(self, hpa: Object) -> ScaleTarget:
        try:
            return await self._target(hpa)
        except FlotillaError as error:
            return ScaleTarget(target_of(hpa), obstacle=str(error))

    async def _carry_out(self, decision: HpaDecision, target: ScaleTarget) -> None:
        """The history goes first. After a kill between the writes, the next step is then too slow, never too fast."""
        hpa, counts = decision.hpa, {REPLICAS: decision.desired}
        await self._store_status(hpa, decision.status())
        if not decision.scales:
            return
        try:
            await self._patch(target, await self._interpret(target.stored, partial(target.patch_for, counts)))
        except Outdated:
            await self._store_status(hpa, hpa.get("status") or {})
            raise
        except FlotillaError as error:
            await self._store_status(hpa, decision.unable("FailedUpdateScale", str(error)).status())
        else:
            self._context.display(f"{ObjectKey.of(hpa)} scales {target.key}: {described(target.counts, counts)}")
