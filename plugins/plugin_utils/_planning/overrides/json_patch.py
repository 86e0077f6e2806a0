"""The three JSON Patch operations that overriders use, in place.

The `jsonpatch` library will not do: Karmada's policies may count list indexes from the end, and the library's errors
quote the document, which may be a Secret.
"""

import re
from typing import Any

_INDEX = re.compile(r"[-+]?[0-9]{1,18}")


class Inapplicable(Exception):
    """An overrider does not fit the manifest. The message may quote the policy, but never the manifest."""


def read(document: Any, path: str) -> Any:
    return _walk(document, _steps(path), path)


def patched(document: Any, operator: str, path: str, value: Any = None) -> Any:
    """Changes `document` and returns it; only the empty path gives another object, `value`."""
    if operator not in ("add", "remove", "replace"):
        raise Inapplicable(f"the operator {operator!r} is not add, remove or replace")
    if not path:
        if operator == "remove" or not isinstance(value, dict | list):
            raise Inapplicable("the empty path stands for the whole document, which only a map or a list can replace")
        return value

    *parents, last = _steps(path)
    holder = _walk(document, parents, path)
    if operator == "remove":
        del holder[_existing(holder, last, path)]
    elif operator == "replace":
        holder[_existing(holder, last, path)] = value
    elif isinstance(holder, list):
        holder.insert(len(holder) if last == "-" else _index(last, len(holder) + 1, path), value)
    elif isinstance(holder, dict):
        holder[last] = value
    else:
        raise Inapplicable(f"{path} leads into something that is neither a map nor a list")
    return document


def _steps(path: str) -> list[str]:
    if not path.startswith("/"):
        raise Inapplicable(f"the path {path!r} must start with /")
    return [step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]


def _walk(document: Any, steps: list[str], path: str) -> Any:
    for step in steps:
        document = document[_existing(document, step, path)]
    return document


def _existing(holder: Any, step: str, path: str) -> str | int:
    if isinstance(holder, list):
        return _index(step, len(holder), path)
    if not isinstance(holder, dict) or step not in holder:
        raise Inapplicable(f"{path} does not exist: there is no {step!r}")
    return step


def _index(step: str, places: int, path: str) -> int:
    if not _INDEX.fullmatch(step) or not -places <= int(step) < places:
        raise Inapplicable(f"{path} does not exist: {step!r} is not an index of the list")
    return int(step) % places


def expanded(document: Any, pattern: str) -> list[str]:
    """The paths that exist, where `*` in `pattern` stands for every index of a list."""
    head, star, tail = pattern.partition("/*/")
    try:
        found = read(document, head)
    except Inapplicable:
        return []
    if not star:
        return [pattern]
    indexes = range(len(found)) if isinstance(found, list) else ()
    return [path for index in indexes for path in expanded(document, f"{head}/{index}/{tail}")]
