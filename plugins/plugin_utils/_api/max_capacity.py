"""The most that a member's nodes can grow to, as the annotation `flotilla.kube/max-capacity` says it."""

from collections.abc import Mapping
from fractions import Fraction

from .errors import InvalidInput
from .quantities import parse_quantity

# A member with no nodes has none of whatever is left out, and so would have no room.
_REQUIRED = ("cpu", "memory", "pods")
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")
_MEBIBYTE = 2**20


def parse_max_capacity(text: str) -> dict[str, Fraction]:
    """From `cpu=64,memory=256Gi,pods=500`."""
    amounts = {}
    for pair in filter(str.strip, text.split(",")):
        name, equals, quantity = map(str.strip, pair.partition("="))
        if not (name and equals):
            raise InvalidInput(f"{pair.strip()!r} is not a resource and its quantity, such as cpu=64")
        amounts[name] = _amount(name, quantity)
    if missing := [name for name in _REQUIRED if name not in amounts]:
        raise InvalidInput(f"it must also give {' and '.join(missing)}")
    return amounts


def _amount(name: str, quantity: str) -> Fraction:
    try:
        amount = parse_quantity(quantity)
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error}") from None
    if amount < 0:
        raise InvalidInput(f"{name} is negative")
    if name.startswith(_IN_BYTES) and 0 < amount < _MEBIBYTE:
        raise InvalidInput(f"{name}: {quantity} is counted in bytes, and no pod fits in that; give a unit, as in 64Gi")
    return amount


def format_max_capacity(quantities: Mapping[str, object]) -> str:
    """Checks a task's option. No quantities give ""."""
    text = ",".join(f"{name}={quantity}" for name, quantity in sorted(quantities.items()))
    if text:
        try:
            parse_max_capacity(text)
        except InvalidInput as error:
            raise InvalidInput(f"max_capacity: {error}.") from None
    return text
