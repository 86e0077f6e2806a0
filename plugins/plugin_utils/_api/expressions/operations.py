"""The operators, filters and tests that an expression may use. Each takes time in proportion to its input.

They are stricter than Jinja's, where `'large' | int` is 0: a workload must not be scaled to that.
"""

import base64
import operator
from collections.abc import Callable
from typing import Any

from ..errors import FlotillaError
from ..objects import canonical

MAX_CHARACTERS = 256 * 1024
TOO_LARGE = f"the expressions for one copy handle more than {MAX_CHARACTERS} characters"


class ExpressionError(FlotillaError):
    """An expression is invalid or failed. The message may quote the expression, but never a value."""


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if not isinstance(value, int | float):
        raise ExpressionError("only a string, a number or a boolean can be part of a text; use join or tojson")
    text = canonical(value).decode()
    if isinstance(value, float) and text != str(value):
        raise ExpressionError("a number this large or small cannot be part of a text; write it as a string")
    return text


def _require_room(characters: int) -> None:
    """Called first by the filters whose result can be many times their input."""
    if characters > MAX_CHARACTERS:
        raise ExpressionError(TOO_LARGE)


def _replace(value: Any, old: Any, new: Any) -> str:
    text, old, new = map(as_text, (value, old, new))
    _require_room(text.count(old) * len(new))
    return text.replace(old, new)


def _join(items: Any, separator: Any = "") -> str:
    _require_room(len(items) * len(as_text(separator)))
    return as_text(separator).join(map(as_text, items))


def _int(value: Any) -> int:
    try:
        return int(value)
    except ValueError:
        return int(float(value))


def _extreme(choose: Callable[..., Any]) -> Callable[[Any], Any]:
    def of(items: Any) -> Any:
        chosen = choose(items)
        if isinstance(chosen, str) and chosen != choose(items, key=str.lower):  # Jinja ignores case.
            raise ExpressionError(f"{choose.__name__} of these strings depends on their case; use lower on each")
        return chosen

    return of


def _numeric(operation: Callable[..., Any]) -> Callable[..., Any]:
    """`*` must not repeat a sequence, nor `%` pad a string."""

    def on_numbers(*operands: Any) -> Any:
        if not all(isinstance(operand, int | float) for operand in operands):
            raise ExpressionError("arithmetic needs numbers; a label is a string until it goes through int or float")
        return operation(*operands)

    return on_numbers


_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": _numeric(operator.sub),
    "*": _numeric(operator.mul),
    "/": _numeric(operator.truediv),
    "//": _numeric(operator.floordiv),
    "%": _numeric(operator.mod),
}

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
    "in": lambda item, holder: item in holder,
    "notin": lambda item, holder: item not in holder,
}

FILTERS: dict[str, Callable[..., Any]] = {
    "b64encode": lambda value: base64.b64encode(as_text(value).encode()).decode(),
    "bool": lambda value: _BOOLEANS[as_text(value).lower()],
    "first": lambda items: items[0],
    "float": float,
    "int": _int,
    "join": _join,
    "last": lambda items: items[-1],
    "length": len,
    "lower": lambda value: as_text(value).lower(),
    "max": _extreme(max),
    "min": _extreme(min),
    "replace": _replace,
    "split": lambda value, separator=None: as_text(value).split(separator),
    "string": as_text,
    "tojson": lambda value: canonical(value).decode(),
    "trim": lambda value: as_text(value).strip(),
    "upper": lambda value: as_text(value).upper(),
}

ARGUMENT_COUNTS = {"default": (0, 1, 2), "join": (0, 1), "replace": (2,), "split": (0, 1)}
"""Other filters take none. In Jinja they may, with another meaning: `3 | max(5)` does not compare 3 with 5."""

# Only these may be given something that is undefined.
DEFAULT = "default"
TESTS = {"defined": True, "undefined": False}
