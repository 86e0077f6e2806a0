"""Removes the hub from an API server, without touching any member or any native template.

To a running engine this would look like the deletion of everything. So the removal is refused while an engine holds
a Lease, and holds them all itself meanwhile, so that no standby engine takes over.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Mapping

from ..._api import names
from ..._api.crds import CRD_LABEL
from ..._api.errors import FlotillaError
from ..._api.kinds.clusters import is_pulled
from ..._api.kinds.hubs import HubIdentity
from ..._api.objects import Object, ObjectKey, is_terminating
from ..._api.resources import CLUSTER, CONFIG_MAP, CRD, HUB_API, LEASE, NAMESPACE, SECRET, SERVICE_ACCOUNT, Resource
from ..._fleet.hub_identity import find_identity
from ..._fleet.member_credentials import secret_name
from ..._kube.client import Client
from ..._kube.errors import NotServed
from ..._runtime.leader_election import LeaderElector, contending, live_holder
from ..accounts import rbac
from ..accounts.agent import revoke_agent
from ..requests.recorder import ChangeRecorder
from ..requests.retry import TimedOut, poll_until
from ..requests.system_objects import has_own_finalizer, is_own, strip_finalizers
from .deletion_protection import remove_protection
from .install import installed_definitions
from .roles import hub_roles

# The same for every removal, so that one which was killed does not hold up the next.
_HOLDER = "flotilla.kube.hub/removal"


class HubInUse(FlotillaError):
    """An engine holds one of the hub's Leases."""


async def uninstall(hub: Client, recorder: ChangeRecorder, warn: Callable[[str], None]) -> HubIdentity | None:
    """Returns the identity that the hub had."""
    installed = await installed_definitions(hub)
    identity = await find_identity(hub)
    namespaces = {found["metadata"]["name"]: found for found in await hub.list(NAMESPACE)}
    system = [namespaces[name] for name in (names.CREDENTIALS_NAMESPACE, names.SYSTEM_NAMESPACE) if name in namespaces]
    own = [namespace for namespace in system if is_own(namespace) and not await _is_shared(hub, namespace, warn)]
    if not (installed or identity or own):
        return None
    execution = [found for name, found in namespaces.items() if name.startswith(names.EXECUTION_PREFIX)]

    leases = await _free_leases(hub, namespaces.get(names.SYSTEM_NAMESPACE))
    async with _holding(hub, leases if installed and not recorder.check_mode else ()) as fenced:
        await remove_protection(fenced, recorder)  # First, or a protected policy would keep its CRD.
        if installed or recorder.check_mode:
            await _remove_api(fenced, recorder, installed)
        await rbac.ensure_absent(fenced, hub_roles(), recorder)
        for namespace_object in execution:
            await recorder.delete(fenced, NAMESPACE, namespace_object)
        await recorder.delete(fenced, CONFIG_MAP, await hub.get(CONFIG_MAP, names.SYSTEM_NAMESPACE, names.HUB_IDENTITY))
    for lease in await _engine_leases(hub):
        await recorder.delete(hub, LEASE, lease)
    for namespace_object in own:
        await recorder.delete(hub, NAMESPACE, namespace_object)
    if not recorder.check_mode:
        await _wait_for_namespaces(hub, [*execution, *own], warn)
    return identity


async def _is_shared(hub: Client, namespace: Object, warn: Callable[[str], None]) -> bool:
    """This cluster may be a member of another hub too, whose account or agent lives in a namespace of the same name."""
    name = namespace["metadata"]["name"]
    accounts = {found["metadata"]["name"] for found in await hub.list(SERVICE_ACCOUNT, name, metadata_only=True)}
    if others := sorted(accounts - {"default"}):
        warn(f"The namespace {name} was not deleted, because it holds the ServiceAccounts {', '.join(others)}.")
    return bool(others)


