"""Unjoins a member.

The Cluster is deleted first and held by a finalizer, which tells the engine to withdraw its Works. It goes last, so a
removal that was killed at any step is found and finished by the next run. The engine leaves that to this task,
because the Cluster says what is to become of its `workloads`.
"""

import asyncio
import contextlib
from dataclasses import dataclass

from ..._api import names
from ..._api.conditions import condition_holds
from ..._api.editing import with_value
from ..._api.errors import FlotillaError
from ..._api.field_errors import counted
from ..._api.kinds.clusters import as_joined, is_pulled, membership_of, with_membership
from ..._api.objects import Object, dig, is_terminating
from ..._api.resources import CLUSTER, LEASE, NAMESPACE, SECRET, WORK, Resource
from ..._fleet.hub_identity import read_identity
from ..._fleet.member_credentials import MemberCredentials, member_client, secret_name, unshared_secrets
from ..._fleet.probe import probe
from ..._kube.client import Client, retry_on_conflict
from ..._kube.discovery import Discovery
from ..._kube.errors import CredentialsError, Forbidden, KubeError, Unauthorized
from ..._planning.removal.protection import refuse_protected
from ..._planning.state.admission import template_of
from ..._runtime.leader_election import live_holder
from ..accounts import member_account
from ..accounts.agent import revoke_agent
from ..requests.recorder import ChangeRecorder
from ..requests.retry import poll_until
from ..requests.system_objects import remove_own_secret, strip_finalizers
from ..run.runner import Runner
from .drain import RemainingWorks, drain, works_on
from .registration import SERVICE_ACCOUNT

_FINALIZER_SECONDS = 10


class UnjoinBlocked(FlotillaError):
    """The member cannot be removed without leaving something behind."""


