"""Runs the event source `events`."""

import importlib.util
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NoReturn

from ..._api.errors import FlotillaError, summary_of
from ..._api.objects import Object
from ..._kube.client import Client
from ..._operations.info.events.stream import EventStream
from ..connections import hub_connection
from ..masking import CredentialMask
from ..options import validated_plugin_options

_LIBRARIES = ("aiohttp", "orjson")


async def run_source(
    documentation: str, arguments: Mapping[str, Any], put: Callable[[Object], Awaitable[object]]
) -> NoReturn:
    """It never returns, since that would end the rulebook."""
    if missing := [library for library in _LIBRARIES if not importlib.util.find_spec(library)]:
        raise FlotillaError(
            f"The Python of ansible-rulebook lacks {missing[0]}. Install the collection's requirements.txt."
        )
    mask = CredentialMask.of(arguments, os.environ)
    try:
        options = validated_plugin_options(documentation, arguments, os.environ)
        async with Client(hub_connection(options, os.environ), name="hub") as hub:
            stream = EventStream(hub, options["namespace"] or "")
            await stream.run(lambda event: put({**event, "message": mask(event["message"])}))
    except Exception as error:
        raise FlotillaError(mask(summary_of(error))) from None
