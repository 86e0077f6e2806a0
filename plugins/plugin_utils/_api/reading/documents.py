"""The bytes of a file into the values of its documents, whichever encoding and syntax it has."""

from __future__ import annotations

import codecs
import json
import re
from typing import Any

from .limits import MAX_BYTES, MAX_LEVELS, Budget, Unreadable
from .values import Pairs, plain
from .yaml_stream import yaml_documents

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKED_ENCODINGS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "UTF-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "UTF-16"),
)
# Files that were joined with `cat` have a byte order mark at the start of each.
_BYTE_ORDER_MARKS = re.compile("^\ufeff+", re.MULTILINE)
_JSON_START = re.compile(r'[\s\[]*+(\{\s*+["}]|\])')
_NOT_BLANK = re.compile(r"[^ \t\r\n]")
_MAX_INTEGER_LENGTH = 20


def documents(text: str, budget: Budget) -> list[Any]:
    """The value of each document; None for an empty one."""
    if not _JSON_START.match(text):
        return list(yaml_documents(text, budget))
    try:
        parsed = _json_documents(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        not_json = Unreadable(f"is not valid JSON: {error.msg.removesuffix(' at')}", where=where)
    else:
        return [_plain_document(document, number, budget) for number, document in enumerate(parsed, 1)]
    try:
        return list(yaml_documents(text, budget))  # YAML may start as JSON does.
    except Unreadable as not_yaml:
        raise (not_yaml if "\n---" in text else not_json) from None


def decoded(data: bytes | str) -> str:
    if len(data) > MAX_BYTES:
        raise Unreadable(f"is larger than {MAX_BYTES // 2**20} MiB; split it into several files")
    # Ansible hands over undecodable bytes as surrogates; encoding the text makes them an error like any other.
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    encoding = next((name for marks, name in _MARKED_ENCODINGS if raw.startswith(marks)), "UTF-8")
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise Unreadable(f"is not {encoding} text; save the file as UTF-8", where=f"line {line}") from None
    if "\0" in text:
        raise Unreadable("is binary, or UTF-16 without a byte order mark; save the file as UTF-8")
    return _BYTE_ORDER_MARKS.sub("", text) if "\ufeff" in text else text


def _json_documents(text: str) -> list[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=Pairs, parse_int=_integer)
    parsed, position = [], 0
    while start := _NOT_BLANK.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.start())
        except RecursionError:
            raise Unreadable(f"is nested more than {MAX_LEVELS} levels deep") from None
        parsed.append(document)
    return parsed


def _plain_document(document: Any, number: int, budget: Budget) -> Any:
    try:
        return plain(document, budget)
    except Unreadable as error:
        error.where = f"document {number}"
        raise


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= _MAX_INTEGER_LENGTH else float(digits)
