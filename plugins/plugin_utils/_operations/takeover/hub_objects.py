"""Stores the translation of the control plane's objects. They are counted, not listed: there can be thousands."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence

from ..._api.field_errors import counted
from ..._api.kinds.hubs import UnusableHub
from ..._api.kinds.karmada import is_system_work
from ..._api.objects import GroupKind, Object, ObjectKey, dig
from ..._api.resources import BINDING, CLUSTER, CLUSTER_BINDING, WORK, Resource
from ..._fleet.scan import scan_labelled
from ..._kube.client import Client, is_gone
from ..._kube.discovery import Catalog
from ..._planning.karmada.hub_objects import disowned, speaking_of
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder
from ..snapshot import HubSnapshot
from .patching import amend_metadata, past_webhooks

_RECORDS = {resource.group_kind: resource for resource in (WORK, BINDING, CLUSTER_BINDING)}
# Events are many, and a list of Endpoints draws a warning.
_UNLIKELY_TEMPLATES = (GroupKind("", "Event"), GroupKind("events.k8s.io", "Event"), GroupKind("", "Endpoints"))


async def read_others(hub: Client, hub_snapshot: HubSnapshot) -> Mapping[ObjectKey, Object]:
    """The metadata of all that the control plane holds besides Clusters, bindings and Works.

    It reads every kind, since a template keeps Karmada's marks after its policy and its binding have gone.
    """
    catalog = hub_snapshot.catalog
    passed_over = {*_RECORDS, CLUSTER.group_kind, *_UNLIKELY_TEMPLATES} - hub_snapshot.coverage.listed
    readable = Catalog(
        resource
        for resource in catalog.resources
        if resource.group_kind not in passed_over and resource.api_version not in catalog.failed
    )
    found = await scan_labelled(hub, readable, "")
    if found.scan_errors:
        raise UnusableHub(f"On the hub, {found.scan_errors} Nothing was changed.")
    return found.objects


def system_works(stored: Mapping[ObjectKey, Object]) -> frozenset[ObjectKey]:
    return frozenset(key for key, obj in stored.items() if key.group_kind == WORK.group_kind and is_system_work(obj))


async def convert(
    hub: Client, recorder: ChangeRecorder, stored: Mapping[ObjectKey, Object], wanted: Mapping[ObjectKey, Object]
) -> None:
    """Works go first: until they are marked for removal, a binding that is being deleted is the only record of that."""

    async def rewrite(key: ObjectKey) -> None:
        await _store(hub, _RECORDS[key.group_kind], wanted[key])

    async def remove(key: ObjectKey) -> None:
        resource = _RECORDS[key.group_kind]
        await amend_metadata(hub, resource, stored[key], disowned)
        await hub.delete(resource, key.namespace, key.name, uid=stored[key]["metadata"]["uid"])

    retired = system_works(stored)
    for kind in _RECORDS:
        keys = [key for key in stored if key.group_kind == kind]
        obsolete = [key for key in keys if key in retired or key not in wanted]
        staying = set(keys).difference(obsolete)
        changed = sorted(key for key in staying if stored[key] != wanted[key])
        await for_each(hub, recorder, "convert", rewrite, changed)
        await for_each(hub, recorder, "remove", remove, obsolete)


async def disown(hub: Client, recorder: ChangeRecorder, others: Mapping[ObjectKey, Object], catalog: Catalog) -> None:
    async def amend(key: ObjectKey) -> None:
        if resource := catalog.find(others[key]["apiVersion"], key.kind):
            await amend_metadata(hub, resource, others[key], disowned)

    marked = [key for key, obj in others.items() if disowned(obj) != obj]
    await for_each(hub, recorder, "clear Karmada's marks from", amend, marked)


async def for_each(
    server: Client,
    recorder: ChangeRecorder,
    verb: str,
    write: Callable[[ObjectKey], Awaitable[None]],
    keys: Sequence[ObjectKey],
) -> None:
    if not recorder.check_mode:
        await gather_or_cancel(write, keys)
    for kind, count in sorted(Counter(key.kind for key in keys).items()):
        recorder.note(f"{verb} {counted(count, f'{kind} object')} on {server.name}")


async def _store(hub: Client, resource: Resource, wanted: Object) -> None:
    """For a moment after a CRD is replaced, a server still prunes by the old one."""
    metadata = dict(wanted["metadata"])

    async def write() -> bool:
        reply = await hub.replace(resource, {**wanted, "metadata": metadata})
        metadata["resourceVersion"] = reply["metadata"]["resourceVersion"]
        if dig(reply, "spec", "flotilla") != dig(wanted, "spec", "flotilla"):
            return False
        if resource == WORK and wanted["status"] and not is_gone(reply):
            await hub.replace(resource, {**reply, "status": speaking_of(reply, wanted["status"])}, subresource="status")
        return True

    await past_webhooks(ObjectKey.of(wanted), write)
