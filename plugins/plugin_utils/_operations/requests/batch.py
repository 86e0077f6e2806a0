"""Runs many requests concurrently, and reads many objects with few requests."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from ..._api.objects import Object, ObjectKey
from ..._api.resources import Resource
from ..._kube.client import Client
from ..._kube.errors import NotServed

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")

# From this many objects of one kind in one namespace, a list is cheaper than a request for each.
_WORTH_A_LIST = 10


async def gather_or_cancel(action: Callable[[_Item], Awaitable[_Value]], items: Iterable[_Item]) -> list[_Value]:
    """The client bounds how many run at once. The first error stops the rest, and is raised as itself."""
    tasks = [asyncio.ensure_future(action(item)) for item in items]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def read_objects(client: Client, wanted: Iterable[tuple[Resource, ObjectKey]]) -> dict[ObjectKey, Object]:
    """Those that exist. A kind that is not served has none."""
    groups: dict[tuple[Resource, str], set[str]] = defaultdict(set)
    for resource, key in wanted:
        groups[resource, key.namespace].add(key.name)

    async def read(group: tuple[Resource, str]) -> list[Object]:
        try:
            if len(groups[group]) >= _WORTH_A_LIST:
                return [obj for obj in await client.list(*group) if obj["metadata"]["name"] in groups[group]]
            return list(filter(None, await gather_or_cancel(lambda name: client.get(*group, name), groups[group])))
        except NotServed:
            return []

    return {ObjectKey.of(obj): obj for found in await gather_or_cancel(read, groups) for obj in found}
