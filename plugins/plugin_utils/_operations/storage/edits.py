"""Edits a stored template in place, whichever form it has."""

from ..._api.kinds.wrappers import is_wrapped, unwrap, wrapper_key
from ..._api.objects import Object, ObjectKey
from ..._api.patches import merged
from ..._api.resources import WRAPPER, Resource
from ..._kube.client import Client


def edited(template: Object, patch: Object) -> Object:
    """What `patch_template` would make of it."""
    result: Object = merged(template, patch)
    return result


async def patch_template(hub: Client, resource: Resource, template: Object, patch: Object) -> Object:
    key = ObjectKey.of(template)
    if not is_wrapped(template):
        return await hub.merge_patch(resource, key.namespace, key.name, patch)
    place = wrapper_key(key)
    return unwrap(await hub.merge_patch(WRAPPER, place.namespace, place.name, {"spec": {"template": patch}}))
