"""Finds what an engine still holds."""

from __future__ import annotations

import functools
import gc
import types
from collections import deque

_FOLLOWED = (list, tuple, set, frozenset, deque, types.MethodType, functools.partial)


def mentions(root, word):
    """The paths from `root`, through our own objects and plain containers, to each string that has the word."""
    found, seen, queue = [], {id(root)}, deque([(root, ())])
    while queue:
        obj, path = queue.popleft()
        if isinstance(obj, str) and word in obj:
            found.append(".".join(path))
        for step, inner in _parts(obj):
            if id(inner) not in seen:
                seen.add(id(inner))
                queue.append((inner, (*path, *step)))
    return found


def _parts(obj):
    if isinstance(obj, dict):
        return [((), part) for entry in obj.items() for part in entry]
    is_ours = type(obj).__module__.startswith("ansible_collections.flotilla")
    if is_ours and hasattr(obj, "__dict__") and not isinstance(obj, tuple):
        return [((f"{type(obj).__name__}:{name}",), part) for name, part in vars(obj).items()]
    return [((), part) for part in gc.get_referents(obj)] if is_ours or isinstance(obj, _FOLLOWED) else []
