"""Keeps a named set of Argo CD's health scripts on the hub, where every reconciler and agent finds them."""

from collections.abc import Sequence

from .._api import names
from .._api.errors import InvalidInput
from .._api.kinds.customizations import Customization
from .._api.kinds.hubs import is_valid_id
from .._api.objects import Object
from .._api.resources import CUSTOMIZATION
from .._fleet.hub_identity import read_identity
from .._kube.client import Client
from .requests.batch import gather_or_cancel
from .requests.recorder import ChangeRecorder


async def store_health_scripts(hub: Client, set_name: str, wanted: Sequence[Object], recorder: ChangeRecorder) -> None:
    """Afterwards the set holds exactly `wanted`. Customizations without its label are never touched."""
    await read_identity(hub)
    listed = await hub.list(CUSTOMIZATION, labels=f"{names.HEALTH_SCRIPTS_LABEL}={set_name}")
    stored = {obj["metadata"]["name"]: obj for obj in listed}
    by_name = {obj["metadata"]["name"]: obj for obj in wanted}
    if new := [obj for name, obj in by_name.items() if name not in stored]:
        await _require_schema(hub, new[0])

    async def write(name: str) -> None:
        if name in stored:
            await recorder.update(hub, CUSTOMIZATION, stored[name], {**stored[name], "spec": by_name[name]["spec"]})
        else:
            await recorder.create(hub, CUSTOMIZATION, by_name[name])

    # A script that moves to another folder is replaced before it goes.
    await gather_or_cancel(write, by_name)
    dropped = (obj for name, obj in stored.items() if name not in by_name)
    await gather_or_cancel(lambda obj: recorder.delete(hub, CUSTOMIZATION, obj), dropped)


def check_set_name(name: str) -> None:
    if not is_valid_id(name):
        raise InvalidInput("name must be at most 63 lower-case letters, digits and hyphens, such as argo-cd.")


async def _require_schema(hub: Client, customization: Object) -> None:
    """The CRD of an earlier release would drop the script, and store the rest."""
    as_stored = await hub.create(CUSTOMIZATION, customization, dry_run=True, skip_validation=True)
    if not Customization.parse(as_stored).argo_cd_health:
        raise InvalidInput("The hub's CRDs are too old to hold Argo CD's health scripts. Run flotilla.kube.hub first.")
