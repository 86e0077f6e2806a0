"""The functions of `require("kube")`. Their arguments come from a script, so they may have any shape."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from string import ascii_letters
from typing import Any

from ..._api.errors import InvalidInput
from ..._api.objects import Object
from ..._api.quantities import format_quantity, parse_quantity
from ..builtin.pods import pod_dependencies, pod_requirements
from .tables import without_empty_tables


def _resource_add(*quantities: Any) -> str:
    """The sum is written in the style of the first term that is not zero."""
    amounts = [_amount(quantity) for quantity in quantities]
    total = sum(amounts, Fraction())
    style = next((quantity for quantity, amount in zip(quantities, amounts, strict=True) if amount), "")
    if total and "e" in style.lower().rstrip("ei"):
        exponent = next(power for power in range(99, -102, -3) if total % Fraction(10) ** power == 0)
        return f"{total / Fraction(10) ** exponent}e{exponent}".removesuffix("e0")
    return format_quantity(total, binary=style.endswith("i"))


def _resource_quantity(quantity: Any) -> float:
    """Karmada multiplies the digits by an inexact power of ten, and scripts compare and print the result."""
    amount = _amount(quantity)
    if amount < 0:
        raise InvalidInput("the quantity is negative")
    if not amount or quantity.endswith("i"):
        return float(amount)
    last_digit = Fraction(10) ** int(Decimal(quantity.rstrip(ascii_letters)).as_tuple().exponent)
    scale = last_digit * amount / Fraction(quantity.rstrip(ascii_letters))
    return float(amount / scale) * float(scale)


def _pod_requirements(template: Any) -> Object | None:
    return pod_requirements(_template(template))


def _pod_dependencies(template: Any, namespace: Any = None) -> list[Object] | None:
    found = pod_dependencies(_template(template), "default" if namespace is None else str(namespace))
    return [dependency.to_json() for dependency in found] or None


def _amount(quantity: Any) -> Fraction:
    if quantity is not None and not isinstance(quantity, str):
        raise InvalidInput("a quantity must be a string or nil")
    return Fraction() if quantity is None else parse_quantity(quantity)


def _template(template: Any) -> Object:
    if template != [] and not isinstance(template, dict):
        raise InvalidInput("the pod template must be a table")
    return without_empty_tables(template) or {}


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "accuratePodRequirements": _pod_requirements,
    "getPodDependencies": _pod_dependencies,
    "getResourceQuantity": _resource_quantity,
    "resourceAdd": _resource_add,
}
