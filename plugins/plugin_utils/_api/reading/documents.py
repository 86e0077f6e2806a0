"""Turns the bytes of a manifest file into the values of its JSON or YAML documents."""

import json
import re
from typing import Any

from .limits import MAX_BYTES, Budget, Unreadable
from .values import Pairs, plain
from .yaml_stream import yaml_documents

_NOT_BLANK = re.compile(r"[^ \t\r\n]")


def decoded(data: bytes | str) -> str:
    if len(data) > MAX_BYTES:
        raise Unreadable(f"is larger than {MAX_BYTES // 2**20} MiB; split it into several files")
    # Ansible hands over undecodable bytes as surrogates; encoding the text makes them an error like any other.
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    try:
        # Files that were joined with `cat` have a byte order mark at the start of each.
        return raw.decode(json.detect_encoding(raw)).replace("\n\ufeff", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable("is not UTF-8 text; save the file as UTF-8", where=f"line {line}") from None


def documents(text: str, budget: Budget) -> list[Any]:
    """The value of each document; None for an empty one. What is not JSON is YAML, whose parser reports any error."""
    parsed = _json_documents(text)
    if parsed is None:
        return list(yaml_documents(text, budget))
    return [plain(document, budget) for document in parsed]


def _json_documents(text: str) -> list[Any] | None:
    """YAML's parser refuses some JSON: objects one after another, and escapes such as that of an emoji."""
    decoder, parsed, position = json.JSONDecoder(object_pairs_hook=Pairs), [], 0
    while start := _NOT_BLANK.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            return None
        parsed.append(document)
    # 2026-01-31 is one string, not four numbers.
    return parsed if all(isinstance(document, Pairs | list) for document in parsed) else None