async def _free_leases(hub: Client, system_namespace: Object | None) -> set[str]:
    """The name of every Lease that an engine could take. Refuses if one is held."""
    leases = await _engine_leases(hub)
    for lease in leases:
        await _refuse_if_held(hub, lease)
    if system_namespace is None or is_terminating(system_namespace):
        return set()
    return {names.HUB_LEASE, *(lease["metadata"]["name"] for lease in leases)}


async def _engine_leases(hub: Client) -> list[Object]:
    leases = await hub.list(LEASE, names.SYSTEM_NAMESPACE)
    prefixes = (names.HUB_LEASE, names.member_lease(""))
    return [lease for lease in leases if lease["metadata"]["name"].startswith(prefixes)]


async def _refuse_if_held(hub: Client, lease: Object | None) -> None:
    holder = await live_holder(hub, lease)
    if lease and holder not in ("", _HOLDER):
        raise HubInUse(
            f"The hub is in use: {holder} holds the {ObjectKey.of(lease)}. Stop that reconciler, and run this again."
        )


@contextlib.asynccontextmanager
async def _holding(hub: Client, leases: Iterable[str]) -> AsyncIterator[Client]:
    """Gives a client that writes only while all these Leases are held."""
    electors = [LeaderElector(hub, name, _HOLDER) for name in leases]

    async def acquired() -> bool:
        for elector in electors:
            if elector.error:
                raise elector.error
            if not elector.held:
                await _refuse_if_held(hub, await hub.get(LEASE, names.SYSTEM_NAMESPACE, elector.name))
        return all(elector.held for elector in electors)

    def fence() -> None:
        for elector in electors:
            elector.check()

    async with contending(*electors):
        await poll_until(acquired, "the hub's Leases could not be acquired. Stop all reconcilers, and run this again.")
        yield hub.fenced(fence)


async def _remove_api(hub: Client, recorder: ChangeRecorder, installed: Mapping[str, Object]) -> None:
    # Credentials go first: without them, nothing that follows can reach a member.
    await _remove_credentials(hub, recorder)
    for resource in HUB_API:
        if definition := installed.get(resource.crd_name):
            if not recorder.check_mode:
                await _strip_all(hub, resource)
            await recorder.delete(hub, CRD, definition)

    async def gone() -> bool:
        return not await hub.list(CRD, labels=CRD_LABEL, metadata_only=True)

    if not recorder.check_mode:
        message = "some CRDs are still being deleted. Remove other tools' finalizers from their objects."
        await poll_until(gone, message, seconds=300)


async def _remove_credentials(hub: Client, recorder: ChangeRecorder) -> None:
    clusters = []
    with contextlib.suppress(NotServed):
        clusters = await hub.list(CLUSTER)
    for cluster in filter(is_pulled, clusters):
        await revoke_agent(hub, cluster["metadata"]["name"], recorder)
    referenced = set(map(secret_name, clusters))
    for secret in await hub.list(SECRET, names.CREDENTIALS_NAMESPACE, metadata_only=True):
        if is_own(secret) or secret["metadata"]["name"] in referenced:
            await recorder.delete(hub, SECRET, secret)


async def _strip_all(hub: Client, resource: Resource) -> None:
    with contextlib.suppress(NotServed):
        async for page in hub.pages(resource, metadata_only=True):
            await asyncio.gather(*(strip_finalizers(hub, resource, obj) for obj in page if has_own_finalizer(obj)))


async def _wait_for_namespaces(hub: Client, deleted: Iterable[Object], warn: Callable[[str], None]) -> None:
    uids = {namespace["metadata"]["uid"] for namespace in deleted}

    async def gone() -> bool:
        return uids.isdisjoint(found["metadata"]["uid"] for found in await hub.list(NAMESPACE, metadata_only=True))

    try:
        await poll_until(gone, "the hub's namespaces are still terminating. Is the namespace controller running?")
    except TimedOut as error:
        warn(str(error))
