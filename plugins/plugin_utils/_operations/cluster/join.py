"""Joins a member, or changes one that is joined. Every refusal comes before the first write.

The Cluster is written after everything that it needs, so an engine never sees one that is half joined.
"""

import contextlib
from dataclasses import dataclass, field
from typing import TypeAlias

from ..._api import names
from ..._api.conditions import find_condition
from ..._api.errors import InvalidInput
from ..._api.kinds.clusters import as_joined, is_pulled, membership_of
from ..._api.objects import Object, dig, is_terminating
from ..._api.resources import CLUSTER, CLUSTER_TAINT_POLICY
from ..._api.validation.own_kinds import validate
from ..._fleet.capacity import measure
from ..._fleet.hub_identity import read_identity
from ..._fleet.member_credentials import MemberCredentials, member_client
from ..._fleet.probe import PROBE_SECONDS, cluster_id, probe, probed_status
from ..._kube.client import Client, retry_on_conflict
from ..._kube.discovery import Discovery
from ..._kube.errors import CredentialsError, Forbidden, KubeError, Unauthorized
from ..._planning.clusters.readiness import unknown_status
from ..accounts import member_account
from ..accounts.agent import AgentFile, revoke_agent
from ..requests.recorder import ChangeRecorder
from ..requests.system_objects import OWN_LABELS, ensure_namespace, remove_own_secret, strip_finalizers
from .registration import LOCAL, SERVICE_ACCOUNT, PullRegistration, PushRegistration, check_identity, checked_source
from .spec import ClusterSpecUpdate

_Registration: TypeAlias = PushRegistration | PullRegistration


@dataclass(frozen=True, slots=True)
class Membership:
    """A request to join or change a member."""

    name: str
    spec_update: ClusterSpecUpdate = field(default_factory=ClusterSpecUpdate)
    access: MemberCredentials = field(default_factory=MemberCredentials)
    """Its kubeconfig is also the one to join with."""
    context: str | None = None
    credentials: str | None = None
    rebuilt: bool = False
    pulls: bool | None = None
    """None leaves a joined member as it is."""
    member_id: str | None = None
    agent: AgentFile | None = None

    def __post_init__(self) -> None:
        """The hub would refuse the same, but quote a regular expression."""
        validate(self.spec_update.applied_to(CLUSTER.new(self.name), (), now=0))


async def join(hub: Client, membership: Membership, recorder: ChangeRecorder) -> Object:
    """Returns the Cluster as it is, or in check mode would be."""
    identity = await read_identity(hub)
    stored = await _stored(hub, membership.name)
    if is_pulled(stored) if membership.pulls is None else membership.pulls:
        return await _join_pull_member(hub, membership, stored, identity.id, recorder)
    if membership.agent or membership.member_id:
        raise InvalidInput(f"{membership.name}: agent_kubeconfig and member_id need sync_mode: pull.")
    if not _brings_credentials(membership, stored):
        return await retry_on_conflict(lambda: _write(hub, membership, None, recorder))

    mode = membership.credentials or _mode(stored) or SERVICE_ACCOUNT
    context = membership.context or (membership_of(stored).get("context") if mode == LOCAL else None)
    source = checked_source(membership.name, mode, membership.access.local(context))
    async with Client(source, name=membership.name, timeout=PROBE_SECONDS) as member:
        registration = PushRegistration(membership.name, mode, source, member, await cluster_id(member))
        await check_identity(hub, registration, rebuilt=membership.rebuilt)
        await retry_on_conflict(lambda: _dry_run(hub, membership, registration))

        await retry_on_conflict(lambda: registration.store(hub, identity.id, recorder))
        if is_pulled(stored):
            await revoke_agent(hub, membership.name, recorder)
        renewed = bool(recorder.changes)
        await ensure_namespace(hub, names.execution_namespace(membership.name), recorder, OWN_LABELS)
        cluster = await _register(hub, membership, registration, recorder, is_new=stored is None)
        await registration.remove_unused_credentials(hub, identity.id, recorder)

    another = dig(stored, "spec", "id") != registration.member_id
    if not recorder.check_mode and (renewed or another or find_condition(cluster, "Ready") is None):
        return await _record_first_probe(hub, cluster, membership.access, recorder)
    return cluster


async def _join_pull_member(
    hub: Client, membership: Membership, stored: Object | None, hub_id: str, recorder: ChangeRecorder
) -> Object:
    name, agent = membership.name, membership.agent
    if membership.credentials:
        raise InvalidInput(f"{name}: the hub keeps no credentials for a pull member, so leave credentials out.")
    if agent:
        agent.token()
    elif not is_pulled(stored):
        raise InvalidInput(f"{name}: give agent_kubeconfig, the file that is to hold its agent's credential.")
    registration = PullRegistration(name, await _pull_member_id(membership, stored))
    await check_identity(hub, registration, rebuilt=membership.rebuilt)
    await retry_on_conflict(lambda: _dry_run(hub, membership, registration))

    await ensure_namespace(hub, names.execution_namespace(name), recorder, OWN_LABELS)
    if agent:
        await agent.ensure_present(hub, recorder)
    if stored and _mode(stored) == SERVICE_ACCOUNT:
        # A token that is refused was revoked by a run that got no further.
        with contextlib.suppress(CredentialsError, Forbidden, Unauthorized):
            await member_account.revoke_stored(hub, stored, membership.access, hub_id, recorder)
    cluster = await _register(hub, membership, registration, recorder, is_new=stored is None)
    await remove_own_secret(hub, name, recorder)

    known = find_condition(cluster, "Ready") and dig(stored, "spec", "id") == registration.member_id
    if known or recorder.check_mode:
        return cluster
    # A Cluster with no status would count as ready.
    status = unknown_status(cluster, "AwaitingAgent", f"{name}: its agent has not reported yet.", hub.now())
    return await hub.merge_patch(CLUSTER, "", name, {"status": status}, subresource="status")


