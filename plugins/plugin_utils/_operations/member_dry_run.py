"""Dry-runs a preview's changes on the members, which alone know what they would refuse."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from .._api.definitions import defined_kind
from .._api.kinds.clusters import is_pulled
from .._api.kinds.works import Work
from .._api.objects import Object, ObjectKey, is_terminating
from .._api.ownership import Mark
from .._api.resources import CLUSTER, CRD, Resource
from .._fleet.hub_identity import read_identity
from .._fleet.member_credentials import MemberCredentials, member_client
from .._fleet.probe import PROBE_SECONDS
from .._fleet.replacement import ApplyRefused, CopyUpdate
from .._interpreters.interpreter import InterpreterError
from .._interpreters.lua import LuaPool
from .._interpreters.registry import Interpreters
from .._kube.applying import apply_object
from .._kube.client import Client
from .._kube.discovery import Catalog, Discovery
from .._kube.errors import ApiError, Conflict, Invalid, KubeError, NotFound, Unauthorized
from .._planning.member.adoption import is_ours_to_take, refusal
from .._planning.member.apply import apply_configuration
from .._planning.member.replacement import OutdatedCopy
from .._planning.removal.gate import RemovalRequest
from .._planning.simulation.changes import ChangeType, MemberChange
from .admission.dry_run import names_object
from .preview import Preview
from .requests.batch import gather_or_cancel, read_objects


async def dry_run_on_members(
    hub: Client, access: MemberCredentials, preview: Preview, only: Collection[ObjectKey] | None = None
) -> Preview:
    """`preview`, with what would be refused or replaced, and with the members that could not be asked."""
    by_cluster: dict[str, list[MemberChange]] = defaultdict(list)
    for change in preview.changes:
        if change.work and preview.snapshot.is_ready(change.cluster) and (only is None or change.key in only):
            by_cluster[change.cluster].append(change)
    if not by_cluster or preview.coverage.view.is_confined:
        return preview
    hub_id = (await read_identity(hub)).id
    checked: dict[tuple[str, ObjectKey], MemberChange] = {}
    unchecked: dict[str, str] = {}

    async def ask(name: str, interpreters: Interpreters) -> None:
        try:
            cluster = await hub.get(CLUSTER, "", name)
            if cluster is None or is_pulled(cluster):
                unchecked[name] = "only its agent can reach it"
                return
            async with await member_client(hub, cluster, access) as member:
                async with member.deadline(PROBE_SECONDS):
                    catalog = await Discovery(member).refresh()
                changes = await _MemberDryRun(member, catalog, hub_id, interpreters, by_cluster[name]).run()
            checked.update({(name, change.key): change for change in changes})
        except (KubeError, TimeoutError) as error:
            unchecked[name] = str(error).removeprefix(f"{name}: ") or "it does not answer"

    with LuaPool() as lua:
        await gather_or_cancel(partial(ask, interpreters=preview.snapshot.interpreters.using(lua)), by_cluster)
    changes = [checked.get((change.cluster, change.key), change) for change in preview.changes]
    return replace(preview, changes=changes, unchecked=unchecked)


@dataclass(frozen=True, slots=True)
class _MemberDryRun:
    member: Client
    catalog: Catalog
    hub_id: str
    interpreters: Interpreters
    changes: Sequence[MemberChange]

    async def run(self) -> list[MemberChange]:
        """A kind whose CRD is among the changes cannot be judged before that has arrived."""
        definitions = (each.after for each in self.changes if each.after and each.key.group_kind == CRD.group_kind)
        redefined = set(map(defined_kind, definitions))
        served = [
            (resource, change, change.work)
            for change in self.changes
            if change.work and change.key.group_kind not in redefined
            if (resource := self.catalog.find(change.subject["apiVersion"], change.key.kind))
        ]
        live = await read_objects(self.member, ((resource, change.key) for resource, change, _work in served))
        return await gather_or_cancel(lambda each: self._check(*each, live.get(each[1].key)), served)

    async def _check(self, resource: Resource, change: MemberChange, work: Work, live: Object | None) -> MemberChange:
        try:
            outcome = await self._dry_run(resource, work, live)
        except Unauthorized:
            raise
        except ApiError as error:
            if self._is_premature(change, error):
                return change
            refused = ApplyRefused.by(error, resource.group_kind)
        except ApplyRefused as error:
            refused = error
        except InterpreterError as error:
            refused = ApplyRefused(str(error), for_good=False)
        else:
            return replace(change, action=ChangeType.REPLACE) if isinstance(outcome, RemovalRequest) else change
        return replace(change, refusal=str(refused), refused_for_good=refused.for_good)

    async def _dry_run(self, resource: Resource, work: Work, live: Object | None) -> Object | RemovalRequest | None:
        manifest, mark = work.manifests[0], Mark(self.hub_id, work.name)
        is_foreign = live is not None and not is_ours_to_take(live, mark, other_work_exists=False)
        if live and is_foreign and (why := refusal(live, mark, overwrite=work.overwrite, was_ours=False)):
            raise ApplyRefused(why, for_good=False)
        if is_terminating(live) if live else work.finished:
            return None
        configure = partial(apply_configuration, retain_replicas=work.retain_replicas, ignored=work.drift.ignored)
        wanted = await asyncio.to_thread(configure, manifest, live, mark, self.interpreters)
        apply = partial(apply_object, self.member, resource, wanted.body, dry_run=True)
        if live is None:
            return await apply()
        return await CopyUpdate(self.member, resource, OutdatedCopy(live, manifest, work, mark)).attempt(apply)

    def _is_premature(self, change: MemberChange, error: ApiError) -> bool:
        """It lacks its namespace, or admission looks for another object that is about to arrive."""
        if isinstance(error, Invalid):
            return False
        arriving = (each.key for each in self.changes if each.key.kind != change.key.kind)
        return isinstance(error, NotFound | Conflict) or any(names_object(error, key) for key in arriving)
