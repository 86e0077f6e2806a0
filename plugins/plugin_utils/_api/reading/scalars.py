"""Resolves unquoted YAML scalars as kubectl does, whose rules are neither those of YAML 1.1 nor of 1.2."""

import math
import re
from decimal import Decimal
from typing import TypeAlias

Scalar: TypeAlias = str | int | float | bool | None


def _spellings(*words: str) -> set[str]:
    return {spelling for word in words for spelling in (word.lower(), word.title(), word.upper())}


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "on", "true"), True),
    **dict.fromkeys(_spellings("n", "no", "off", "false"), False),
    **dict.fromkeys(_spellings("", "~", "null")),
    **dict.fromkeys(_spellings(".inf", "+.inf"), math.inf),
    **dict.fromkeys(_spellings("-.inf"), -math.inf),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_BARE_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_INT64 = range(-(2**63), 2**63)
_INT64_OR_UNSIGNED = range(-(2**63), 2**64)


def resolve(word: str) -> Scalar:
    if word in _WORDS:
        return _WORDS[word]
    if word[0] not in "+-0123456789" and not _BARE_FRACTION.fullmatch(word):
        return word
    digits = word.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if integer["octal"] else 0)
        if whole in _INT64_OR_UNSIGNED:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(fraction := float(digits)):
        return fraction
    return word


def json_number(number: float) -> float:
    """As it is after a trip through Go's JSON: 1e3 is an integer, and what overflows 64 bits is not."""
    whole = int(number) if isinstance(number, int) else int(Decimal(str(number)))
    return whole if number % 1 == 0 and whole in _INT64 else float(number)


def key_text(key: object) -> str | None:
    """A mapping's key as a string, which JSON needs; None for what cannot be a key."""
    if isinstance(key, bool):
        return "true" if key else "false"
    if isinstance(key, float):
        return str(key).removesuffix(".0")
    return str(key) if isinstance(key, str | int) else None
