"""Kubernetes quantities, as exact fractions."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from .errors import InvalidInput

_QUANTITY = re.compile(r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))(?:[eE]([+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?")
_DECIMAL = {suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)}
_BINARY = {f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)}


@lru_cache(maxsize=4096)
def parse_quantity(quantity: str | float) -> Fraction:
    parts = _QUANTITY.fullmatch(str(quantity).strip())
    if not parts:
        raise InvalidInput(f"{quantity!r} is not a quantity such as 500m, 2 or 1Gi")
    number, exponent, suffix = parts.groups(default="")
    unit = Fraction(10) ** int(exponent) if exponent else _BINARY.get(suffix) or _DECIMAL[suffix]
    return Fraction(number) * unit


def format_quantity(amount: Fraction, *, binary: bool = False) -> str:
    """The shortest exact form, rounded up to the nano as an API server would."""
    if not amount:
        return "0"
    amount = math.ceil(amount / _DECIMAL["n"]) * _DECIMAL["n"]
    units = {"": Fraction(1), **_BINARY} if binary and amount.denominator == 1 and abs(amount) >= 1024 else _DECIMAL
    suffix = next(suffix for suffix in reversed(units) if (amount / units[suffix]).denominator == 1)
    return f"{amount / units[suffix]}{suffix}"
