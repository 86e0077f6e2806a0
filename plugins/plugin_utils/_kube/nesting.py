"""Parses replies that are nested too deeply for orjson, so that one such object does not fail a whole list."""

import contextlib
import re
import secrets
from typing import Any

with contextlib.suppress(ImportError):
    import orjson

# Below the 255 levels that orjson writes.
_MAX_DEPTH = 200
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]', re.DOTALL)


class Omitted:
    """Stands for a value that was nested too deeply. It equals nothing and is not JSON, so it is never sent on."""


def is_too_deep(raw: bytes, content: Any) -> bool:
    if raw.count(b"{") + raw.count(b"[") <= _MAX_DEPTH:
        return False
    try:
        orjson.dumps(content)
    except TypeError:
        return True
    return False


def parse_shallow(raw: bytes) -> Any:
    """With `Omitted` for whatever lies too deep. What is not JSON comes back as text."""
    mark = secrets.token_hex()
    parts, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(raw):
        if token[0] in (b"{", b"["):
            depth += 1
            if depth == _MAX_DEPTH + 1:
                parts += [raw[start : token.start()], orjson.dumps(mark)]
        elif token[0] in (b"}", b"]"):
            depth -= 1
            if depth == _MAX_DEPTH:
                start = token.end()
    try:
        return _marked(orjson.loads(b"".join([*parts, raw[start:]])), mark)
    except orjson.JSONDecodeError:
        return raw.decode(errors="replace")


def _marked(value: Any, mark: str) -> Any:
    if isinstance(value, dict):
        return {key: _marked(inner, mark) for key, inner in value.items()}
    if isinstance(value, list):
        return [_marked(inner, mark) for inner in value]
    return Omitted() if value == mark else value
