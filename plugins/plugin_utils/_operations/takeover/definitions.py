"""Removes Karmada's webhooks, and replaces its CRDs in place, so that their objects stay."""

from collections.abc import Mapping, Sequence

from ..._api.crds import CRD_LABEL, definitions
from ..._api.kinds.hubs import NATIVE, UnusableHub
from ..._api.kinds.karmada import is_karmadas_group
from ..._api.objects import Object, dig, is_terminating, labels_of
from ..._api.ownership import with_metadata
from ..._api.resources import CRD, HUB_API, Resource
from ..._kube.client import Client
from ..hub.install import definitions_for, wait_until_served
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder
from .patching import patch_past_webhooks

_ADMISSION = "admissionregistration.k8s.io/v1"
_CONFIGURATIONS = (
    Resource(_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", False),
    Resource(_ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False),
)


async def read(hub: Client) -> dict[str, Object]:
    """The CRDs that the server has for our kinds, by name. Refuses one that cannot be replaced."""
    found = {}
    for ours in definitions(HUB_API):
        name = ours["metadata"]["name"]
        if stored := await hub.get(CRD, "", name):
            if is_terminating(stored):
                raise UnusableHub(f"The CRD {name} is being deleted, and its objects with it. Nothing was changed.")
            if _storage_version(stored) != _storage_version(ours):
                raise UnusableHub(
                    f"The CRD {name} stores {_storage_version(stored)}, where flotilla.kube knows only "
                    f"{_storage_version(ours)}. Nothing was changed."
                )
            found[name] = stored
    return found


def is_any_ours(crds: Mapping[str, Object]) -> bool:
    return any(CRD_LABEL in labels_of(crd) for crd in crds.values())


async def remove_webhooks(hub: Client, recorder: ChangeRecorder) -> None:
    """They would drop our fields, or refuse every write once their server is gone. Others' webhooks stay."""
    for resource in _CONFIGURATIONS:
        for stored in await hub.list(resource):
            webhooks = stored.get("webhooks") or []
            others = [webhook for webhook in webhooks if not is_karmadas_group(webhook["name"])]
            if others:
                await recorder.update(hub, resource, stored, {**stored, "webhooks": others})
            elif webhooks:
                await recorder.delete(hub, resource, stored)


async def replace(hub: Client, recorder: ChangeRecorder, crds: Mapping[str, Object], kinds: Sequence[Resource]) -> None:
    for resource, ours in zip(kinds, definitions_for(NATIVE, kinds), strict=True):
        stored = crds.get(ours["metadata"]["name"])
        if stored is None:
            await recorder.create(hub, CRD, ours)
        elif CRD_LABEL not in labels_of(stored):
            stored = await _with_one_stored_version(hub, recorder, resource, stored)
            marked = with_metadata(stored, labels=labels_of(ours), annotations=ours["metadata"]["annotations"])
            await recorder.update(hub, CRD, stored, {**marked, "spec": ours["spec"]})
    if not recorder.check_mode:
        await wait_until_served(hub, kinds)


async def _with_one_stored_version(hub: Client, recorder: ChangeRecorder, resource: Resource, crd: Object) -> Object:
    """Any write stores an object in the present version. That needs the conversion webhook, which our CRD drops."""
    name, version = crd["metadata"]["name"], _storage_version(crd)
    if dig(crd, "status", "storedVersions") == [version]:
        return crd
    if not recorder.check_mode:
        await gather_or_cancel(
            lambda obj: patch_past_webhooks(hub, resource, obj, {}), await hub.list(resource, metadata_only=True)
        )
        crd = await hub.merge_patch(CRD, "", name, {"status": {"storedVersions": [version]}}, subresource="status")
    recorder.note(f"store every {resource.kind} as {version} on {hub.name}")
    return crd


def _storage_version(crd: Object) -> str:
    return str(next(version["name"] for version in crd["spec"]["versions"] if version["storage"]))
