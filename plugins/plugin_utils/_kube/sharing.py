"""Lets many callers share one slow call, each getting the result of a call that began after it asked."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from .errors import KubeError

_Result = TypeVar("_Result")


class SharedCall(Generic[_Result]):
    """Runs one call at a time. All who arrive during a call share the outcome of the next."""

    def __init__(self, call: Callable[[], Awaitable[_Result]]) -> None:
        self._call = call
        self._lock = asyncio.Lock()
        self._started = 0
        self._finished = 0
        self._outcome: _Result | KubeError

    async def __call__(self) -> _Result:
        started_before = self._started
        async with self._lock:
            if self._finished <= started_before:
                self._started += 1
                try:
                    self._outcome = await self._call()
                except KubeError as error:
                    self._outcome = error
                self._finished = self._started
            if isinstance(self._outcome, KubeError):
                raise self._outcome
            return self._outcome
