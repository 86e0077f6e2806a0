"""Lists several scopes as of one moment, so that one watch can go on from there."""

import asyncio
from collections.abc import AsyncGenerator, Sequence

from .client import PAGE_SIZE, Client, Page
from .scope import Scope


async def pages_of(client: Client, scopes: Sequence[Scope]) -> AsyncGenerator[Page, None]:
    """Each page is asked for before the caller gets the one before it."""

    def request(scope: Scope, cursor: dict[str, str]) -> asyncio.Task[Page]:
        params = {**scope.params, "limit": PAGE_SIZE, **cursor}
        return asyncio.create_task(client.page(scope.resource, scope.namespace, params))

    start: dict[str, str] = {}
    for scope in scopes:
        upcoming = request(scope, start)
        try:
            while (page := await upcoming).continue_token:
                upcoming = request(scope, {"continue": page.continue_token})
                yield page
        finally:
            upcoming.cancel()
            await asyncio.gather(upcoming, return_exceptions=True)
        yield page
        start = {"resourceVersion": page.resource_version, "resourceVersionMatch": "Exact"}
