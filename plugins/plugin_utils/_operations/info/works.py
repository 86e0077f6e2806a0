"""Builds the report on a Work. It holds no manifest and no digest, so it says nothing of a Secret's data."""

from ..._api import names
from ..._api.kinds.causes import with_causes
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.works import HealthState, Report, Work, has_identity
from ..._api.objects import Object, ObjectKey, dig, reference_to
from ..._api.resources import WORK
from ..._fleet.hub_identity import read_hub_or_karmada_identity
from ..._fleet.hub_view import choose_view, read_clusters
from ..._kube.client import Client
from ..._kube.errors import Forbidden
from ..._planning.state.admission import readable_cluster
from ..._planning.state.member_status import MemberStatus, manifest_status, overall_state, why_not_healthy
from ..._planning.state.record_index import RecordIndex
from ..snapshot import read_hub, read_hub_or_karmada
from .search import WorkloadFilter
from .workloads import shown_status, status_age


async def find_works(hub: Client, name: str | None, holding: WorkloadFilter) -> list[Object]:
    """Reports on the Works that have this name, and that hold an object that the filter admits."""
    identity = await read_hub_or_karmada_identity(hub)
    namespace = "" if holding.cluster is None else names.execution_namespace(holding.cluster)
    stored, members = await _read_works(hub, namespace, holding), await read_clusters(hub)
    if identity.is_karmada:
        hub_snapshot = await read_hub_or_karmada(hub)
        stored = [work for key in map(ObjectKey.of, stored) if (work := hub_snapshot.objects.get(key))]
    clusters = {cluster.name: cluster for cluster in map(Cluster.parse, map(readable_cluster, members))}
    now, any_object = hub.now(), holding == WorkloadFilter(cluster=holding.cluster)
    return [
        work_report(work, clusters.get(work.cluster), now, on_karmada=identity.is_karmada)
        for work in sorted(RecordIndex(stored).works, key=lambda work: (work.cluster, work.name))
        if name in (None, work.name)
        and (any_object or any(holding.admits(ObjectKey.of(obj), obj, [work.cluster]) for obj in _named(work)))
    ]


async def _read_works(hub: Client, namespace: str, holding: WorkloadFilter) -> list[Object]:
    """A standalone Work may hold any namespace's objects, so a view that is only narrow would not do."""
    try:
        return await hub.list(WORK, namespace)
    except Forbidden:
        view = await choose_view(hub, [holding.namespace or ""])
    objects = (await read_hub(hub, view=view)).objects
    return [
        obj for key, obj in objects.items() if key.group_kind == WORK.group_kind and namespace in ("", key.namespace)
    ]


def work_report(work: Work, cluster: Cluster | None, now: float, *, on_karmada: bool = False) -> Object:
    # Karmada does not store when it last probed.
    was_probed = cluster is not None and bool(cluster.ready_since if on_karmada else cluster.observations.probed)
    reachable = cluster is not None and cluster.ready and was_probed
    leaving = bool(work.withdrawal or work.terminating)
    applied = work.applied and not leaving
    copies = [(obj, manifest_status(work, ObjectKey.of(obj), cluster, reachable=reachable)) for obj in _named(work)]
    objects = [_object_report(obj, copy.report) for obj, copy in copies]
    healthy = applied and reachable and all(copy.healthy for _obj, copy in copies)
    own_state = HealthState.HEALTHY if applied else HealthState.PROGRESSING
    state = overall_state([own_state, *(copy.state for _obj, copy in copies)]) if reachable else HealthState.UNKNOWN
    return {
        "cluster": work.cluster,
        "name": work.name,
        "template": work.template,
        "applied": applied,
        "healthy": healthy,
        "health_state": state.value,
        "reachable": reachable,
        "suspended": work.suspended,
        "leaving": leaving,
        "message": "" if healthy else _why_not_healthy(work, copies, reachable=reachable, leaving=leaving),
        "age": status_age(work, cluster, now),
        "objects": objects,
    }


def _named(work: Work) -> list[Object]:
    """A standalone Work may hold anything; its message then says what is wrong."""
    return list(filter(has_identity, work.manifests))


def _object_report(manifest: Object, report: Report | None) -> Object:
    report = report or Report({})
    return {
        "object": reference_to(manifest),
        "health": report.health.value,
        "health_state": report.state.value,
        "health_reason": with_causes(report.reason, report.causes),
        "status": shown_status(report.status),
        "message": report.message,
        "template_generation": report.template_generation,
    }


def _why_not_healthy(work: Work, copies: list[tuple[Object, MemberStatus]], *, reachable: bool, leaving: bool) -> str:
    if not reachable:
        return "the member is not ready"
    if leaving or not work.applied:
        usual = "it is being removed" if leaving else "it waits for the reconciler of this member"
        return str(dig(work.outcome, "message") or usual)
    return "; ".join(f"{ObjectKey.of(obj)}: {why_not_healthy(copy)}" for obj, copy in copies if not copy.healthy)
