"""The preflight checks and warnings of a takeover. All of them come before the first write."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from ..._api import names
from ..._api.editing import without
from ..._api.errors import InvalidInput
from ..._api.field_errors import explain, refuse
from ..._api.kinds.clusters import is_pulled
from ..._api.kinds.hubs import UnusableHub
from ..._api.kinds.karmada import is_karmadas_group
from ..._api.kinds.works import Withdrawal, Work
from ..._api.objects import GroupKind, Object, ObjectKey, dig, is_terminating
from ..._api.resources import API_SERVICE, BINDING_KINDS, CLUSTER, OWN_KINDS, WORK
from ..._api.validation.own_kinds import validate
from ..._kube.client import Client
from ..._planning.member.diff import status_differences
from ..._planning.removal.mass_deletion import Count
from ..._planning.simulation.changes import ChangeType, MemberChange
from ..._planning.state.record_index import RecordIndex
from ..preview import Preview
from ..snapshot import HubSnapshot

_WRITTEN_BY_USERS = OWN_KINDS - {WORK.group_kind, *BINDING_KINDS}
_SERVICE_EXPORT = GroupKind("multicluster.x-k8s.io", "ServiceExport")


def refuse_invalid_objects(hub_snapshot: HubSnapshot) -> None:
    """Our CRDs would prune a field that they do not know, and refuse any later edit of an object that is invalid."""
    unread = [
        f"the templates of the kind {kind} cannot be read: {why}"
        for kind, why in hub_snapshot.coverage.unreadable.items()
    ]
    rejected = [each.message for each in RecordIndex(hub_snapshot.objects.values()).rejections.values()]
    refuse([*unread, *rejected, *_validation_errors(hub_snapshot)], "Nothing was changed. Fix these on Karmada first.")


def _validation_errors(hub_snapshot: HubSnapshot) -> Iterator[str]:
    for key, obj in hub_snapshot.objects.items():
        if key.group_kind == CLUSTER.group_kind and is_terminating(obj):
            yield f"{key} is being unjoined: let Karmada finish that"
        elif key.group_kind in _WRITTEN_BY_USERS and not is_terminating(obj):
            try:
                validate(without(obj, "status"))
            except InvalidInput as error:
                yield str(error)


async def check_first_run(
    hub_snapshot: HubSnapshot, retired: Collection[ObjectKey], warn: Callable[[str], None], *, allowed: bool
) -> None:
    """Refuses if our engine's first run would do more to the members than the removals that Karmada owes."""
    objects = {key: obj for key, obj in hub_snapshot.objects.items() if key not in retired}
    preview = await asyncio.to_thread(Preview.of, objects, hub_snapshot.coverage, hub_snapshot.clock)
    for warning in preview.warnings:
        warn(warning)
    unexpected = [_described(change) for change in preview.changes if not _is_expected(change, preview)]
    withdrawn = [work for work in RecordIndex(objects.values()).works if work.withdrawal]
    if _is_mass_deletion(withdrawn, objects):
        unexpected += map(_removal, withdrawn)
    if unexpected and not allowed:
        raise UnusableHub(
            "Nothing was changed: after the takeover, the first run would change what the members hold. See why with "
            f"flotilla.kube.plan, and remove the cause or set allow_changes: true.\n{explain(unexpected)}"
        )
    if changes := [*map(_described, preview.changes), *map(_removal, withdrawn)]:
        warn(f"The first run after the takeover will change the members.\n{explain(changes)}")


def _is_expected(change: MemberChange, preview: Preview) -> bool:
    outcome = preview.outcomes.get(change.key)
    if outcome is None:
        return True  # A standalone Work is applied as it is, so nothing in it is unexpected.
    workload = outcome.first.workload
    if change.action in (ChangeType.DELETE, ChangeType.RELEASE):
        if workload.binding is None:
            return workload.template is None
        # Karmada keeps a binding's copies even if the template is gone, as after a deletion with --cascade=orphan.
        return change.cluster not in workload.binding.targets
    # Karmada keeps no copy of a divided workload at 0 replicas.
    return change.action is ChangeType.CREATE and outcome.last.binding.replicas == 0


def _described(change: MemberChange) -> str:
    """It names fields, and no value."""
    if change.action is not ChangeType.UPDATE or change.before is None:
        return str(change)
    paths = (difference.path for difference in status_differences(change.after, change.before, root=""))
    return f"{change}: {', '.join(paths)}"


def _is_mass_deletion(withdrawn: Sequence[Work], stored: Collection[ObjectKey]) -> bool:
    """These Works have no binding, so the engine would remove their objects without the mass-deletion check."""
    going = {work.key for work in withdrawn if work.withdrawal is not Withdrawal.KEEP}
    return Count(len(going), len(going) + sum(key.group_kind in BINDING_KINDS for key in stored)).exceeded


def _removal(work: Work) -> str:
    change = ChangeType.RELEASE if work.withdrawal is Withdrawal.KEEP else ChangeType.DELETE
    return f"{change} {work.key} on {work.cluster}"


async def warn_of_leftovers(
    hub: Client, others: Collection[ObjectKey], clusters: Sequence[Object], warn: Callable[[str], None]
) -> None:
    kinds = Counter(key.group_kind for key in others if key.group_kind not in OWN_KINDS)
    for kind, count in sorted(kinds.items()):
        if is_karmadas_group(kind.group) or kind == _SERVICE_EXPORT:
            warn(f"{kind.kind} is not implemented. Its objects ({count}) stay on the hub, and nothing acts on them.")
    for api in await hub.list(API_SERVICE):
        is_karmadas = dig(api, "spec", "service", "namespace") == names.SYSTEM_NAMESPACE
        if is_karmadas and api["spec"]["group"] != CLUSTER.group_kind.group:
            warn(f"The {ObjectKey.of(api)} stays. Delete it when you stop its server, or no namespace can be deleted.")
    for name in (cluster["metadata"]["name"] for cluster in clusters if is_pulled(cluster)):
        warn(f"{name} is a pull member: nothing reaches it until an agent of flotilla.kube runs beside it.")
