"""Keeps Lua and Jinja off the event loop."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from ..._api.objects import GroupKind
from ..._interpreters.interpreter import Interpreter

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class InterpreterThreads:
    """One thread for each scripted kind, so a script that loops holds up only its own kind."""

    def __init__(self) -> None:
        self._threads: dict[GroupKind, ThreadPoolExecutor] = {}

    async def call(
        self,
        kind: GroupKind,
        interpreter: Interpreter,
        step: Callable[_Arguments, _Result],
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> _Result:
        if not interpreter.scripted:
            return step(*arguments, **keywords)
        return await self.run_in_thread(kind, functools.partial(step, *arguments, **keywords))

    async def run_in_thread(self, kind: GroupKind, call: Callable[[], _Result]) -> _Result:
        if kind not in self._threads:
            self._threads[kind] = ThreadPoolExecutor(1, thread_name_prefix=f"lua-{kind.kind}")
        return await asyncio.get_running_loop().run_in_executor(self._threads[kind], call)

    def close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown(wait=False, cancel_futures=True)
