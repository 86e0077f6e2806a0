"""Redacts Secret data from a server's errors and warnings, which quote the request, and from pods' logs."""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._api.redaction import MASK

# A refused patch is quoted as the whole patched object, with values that the request never held.
_QUOTED_OBJECT = re.compile(r'(Invalid value: )"(?:\{|\[|map\[)(?:[^"\\]|\\.)*"')
# A shorter value is masked only where it stands alone, or "a" would leave no message to read.
_DISTINCTIVE_LENGTH = 6
# The lines of a file in a Secret are masked one by one, unless they are as short as ordinary words.
_DISTINCTIVE_LINE_LENGTH = 16


def scrub(text: str, body: Any, *, is_secret: bool = False) -> str:
    """`text` without the data of any Secret within `body`. With `is_secret`, `body` is a patch to a Secret."""
    text = _QUOTED_OBJECT.sub(rf'\1"{MASK}"', text)
    spellings = {spelling for value in _secret_values(body, is_secret) for spelling in _spellings(value)}
    for spelling in sorted(spellings, key=len, reverse=True):
        if len(spelling) >= _DISTINCTIVE_LENGTH:
            text = text.replace(spelling, MASK)
        elif spelling.strip():
            text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", MASK, text)
    return text


def log_mask(secrets: Iterable[Any]) -> Callable[[str], str]:
    """Masks the values of Secrets that were read from a server. The likes of "true" or "80" would garble a log."""
    values: set[str] = set()
    for encoded in _secret_values(list(secrets)):
        value = base64.b64decode(encoded).decode(errors="replace")
        if len(value.strip()) >= _DISTINCTIVE_LENGTH:
            lines = map(str.strip, value.splitlines())
            values.update(
                [value, value.strip(), encoded], (line for line in lines if len(line) >= _DISTINCTIVE_LINE_LENGTH)
            )
    spellings = {spelling for value in values for spelling in _spellings(value)}
    # Without its line break, which in a log ends the line.
    stripped = {spelling.strip() for spelling in spellings}
    longest_first = sorted((each for each in stripped if len(each) >= _DISTINCTIVE_LENGTH), key=len, reverse=True)

    def mask(text: str) -> str:
        for spelling in longest_first:
            text = text.replace(spelling, MASK)
        return text

    return mask


def _secret_values(value: Any, is_secret: bool = False) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _secret_values(item, is_secret)
    elif isinstance(value, dict):
        if is_secret or value.get("kind") == "Secret":
            # "value" is where a JSON Patch operation has its data.
            yield from _leaves([value.get("data"), value.get("stringData"), value.get("value")])
        else:
            yield from _secret_values(list(value.values()))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield value if isinstance(value, str) else json.dumps(value)


def _spellings(value: str) -> Iterator[str]:
    """The value as given, encoded and decoded, each bare and within one or two layers of quotes."""
    forms = [value, base64.b64encode(value.encode(errors="replace")).decode()]
    with contextlib.suppress(ValueError):
        forms.append(base64.b64decode(value, validate=True).decode())
    for form in forms:
        quoted = _quote(form)
        as_go_json = re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", quoted)
        yield from (form, form.strip(), quoted, _quote(quoted), as_go_json, _quote(as_go_json))


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
