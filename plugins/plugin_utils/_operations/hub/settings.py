"""Stores a change of the settings that the hub's identity holds."""

from ..._api import names
from ..._api.kinds.hubs import HubIdentity
from ..._api.patches import merge_diff, merged
from ..._api.resources import CONFIG_MAP
from ..._kube.client import Client, retry_on_conflict
from ..requests.recorder import ChangeRecorder


async def store_settings(hub: Client, before: HubIdentity, after: HubIdentity, recorder: ChangeRecorder) -> None:
    """Only what differs, so that another task's change of another setting stays."""

    async def attempt() -> None:
        stored = await hub.get(CONFIG_MAP, names.SYSTEM_NAMESPACE, names.HUB_IDENTITY)
        stored = stored or before.stored()  # In check mode, a new hub has none.
        await recorder.update(hub, CONFIG_MAP, stored, merged(stored, merge_diff(before.stored(), after.stored())))

    await retry_on_conflict(attempt)
