"""Reports whether each member's reconciler is running, for the tasks that only read status."""

from collections.abc import Callable, Iterable

from ..._api import names
from ..._api.objects import Object
from ..._api.resources import LEASE
from ..._fleet.karmada_guard import is_karmadas_lease
from ..._kube.client import Client
from ..._kube.errors import Forbidden
from ..._runtime.leader_election import LeaseObserver


async def add_reconcilers(hub: Client, reports: Iterable[tuple[str, Object]], warn: Callable[[str], None]) -> None:
    """Gives each report, which comes with its member's name, the key `reconciler`."""
    lease_observer, lost = await _read_leases(hub), set()
    for member, report in reports:
        report["reconciler"] = _state(lease_observer, names.member_lease(member)) if lease_observer else None
        if report["reconciler"] == "lost":
            lost.add(member)
    if lost:
        warn(
            f"The reconciler of {', '.join(sorted(lost))} has crashed, hangs or cannot reach the hub, so the status "
            "is only as recent as its age says. Start it again, or run flotilla.kube.reconcile."
        )


async def _read_leases(hub: Client) -> LeaseObserver | None:
    """None where they cannot tell: they may not be read, or Karmada serves the members."""
    try:
        leases = await hub.list(LEASE, names.SYSTEM_NAMESPACE)
    except Forbidden:
        return None
    lease_observer = LeaseObserver(hub.now)
    for lease in leases:
        lease_observer.note(lease["metadata"]["name"], lease)
    is_karmada = any(map(is_karmadas_lease, leases)) and names.HUB_LEASE not in lease_observer.leases()
    return None if is_karmada else lease_observer


def _state(lease_observer: LeaseObserver, lease: str) -> str:
    if lease_observer.holder(lease):
        return "running"
    return "lost" if lease_observer.is_claimed(lease) else "stopped"
