"""Fencing: a request body that checks, as it is sent, that the write is still allowed (its Lease is still held)."""

import contextlib
from collections.abc import Callable

with contextlib.suppress(ImportError):
    import aiohttp
    from aiohttp.abc import AbstractStreamWriter

    class FencedBody(aiohttp.BytesPayload):
        """Calls `fence` with no await between that and the bytes that complete the request.

        A body is written a turn of the event loop after its request began. A process that is frozen there would, on
        waking, send every write that it had begun.
        """

        def __init__(self, body: bytes, content_type: str, fence: Callable[[], None]) -> None:
            super().__init__(body, content_type=content_type)
            self.refusal: Exception | None = None
            self._fence = fence

        async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
            try:
                self._fence()
            except Exception as error:
                self.refusal = error
                raise
            await super().write_with_length(writer, content_length)
