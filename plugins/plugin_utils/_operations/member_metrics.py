"""Reads the metrics that a preview's FederatedHPAs go by."""

import contextlib
from collections.abc import Collection, Mapping

from .._api.autoscaling.federated_hpa import HpaSpec
from .._api.autoscaling.targets import target_of
from .._api.conditions import condition_holds
from .._api.errors import FlotillaError
from .._api.objects import Object, ObjectKey
from .._api.resources import BINDING, CLUSTER, FEDERATED_HPA
from .._fleet.member_credentials import MemberCredentials
from .._fleet.metrics import FleetMetrics
from .._fleet.probe import PROBE_SECONDS
from .._kube.client import Client
from .._kube.credentials import Connection
from .._planning.autoscaling.proposal import Shares
from .._planning.autoscaling.samples import MemberSample
from .._planning.simulation.autoscalers import Samples
from .._planning.state.record_index import RecordIndex
from .requests.batch import gather_or_cancel


async def read_samples(
    hub: Client, access: MemberCredentials, objects: Mapping[ObjectKey, Object], about: Collection[ObjectKey]
) -> Samples:
    """Of the FederatedHPAs among `objects` that are in `about` or scale something in it; of all, if that is empty."""
    hpas = {
        key: hpa
        for key, hpa in objects.items()
        if key.group_kind == FEDERATED_HPA.group_kind
        and target_of(hpa) in objects
        and (not about or key in about or target_of(hpa) in about)
    }
    if not hpas:
        return {}
    bindings = RecordIndex(obj for key, obj in objects.items() if key.group_kind == BINDING.group_kind).bindings

    async def connection(name: str) -> Connection:
        cluster = objects.get(ObjectKey(*CLUSTER.group_kind, "", name))
        if cluster is None or not condition_holds(cluster, "Ready"):
            raise FlotillaError("it is not ready")
        return await access.look_up(hub, cluster)

    async def sample(hpa: Object) -> dict[str, list[MemberSample]]:
        target = target_of(hpa)
        return await fleet.sample(Shares.of(bindings.get(target)).by_member, objects[target], HpaSpec.of(hpa).metrics)

    async with contextlib.aclosing(FleetMetrics(connection, PROBE_SECONDS)) as fleet:
        return dict(zip(hpas, await gather_or_cancel(sample, hpas.values()), strict=True))
