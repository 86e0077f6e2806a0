"""Tunes Python's garbage collector for a process that caches a whole fleet."""

import asyncio
import ctypes
import gc
import time

_YOUNG_OBJECTS = 50_000
_YOUNG_COLLECTIONS = 200
_MIN_INTERVAL_SECONDS = 60.0
_SHARE_OF_TIME = 0.002


def tune_gc() -> None:
    """Parsed JSON has no cycles, so most collections would walk a large heap and find nothing."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS, _YOUNG_COLLECTIONS)


async def collect_garbage_regularly() -> None:
    """Python collects only as the heap grows, so a quiet service would keep the cycles of errors for hours."""
    pause = _MIN_INTERVAL_SECONDS
    while True:
        await asyncio.sleep(pause)
        began = time.process_time()
        gc.collect()
        _release_free_pages()
        pause = max((time.process_time() - began) / _SHARE_OF_TIME, _MIN_INTERVAL_SECONDS)


def _release_free_pages() -> None:
    """glibc keeps those in the middle of its heap, where connections that come and go leave ever more of them."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
