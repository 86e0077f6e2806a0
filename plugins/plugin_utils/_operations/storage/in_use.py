"""What would be lost with a Namespace or a CRD. Deleting either takes all that it holds, on the hub and on members."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Container

from ..._api.kinds.works import has_identity
from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.resources import BINDING, CLUSTER_BINDING, OVERRIDE_POLICY, PROPAGATION_POLICY, WORK, WRAPPER, Resource
from ..._kube.client import Client
from ..._kube.discovery import Discovery
from ..._kube.errors import Forbidden
from ..._planning.removal.containers import ContainerScope
from ..._planning.selection.generated_policy import is_generated
from ..._planning.selection.policies import exclusion_reason
from ..._planning.state.record_index import RecordIndex
from ..._planning.wrapped_templates import Unwrapped
from ..requests.batch import gather_or_cancel

_MAX_NAMED = 3


class _Unknown(Exception):
    pass


async def in_use_by(
    hub: Client,
    container: Object,
    leaving: Container[ObjectKey],
    list_contents: Callable[[Client, ContainerScope], Awaitable[set[ObjectKey]]],
) -> str:
    """Why `container` must stay when all of `leaving` has gone; "" if it need not."""
    scope = ContainerScope.of(container)
    try:
        keys = await list_contents(hub, scope) | await _on_members(hub, scope.namespace, scope.holds)
    except _Unknown as unknown:
        return f"the hub cannot say what it holds of {unknown}"
    except Forbidden as error:
        return f"what it holds cannot be listed: {error.detail}"
    others = sorted(key for key in keys if key not in leaving)
    more = f" and {len(others) - _MAX_NAMED} more" if len(others) > _MAX_NAMED else ""
    return f"it still holds {', '.join(map(str, others[:_MAX_NAMED]))}{more}" if others else ""


async def native_contents(hub: Client, scope: ContainerScope) -> set[ObjectKey]:
    catalog = await Discovery(hub).refresh()
    if scope.kind is None:
        kinds = {resource.group_kind for resource in catalog.resources if resource.namespaced}
        unknown = sorted(catalog.failed)
    else:
        kinds = {scope.kind}
        unknown = [str(kind) for kind in kinds if not catalog.versions(kind)]
    if unknown:
        raise _Unknown(", ".join(unknown))
    listable = [resource for kind in kinds if "list" in (resource := catalog.versions(kind)[0]).verbs]
    return await _stored(hub, listable, scope.namespace)


async def wrapped_contents(hub: Client, scope: ContainerScope) -> set[ObjectKey]:
    """A wrapper that is ignored counts under its own name."""
    contents = map(Unwrapped.of, await hub.list(WRAPPER, scope.namespace))
    keys = {ObjectKey.of(found.template) if found.template else found.place for found in contents}
    if scope.namespace:
        keys |= await _stored(hub, [PROPAGATION_POLICY, OVERRIDE_POLICY], scope.namespace)
    return set(filter(scope.holds, keys))


async def _stored(hub: Client, kinds: list[Resource], namespace: str) -> set[ObjectKey]:
    # Listing Endpoints draws a warning from the server, and they go with their Service in any case.
    wanted = (resource for resource in kinds if (resource.api_version, resource.kind) != ("v1", "Endpoints"))
    listed = await gather_or_cancel(lambda resource: hub.list(resource, namespace, metadata_only=True), wanted)
    return {ObjectKey.of(obj) for found in listed for obj in found if _is_user_object(obj)}


def _is_user_object(obj: Object) -> bool:
    if is_terminating(obj) or dig(obj, "metadata", "ownerReferences") or is_generated(obj):
        return False
    return obj["kind"] in (PROPAGATION_POLICY.kind, OVERRIDE_POLICY.kind) or not exclusion_reason(obj)


async def _on_members(hub: Client, namespace: str, holds: Callable[[ObjectKey], bool]) -> set[ObjectKey]:
    """Copies that have no template: those whose deletion is held, and those of hand-made Works."""
    stored = await hub.list(BINDING, namespace) + ([] if namespace else await hub.list(CLUSTER_BINDING))
    records = RecordIndex([*stored, *await hub.list(WORK)])
    keys = {key for key, binding in records.bindings.items() if binding.targets}
    for work in records.standalone.values():
        keys.update(map(ObjectKey.of, filter(has_identity, work.manifests)))
    return set(filter(holds, keys))