async def _pull_member_id(membership: Membership, stored: Object | None) -> str:
    """The agent checks it, and so never writes to a cluster that it was pointed at by mistake."""
    if membership.member_id:
        return membership.member_id
    access, known = membership.access, dig(stored, "spec", "id")
    asked_to_check = access.local_kubeconfig is not None or membership.context
    if asked_to_check and not (known and membership.spec_update.state == "drained"):
        async with Client(access.local(membership.context), name=membership.name, timeout=PROBE_SECONDS) as member:
            return await cluster_id(member)
    if not known or membership.rebuilt:
        raise InvalidInput(
            f"{membership.name}: say which cluster it is, with member_kubeconfig or member_context, or with member_id "
            "if it cannot be reached from here."
        )
    return str(known)


async def _stored(hub: Client, name: str) -> Object | None:
    stored = await hub.get(CLUSTER, "", name)
    if stored and is_terminating(stored):
        raise InvalidInput(f"{name} is being removed. Finish that with state: absent, and then join it again.")
    return stored


def _mode(cluster: Object | None) -> str | None:
    mode: str | None = membership_of(cluster).get("credentials")
    return mode


def _brings_credentials(membership: Membership, stored: Object | None) -> bool:
    needed = stored is None or is_pulled(stored) or membership.rebuilt
    needed = needed or membership.credentials not in (None, _mode(stored))
    has_kubeconfig = membership.access.local_kubeconfig is not None
    if needed and not (has_kubeconfig or membership.context):
        # The current context is whichever cluster the user last looked at, so it is never joined by default.
        cause = "is not joined" if stored is None else "needs new credentials"
        raise InvalidInput(f"{membership.name} {cause}. Give member_kubeconfig, member_context, or both.")
    # A drain must work on a member that is down, and takes a kubeconfig for the sake of the other members.
    return needed or (membership.spec_update.state != "drained" and bool(has_kubeconfig or membership.context))


async def _draft(
    hub: Client, membership: Membership, registration: _Registration | None
) -> tuple[Object | None, Object]:
    """The Cluster as it is stored, and as it is wanted."""
    stored = await _stored(hub, membership.name)
    if stored is None and registration is None:
        raise InvalidInput(f"{membership.name} was removed while it was being changed. Join it again.")
    policy_taints = {
        (taint["key"], taint["effect"])
        for policy in await hub.list(CLUSTER_TAINT_POLICY)
        for taint in dig(policy, "spec", "taints", default=())
    }
    wanted = membership.spec_update.applied_to(stored or CLUSTER.new(membership.name), policy_taints, hub.now())
    return stored, as_joined(registration.applied_to(wanted) if registration else wanted)


async def _dry_run(hub: Client, membership: Membership, registration: _Registration | None) -> None:
    """Has the hub refuse the Cluster now, if it will, and not after the member has been written to."""
    stored, wanted = await _draft(hub, membership, registration)
    if stored is None:
        await hub.create(CLUSTER, wanted, dry_run=True)
    elif wanted != stored:
        await hub.replace(CLUSTER, wanted, dry_run=True)


async def _write(
    hub: Client, membership: Membership, registration: _Registration | None, recorder: ChangeRecorder
) -> Object:
    if recorder.check_mode:
        await _dry_run(hub, membership, registration)
    stored, wanted = await _draft(hub, membership, registration)
    if stored is None:
        return await recorder.create(hub, CLUSTER, wanted)
    return await recorder.update(hub, CLUSTER, stored, wanted)


async def _register(
    hub: Client, membership: Membership, registration: _Registration, recorder: ChangeRecorder, *, is_new: bool
) -> Object:
    """Two forks can join one cluster under two names at the same moment. At least one sees the other here."""
    cluster = await retry_on_conflict(lambda: _write(hub, membership, registration, recorder))
    if is_new and not recorder.check_mode:
        try:
            await check_identity(hub, registration, rebuilt=False)
        except InvalidInput:
            await recorder.delete(hub, CLUSTER, cluster)
            await strip_finalizers(hub, CLUSTER, cluster)
            await remove_own_secret(hub, registration.name, recorder)
            raise
    return cluster


async def _record_first_probe(
    hub: Client, cluster: Object, access: MemberCredentials, recorder: ChangeRecorder
) -> Object:
    name, began = cluster["metadata"]["name"], hub.now()
    capacity = None
    async with await member_client(hub, cluster, access) as member:
        result = await probe(member, Discovery(member), cluster["spec"]["id"])
        if result.ok:
            # Narrow credentials may not list Pods. Capacity is then unknown, which is not the same as none.
            with contextlib.suppress(KubeError):
                capacity = await measure(member, cluster["spec"].get("resourceModels") or ())

    async def attempt() -> Object:
        current = await _stored(hub, name) or cluster
        probed = {**current, "status": probed_status(current, result, result.ok, capacity, began)}
        return await hub.replace(CLUSTER, probed, subresource="status")

    recorded = await retry_on_conflict(attempt)
    recorder.note(f"record the state of {name}")
    return recorded
