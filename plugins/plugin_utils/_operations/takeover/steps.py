"""The steps of a takeover. Every refusal comes before the first of them.

Each step works from what it finds, so one that was cut short is finished by the next run. The hub's identity comes
last, and no engine starts without it.
"""

import contextlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..._api import names
from ..._api.field_errors import counted
from ..._api.kinds.hubs import KARMADA, HubIdentity, UnusableHub
from ..._api.objects import Object, ObjectKey
from ..._api.resources import API_SERVICE, CLUSTER, CONFIG_MAP, HUB_API
from ..._fleet.hub_identity import find_identity, has_karmadas_api
from ..._fleet.member_credentials import MemberCredentials
from ..._kube.client import Client, retry_on_conflict
from ..._planning.karmada.hub_objects import translated
from ..._planning.state.record_index import RecordIndex
from ..accounts import rbac
from ..hub.deletion_protection import install_protection
from ..hub.install import aggregated_cluster_api, require_native, require_valid_id
from ..hub.roles import hub_roles
from ..requests.recorder import ChangeRecorder
from ..requests.system_objects import ensure_system_namespaces
from ..snapshot import defined_kinds, read_stored
from . import clusters, definitions, hub_objects, member_objects, preflight
from .liveness import WATCH_SECONDS, ensure_karmada_idle, refuse_held_leases


@dataclass(frozen=True, slots=True)
class Takeover:
    """Converts a stopped Karmada control plane into a hub."""

    hub: Client
    recorder: ChangeRecorder
    display: Callable[[str], None]
    warn: Callable[[str], None]
    access: MemberCredentials = field(default_factory=MemberCredentials)
    allow_changes: bool = False
    watch_seconds: float = WATCH_SECONDS

    async def run(self, templates: str = "auto", hub_id: str | None = None) -> HubIdentity | None:
        """None where there is nothing to take over."""
        hub = self.hub
        require_valid_id(hub_id)
        record = await self._record()
        if await find_identity(hub):
            await self._clean_up(record)
            return None
        if record is None and not await has_karmadas_api(hub):
            return None
        await require_native(hub, templates)
        identity = HubIdentity.parse(record) if record else HubIdentity(hub_id or secrets.token_hex(8))
        if hub_id not in (None, identity.id):
            raise UnusableHub(f"The takeover was begun with the ID {identity.id}. Give that as id, or leave id out.")

        if not self.recorder.check_mode:
            self.display("making sure that Karmada's controllers are stopped")
            await ensure_karmada_idle(hub, self.watch_seconds, self.warn)
        await retry_on_conflict(lambda: self._convert(identity))
        await self.recorder.create(hub, CONFIG_MAP, identity.stored())
        if not self.recorder.check_mode:
            await self._clean_up(await self._record())
        else:
            self.recorder.note(f"delete the saved Clusters and the ConfigMap {names.TAKEOVER} on {hub.name}")
            await refuse_held_leases(hub)  # Last, so that check mode is possible while Karmada still runs.
        return identity

    async def _convert(self, identity: HubIdentity) -> None:
        hub, recorder = self.hub, self.recorder
        is_begun = await self._record() is not None
        fleet = await clusters.read(hub, is_begun=is_begun)
        crds = await definitions.read(hub)
        stored = await read_stored(hub, KARMADA, await defined_kinds(hub))
        stored = replace(stored, objects={**stored.objects, **{ObjectKey.of(each): each for each in fleet}})
        hub_snapshot = replace(stored, objects=translated(stored.objects))
        others = await hub_objects.read_others(hub, stored)
        works = RecordIndex(hub_snapshot.objects.values()).works
        retired = hub_objects.system_works(stored.objects)
        fleet = [hub_snapshot.objects[ObjectKey.of(each)] for each in fleet]

        preflight.refuse_invalid_objects(hub_snapshot)
        await rbac.check_ownership(hub, hub_roles())
        # Once a CRD is replaced, the takeover can only be finished.
        if not definitions.is_any_ours(crds):
            await preflight.check_first_run(hub_snapshot, retired, self.warn, allowed=self.allow_changes)
        await preflight.warn_of_leftovers(hub, others, fleet, self.warn)

        async with contextlib.AsyncExitStack() as connections:
            self.display(f"reading {counted(len(fleet), 'member')}")
            reached = await member_objects.reach_all(hub, fleet, works, self.access, connections, self.warn)
            fleet = [member.cluster for member in reached]

            await ensure_system_namespaces(hub, recorder)
            await rbac.ensure_present(hub, hub_roles(), recorder)
            await install_protection(hub, identity.templates, recorder)  # Before Karmada's webhook for it goes.
            await clusters.save(hub, recorder, fleet)
            if not is_begun:
                await recorder.create(hub, CONFIG_MAP, _record_of(identity))
            await definitions.remove_webhooks(hub, recorder)
            await definitions.replace(hub, recorder, crds, [each for each in HUB_API if each != CLUSTER])
            self.display(f"converting {counted(len(works), 'Work')}, and the objects on the members")
            for member in reached:
                await member_objects.convert(member, works, retired, identity.id, recorder)
        await hub_objects.convert(hub, recorder, stored.objects, hub_snapshot.objects)
        await hub_objects.disown(hub, recorder, others, stored.catalog)
        await recorder.delete(hub, API_SERVICE, await aggregated_cluster_api(hub))
        await definitions.replace(hub, recorder, crds, [CLUSTER])
        await clusters.restore(hub, recorder, fleet)

    async def _record(self) -> Object | None:
        return await self.hub.get(CONFIG_MAP, names.SYSTEM_NAMESPACE, names.TAKEOVER)

    async def _clean_up(self, record: Object | None) -> None:
        if record:
            await clusters.discard_saved(self.hub, self.recorder)
            await self.recorder.delete(self.hub, CONFIG_MAP, record)


def _record_of(identity: HubIdentity) -> Object:
    """It keeps the ID that members' objects are given, and says that every Cluster is saved."""
    stored = identity.stored()
    return {**stored, "metadata": {**stored["metadata"], "name": names.TAKEOVER}}
