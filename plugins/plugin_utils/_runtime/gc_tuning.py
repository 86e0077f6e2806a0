"""Tunes Python's garbage collector for a process that caches a whole fleet."""

import gc

_YOUNG_OBJECTS = 50_000


def tune_gc() -> None:
    """Parsed JSON has no cycles, so most collections would walk a large heap and find nothing."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS, *gc.get_threshold()[1:])
