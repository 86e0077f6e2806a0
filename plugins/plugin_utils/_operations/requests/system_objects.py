"""The namespaces, Secrets and finalizers that the collection keeps on a hub for its own use."""

import contextlib
from collections.abc import Container

from ..._api import names
from ..._api.kinds.hubs import SYSTEM_LABEL
from ..._api.objects import Object, ObjectKey, is_terminating, labels_of
from ..._api.resources import NAMESPACE, SECRET, Resource
from ..._kube.client import Client, retry_on_conflict
from ..._kube.errors import Conflict, NotFound
from .recorder import ChangeRecorder
from .retry import poll_until

OWN_LABELS = {SYSTEM_LABEL: "true"}


def is_own(obj: Object) -> bool:
    return SYSTEM_LABEL in labels_of(obj)


async def ensure_namespace(client: Client, name: str, recorder: ChangeRecorder, labels: dict[str, str]) -> None:
    """A namespace that is already there gets no `labels`: it is someone else's, and so is never removed."""

    async def settled() -> bool:
        found = await client.get(NAMESPACE, "", name)
        if found and not is_terminating(found):
            return True
        if found and not recorder.check_mode:
            return False
        with contextlib.suppress(Conflict):
            await recorder.create(client, NAMESPACE, NAMESPACE.new(name, labels=labels))
        return True

    await poll_until(settled, f"the namespace {name} on {client.name} is still being deleted. See its conditions.")


async def ensure_system_namespaces(hub: Client, recorder: ChangeRecorder) -> None:
    for namespace in (names.SYSTEM_NAMESPACE, names.CREDENTIALS_NAMESPACE):
        await ensure_namespace(hub, namespace, recorder, OWN_LABELS)


async def remove_own_secret(hub: Client, cluster: str, recorder: ChangeRecorder) -> None:
    secret = await hub.get(SECRET, names.CREDENTIALS_NAMESPACE, cluster)
    if secret and is_own(secret):
        await recorder.delete(hub, SECRET, secret)


async def strip_finalizers(hub: Client, resource: Resource, obj: Object, also: Container[str] = ()) -> None:
    """Removes our finalizers from `obj`, and those in `also`, and leaves any others."""
    key = ObjectKey.of(obj)

    async def attempt() -> None:
        current = await hub.get(resource, key.namespace, key.name)
        if current is None or current["metadata"]["uid"] != obj["metadata"]["uid"]:
            return
        metadata = current["metadata"]
        present = metadata.get("finalizers") or []
        others = [finalizer for finalizer in present if not (_is_own_finalizer(finalizer) or finalizer in also)]
        if others != present:
            patch = {"metadata": {"resourceVersion": metadata["resourceVersion"], "finalizers": others}}
            with contextlib.suppress(NotFound):
                await hub.merge_patch(resource, key.namespace, key.name, patch)

    await retry_on_conflict(attempt)


def has_own_finalizer(obj: Object) -> bool:
    return any(map(_is_own_finalizer, obj["metadata"].get("finalizers") or ()))


def _is_own_finalizer(finalizer: str) -> bool:
    return finalizer in (names.BINDING_FINALIZER, names.WORK_FINALIZER) or finalizer.startswith("flotilla.kube/")
