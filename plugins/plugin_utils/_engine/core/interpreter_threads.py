"""Keeps Lua and Jinja off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..._api.objects import GroupKind

_Result = TypeVar("_Result")


class InterpreterThreads:
    """One thread for each scripted kind, so a script that loops holds up only its own kind."""

    def __init__(self) -> None:
        self._threads: dict[GroupKind, ThreadPoolExecutor] = {}

    async def call(self, kind: GroupKind, step: Callable[[], _Result], *, scripted: bool) -> _Result:
        if not scripted:
            return step()
        if kind not in self._threads:
            self._threads[kind] = ThreadPoolExecutor(1, thread_name_prefix=f"lua-{kind.kind}")
        return await asyncio.get_running_loop().run_in_executor(self._threads[kind], step)

    def close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown(wait=False, cancel_futures=True)
