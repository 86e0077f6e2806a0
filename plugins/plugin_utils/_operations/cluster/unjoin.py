"""Unjoins a member.

The Cluster is deleted first and held by a finalizer, which tells the engine to withdraw its Works. It goes last, so a
removal that was killed at any step is found and finished by the next run.
"""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import dataclass

from ..._api import names
from ..._api.conditions import condition_holds
from ..._api.errors import FlotillaError
from ..._api.kinds.clusters import is_pulled
from ..._api.kinds.hubs import CLUSTER_FINALIZER
from ..._api.objects import Object, ObjectKey, clone, dig, is_terminating
from ..._api.resources import CLUSTER, LEASE, NAMESPACE, SECRET, WORK
from ..._fleet.hub_identity import read_identity
from ..._fleet.member_credentials import MemberCredentials, member_client, secret_name
from ..._fleet.probe import NOT_REACHABLE, READY, ProbeResult, probe
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._kube.errors import CredentialsError, Forbidden, KubeError, Unauthorized
from ..._planning.state.admission import template_of
from ..._runtime.leader_election import live_holder
from ..accounts import member_account
from ..accounts.agent import revoke_agent
from ..requests.recorder import ChangeRecorder
from ..requests.retry import poll_until, retry_on_conflict
from ..requests.system_objects import remove_own_secret, strip_finalizers
from .drain import Drain, RemainingWorks
from .registration import SERVICE_ACCOUNT

_FINALIZER_SECONDS = 10


class UnjoinBlocked(FlotillaError):
    """The member cannot be removed without leaving something behind."""


@dataclass(frozen=True, slots=True)
class UnjoinRequest:
    """A request to unjoin a member."""

    name: str
    access: MemberCredentials
    workloads: str | None = None
    force: bool = False


async def unjoin(hub: Client, request: UnjoinRequest, drain: Drain, recorder: ChangeRecorder) -> list[Object]:
    """Returns references to what stays on the member against the user's wish, which only `force` allows."""
    name = request.name
    identity = await read_identity(hub)
    cluster = await hub.get(CLUSTER, "", name)
    if cluster is None:
        await _remove_leftovers(hub, name, recorder)
        return []

    works = (await RemainingWorks.read(hub, name)).works
    # Towards its end a removal gives up its own credentials, so one that is resumed there cannot ask for them.
    finishing = is_terminating(cluster) and not works
    probed = await _probe(hub, cluster, request.access)
    if not (probed.ok or request.force or finishing):
        raise UnjoinBlocked(
            f"{probed.message} {name} was not removed, because its copies cannot be deleted or released. "
            "Try again when it is back, or give force: true to leave them behind."
        )

    keep = await retry_on_conflict(lambda: _mark_as_leaving(hub, request, recorder)) == "keep"
    await retry_on_conflict(lambda: _withdraw_standalone_works(hub, name, keep, recorder))
    remaining = RemainingWorks([]) if recorder.check_mode and probed.ok else await drain.run(recorder)
    if remaining.works and not request.force:
        advice = "Run this again, or give force: true to leave them behind."
        raise UnjoinBlocked(f"{name} is leaving, but still holds {remaining.described(advice)}")
    left_behind = remaining.references
    await _abandon(hub, remaining.works, recorder)
    if dig(cluster, "spec", "flotilla", "credentials") == SERVICE_ACCOUNT:
        if probed.ok:
            await _revoke(hub, cluster, request.access, identity.id, recorder)
        elif not (finishing and await _is_revoked(hub, cluster, request.access, identity.id)):
            left_behind += _unrevoked(request, probed, identity.id)
    await _remove_records(hub, cluster, recorder)
    return left_behind


async def _probe(hub: Client, cluster: Object, access: MemberCredentials) -> ProbeResult:
    if is_pulled(cluster):
        return await _probe_through_agent(hub, cluster)
    try:
        member = await member_client(hub, cluster, access)
    except CredentialsError as error:
        return ProbeResult.failed(error)
    async with member:
        return await probe(member, Discovery(member), dig(cluster, "spec", "id", default=""))


async def _probe_through_agent(hub: Client, cluster: Object) -> ProbeResult:
    name = cluster["metadata"]["name"]
    if not await live_holder(hub, await hub.get(LEASE, names.SYSTEM_NAMESPACE, names.member_lease(name))):
        return ProbeResult(False, False, NOT_REACHABLE, f"{name}: its agent is not running.")
    if not condition_holds(cluster, "Ready"):
        return ProbeResult(False, False, NOT_REACHABLE, f"{name}: its agent does not find it ready.")
    return ProbeResult(True, True, READY, "")