@dataclass(frozen=True, slots=True)
class Unjoin:
    """The removal of one member."""

    hub: Client
    recorder: ChangeRecorder
    name: str
    access: MemberCredentials
    force: bool

    async def run(self, runner: Runner, workloads: str | None) -> list[Object]:
        """Returns references to what stays on the member against the user's wish, which only `force` allows."""
        name, recorder = self.name, self.recorder
        identity = await read_identity(self.hub)
        cluster = await self.hub.get(CLUSTER, "", name)
        if cluster is None:
            return await self._remove_leftovers()
        refuse_protected([cluster])
        works = await works_on(self.hub, name)
        # Towards its end a removal gives up its own credentials, so one that is resumed there cannot ask for them.
        finishing = is_terminating(cluster) and not works
        problem = await self._why_unreachable(cluster)
        if problem and not (self.force or finishing):
            raise UnjoinBlocked(
                f"{problem} {name} was not removed, because its copies cannot be deleted or released. "
                "Try again when it is back, or give force: true to leave them behind."
            )
        keep = await retry_on_conflict(lambda: self._mark_as_leaving(workloads)) == "keep"
        await retry_on_conflict(lambda: self._withdraw_standalone_works(keep))

        remaining = RemainingWorks([]) if recorder.check_mode and not problem else await drain(runner, name, recorder)
        if remaining.works and not self.force:
            advice = "Run this again, or give force: true to leave them behind."
            raise UnjoinBlocked(f"{name} is leaving, but still holds {remaining.described(advice)}")
        left_behind = remaining.references
        await self._abandon(remaining.works)

        if membership_of(cluster).get("credentials") == SERVICE_ACCOUNT:
            if not problem:
                await member_account.revoke_stored(self.hub, cluster, self.access, identity.id, recorder)
            elif not (finishing and await self._is_revoked(cluster, identity.id)):
                if not self.force:
                    raise UnjoinBlocked(
                        f"{problem} {name} is leaving, but still has the hub's ServiceAccount. "
                        "Run this again when it is back, or give force: true to leave that behind."
                    )
                left_behind += member_account.account_references(identity.id)
        await self._remove_records(cluster)
        return left_behind

    async def _why_unreachable(self, cluster: Object) -> str:
        """Empty if the member is ready. A pull member is judged by its agent."""
        hub, name = self.hub, self.name
        if is_pulled(cluster):
            if not await live_holder(hub, await hub.get(LEASE, names.SYSTEM_NAMESPACE, names.member_lease(name))):
                return f"{name}: its agent is not running."
            return "" if condition_holds(cluster, "Ready") else f"{name}: its agent does not find it ready."
        try:
            member = await member_client(hub, cluster, self.access)
        except CredentialsError as error:
            return str(error)
        async with member:
            result = await probe(member, Discovery(member), dig(cluster, "spec", "id", default=""))
        return "" if result.ok else result.message

    async def _mark_as_leaving(self, workloads: str | None) -> str:
        """Returns what is to become of the copies."""
        stored = await self.hub.get(CLUSTER, "", self.name)
        if stored is None:
            raise UnjoinBlocked(f"{self.name} was deleted by someone else just now. Run this again.")
        wanted = stored if is_terminating(stored) else as_joined(stored)
        choice: str = workloads or membership_of(wanted).get("workloads", "keep")
        wanted = with_membership(wanted, membership_of(wanted) | {"workloads": choice})
        # An engine takes the choice off a Cluster that is not being deleted.
        marked = await self.recorder.update(self.hub, CLUSTER, stored, wanted)
        await self.recorder.delete(self.hub, CLUSTER, marked, locked=True)
        return choice

    async def _withdraw_standalone_works(self, keep: bool) -> None:
        """The engine withdraws the Works that it made. Those that users made go only when they are deleted."""
        for stored in await works_on(self.hub, self.name):
            if template_of(stored) is None and not is_terminating(stored):
                wanted = with_value(stored, ("spec", "preserveResourcesOnDeletion"), True) if keep else stored
                await self.recorder.delete(self.hub, WORK, await self.recorder.update(self.hub, WORK, stored, wanted))

    async def _abandon(self, works: list[Object]) -> None:
        """Finalizers go first, so that no engine finds a deleted Work to carry out."""
        if self.recorder.check_mode or not works:
            return
        hub, namespace = self.hub, names.execution_namespace(self.name)

        async def abandon(work: Object) -> None:
            await strip_finalizers(hub, WORK, work)
            if await hub.delete(WORK, namespace, work["metadata"]["name"], uid=work["metadata"]["uid"]):
                await strip_finalizers(hub, WORK, work)  # A running engine had put its finalizer back.

        await asyncio.gather(*map(abandon, works))
        self.recorder.note(f"abandon {counted(len(works), 'Work')} in {namespace} on {hub.name}")

    async def _is_revoked(self, cluster: Object, hub_id: str) -> bool:
        """Whether an earlier run got that far: then the token is refused, or already gone from the hub."""
        try:
            await member_account.revoke_stored(self.hub, cluster, self.access, hub_id, ChangeRecorder(check_mode=True))
        except KubeError as error:
            return isinstance(error, CredentialsError | Forbidden | Unauthorized)
        return False

    async def _remove_records(self, cluster: Object) -> None:
        hub, name, recorder = self.hub, self.name, self.recorder
        if is_pulled(cluster):
            await revoke_agent(hub, name, recorder)
        await self._delete(NAMESPACE, "", names.execution_namespace(name))
        for secret in unshared_secrets(cluster, await hub.list(CLUSTER)):
            await self._delete(SECRET, names.CREDENTIALS_NAMESPACE, secret)
        recorder.note(f"release Cluster {name} on {hub.name}")
        if recorder.check_mode:
            return
        await strip_finalizers(hub, CLUSTER, cluster)

        async def gone() -> bool:
            return await hub.get(CLUSTER, "", name) is None

        message = f"the Cluster {name} is still held by another tool's finalizer. See its metadata.finalizers."
        await poll_until(gone, message, _FINALIZER_SECONDS)
        await self._delete(LEASE, names.SYSTEM_NAMESPACE, names.member_lease(name))

    async def _remove_leftovers(self) -> list[Object]:
        """What a killed join, or the loss of the Cluster, left. Works record their copies, so they go only by force."""
        works = await works_on(self.hub, self.name)
        abandoned = works if self.force else []
        await self._abandon(abandoned)
        if self.name not in map(secret_name, await self.hub.list(CLUSTER)):
            await remove_own_secret(self.hub, self.name, self.recorder)
        # Whoever may not see roles cannot have made an agent's.
        with contextlib.suppress(Forbidden):
            await revoke_agent(self.hub, self.name, self.recorder)
        await self._delete(LEASE, names.SYSTEM_NAMESPACE, names.member_lease(self.name))
        if self.force or not works:
            await self._delete(NAMESPACE, "", names.execution_namespace(self.name))
        return RemainingWorks(abandoned).references

    async def _delete(self, resource: Resource, namespace: str, name: str) -> None:
        await self.recorder.delete(self.hub, resource, await self.hub.get(resource, namespace, name))
