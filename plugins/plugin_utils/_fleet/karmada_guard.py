"""Refuses to write to a hub where Karmada's controllers run: the two would undo each other's work."""

from .._api import names
from .._api.errors import FlotillaError
from .._api.objects import Object, ObjectKey
from .._api.resources import LEASE
from .._kube.client import Client
from .._runtime.leader_election import live_holder

_KARMADA_LEASES = ("karmada-controller-manager", "karmada-scheduler")
_KARMADA_PREFIXES = (*_KARMADA_LEASES, "karmada-descheduler", "karmada-agent-")


class KarmadaIsRunning(FlotillaError):
    """Karmada's controllers are active on the hub."""


def is_karmadas_lease(lease: Object) -> bool:
    """A Karmada component's leader election Lease, or an agent's heartbeat."""
    key = ObjectKey.of(lease)
    return key.name.startswith(_KARMADA_PREFIXES) or key.namespace == names.CREDENTIALS_NAMESPACE


async def ensure_karmada_stopped(hub: Client) -> None:
    for name in _KARMADA_LEASES:
        if holder := await live_holder(hub, await hub.urgent().get(LEASE, names.SYSTEM_NAMESPACE, name)):
            raise KarmadaIsRunning(
                f"Karmada's own controllers are running on this hub: {holder} holds the Lease "
                f"{names.SYSTEM_NAMESPACE}/{name}. Stop them before anything here writes to it."
            )