async def _mark_as_leaving(hub: Client, request: UnjoinRequest, recorder: ChangeRecorder) -> str:
    """Returns what is to become of the copies."""
    stored = await hub.get(CLUSTER, "", request.name)
    if stored is None:
        raise UnjoinBlocked(f"{request.name} was deleted by someone else just now. Run this again.")
    wanted = clone(stored)
    flotilla = wanted.setdefault("spec", {}).setdefault("flotilla", {})
    if is_terminating(stored):
        flotilla["workloads"] = request.workloads or flotilla.get("workloads", "keep")
    else:
        flotilla["workloads"] = request.workloads or "keep"
        finalizers = wanted["metadata"].get("finalizers", [])
        wanted["metadata"]["finalizers"] = list(dict.fromkeys([*finalizers, CLUSTER_FINALIZER]))
    await recorder.delete(hub, CLUSTER, await recorder.update(hub, CLUSTER, stored, wanted))
    return str(flotilla["workloads"])


async def _withdraw_standalone_works(hub: Client, cluster: str, keep: bool, recorder: ChangeRecorder) -> None:
    """The engine withdraws the Works that it made. Those that users made go only when they are deleted."""
    for stored in (await RemainingWorks.read(hub, cluster)).works:
        if template_of(stored) is None and not is_terminating(stored):
            wanted = clone(stored)
            if keep:
                wanted.setdefault("spec", {})["preserveResourcesOnDeletion"] = True
            await recorder.delete(hub, WORK, await recorder.update(hub, WORK, stored, wanted))


async def _abandon(hub: Client, works: list[Object], recorder: ChangeRecorder) -> None:
    """Finalizers go first, so that no engine finds a deleted Work to carry out."""
    if recorder.check_mode:
        return

    async def abandon(work: Object) -> None:
        key = ObjectKey.of(work)
        await strip_finalizers(hub, WORK, work)
        if await hub.delete(WORK, key.namespace, key.name, uid=work["metadata"]["uid"]):
            await strip_finalizers(hub, WORK, work)  # A running engine had put its finalizer back.

    await asyncio.gather(*map(abandon, works))
    if works:
        recorder.note(f"abandon {len(works)} Works in {works[0]['metadata']['namespace']} on {hub.name}")


async def _revoke(
    hub: Client, cluster: Object, access: MemberCredentials, hub_id: str, recorder: ChangeRecorder
) -> None:
    async with await member_client(hub, cluster, access) as member:
        await member_account.revoke(member, hub_id, recorder)


async def _is_revoked(hub: Client, cluster: Object, access: MemberCredentials, hub_id: str) -> bool:
    """Whether an earlier run got that far: then the token is refused, or already gone from the hub."""
    try:
        await _revoke(hub, cluster, access, hub_id, ChangeRecorder(check_mode=True))
    except KubeError as error:
        return isinstance(error, CredentialsError | Forbidden | Unauthorized)
    return False


def _unrevoked(request: UnjoinRequest, probed: ProbeResult, hub_id: str) -> list[Object]:
    if not request.force:
        raise UnjoinBlocked(
            f"{probed.message} {request.name} is leaving, but still has the hub's ServiceAccount. "
            "Run this again when it is back, or give force: true to leave that behind."
        )
    return member_account.account_references(hub_id)


async def _remove_records(hub: Client, cluster: Object, recorder: ChangeRecorder) -> None:
    name = cluster["metadata"]["name"]
    if is_pulled(cluster):
        await revoke_agent(hub, name, recorder)
    await recorder.delete(hub, NAMESPACE, await hub.get(NAMESPACE, "", names.execution_namespace(name)))
    if (secret := secret_name(cluster)) and secret not in await _secrets_of_others(hub, name):
        await recorder.delete(hub, SECRET, await hub.get(SECRET, names.CREDENTIALS_NAMESPACE, secret))
    recorder.note(f"release Cluster {name} on {hub.name}")
    if recorder.check_mode:
        return
    await strip_finalizers(hub, CLUSTER, cluster)

    async def gone() -> bool:
        return await hub.get(CLUSTER, "", name) is None

    message = f"the Cluster {name} is still held by another tool's finalizer. See its metadata.finalizers."
    await poll_until(gone, message, _FINALIZER_SECONDS)
    await _remove_lease(hub, name, recorder)


async def _remove_lease(hub: Client, name: str, recorder: ChangeRecorder) -> None:
    await recorder.delete(hub, LEASE, await hub.get(LEASE, names.SYSTEM_NAMESPACE, names.member_lease(name)))


async def _remove_leftovers(hub: Client, name: str, recorder: ChangeRecorder) -> None:
    """What a join that was killed, or `kubectl delete cluster`, left. Works stay, as the record of their copies."""
    if name not in await _secrets_of_others(hub, name):
        await remove_own_secret(hub, name, recorder)
    # Whoever may not see roles cannot have made an agent's.
    with contextlib.suppress(Forbidden):
        await revoke_agent(hub, name, recorder)
    await _remove_lease(hub, name, recorder)
    if not (await RemainingWorks.read(hub, name)).works:
        await recorder.delete(hub, NAMESPACE, await hub.get(NAMESPACE, "", names.execution_namespace(name)))


async def _secrets_of_others(hub: Client, name: str) -> set[str | None]:
    return {secret_name(cluster) for cluster in await hub.list(CLUSTER) if cluster["metadata"]["name"] != name}
