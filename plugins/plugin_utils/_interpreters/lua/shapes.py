"""Reads a script's table as Karmada's typed API would: field names in any case, unknown fields dropped.

A shape is a function from a value and its path to the value as it is stored. No message quotes a value.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from ..._api.errors import InvalidInput
from ..._api.objects import Object
from ..._api.quantities import format_quantity, parse_quantity

Read = TypeVar("Read")
Shape: TypeAlias = Callable[[Any, str], Read]

_MAX_COUNT = 2**31 - 1
_LUA_TYPES = {type(None): "nil", bool: "a boolean", str: "a string", list: "a list", dict: "a map"}


class WrongShape(Exception):
    """A script's result has the wrong type."""

    def __init__(self, path: str, expected: str, value: Any) -> None:
        super().__init__(f"{path} must be {expected}, but is {_LUA_TYPES.get(type(value), 'a number')}")


def boolean(value: Any, path: str) -> bool:
    if not isinstance(value, bool):
        raise WrongShape(path, "true or false", value)
    return value


def text(value: Any, path: str) -> str:
    if not isinstance(value, str):
        raise WrongShape(path, "a string", value)
    return value


def integer(value: Any, path: str) -> int:
    if type(value) not in (int, float):
        raise WrongShape(path, "a number", value)
    return int(value)


def count(value: Any, path: str) -> int:
    if not 0 <= integer(value, path) <= _MAX_COUNT:
        raise WrongShape(path, f"from 0 to {_MAX_COUNT}", value)
    return int(value)


def quantity(value: Any, path: str) -> str:
    try:
        return format_quantity(parse_quantity(str(value)), binary=str(value).endswith("i"))
    except InvalidInput:
        raise WrongShape(path, "a quantity such as 500m or 1Gi", value) from None


def table(value: Any, path: str) -> Object:
    if value == []:
        return {}
    if not isinstance(value, dict):
        raise WrongShape(path, "a table of named fields", value)
    return value


def one_of(*choices: str) -> Shape[Any]:
    def read(value: Any, path: str) -> Any:
        if value not in choices:
            raise WrongShape(path, f"one of {', '.join(choices)}", value)
        return value

    return read


def optional(shape: Shape[Read]) -> Shape[Read | None]:
    return lambda value, path: None if value is None else shape(value, path)


def map_of(shape: Shape[Any]) -> Shape[Object]:
    return lambda value, path: {key: shape(element, f"{path}.{key}") for key, element in table(value, path).items()}


def list_of(shape: Shape[Read]) -> Shape[list[Read]]:
    def read(value: Any, path: str) -> list[Read]:
        if not isinstance(value, list):
            raise WrongShape(path, "a list", value)
        return [shape(element, f"{path}[{position}]") for position, element in enumerate(value, 1)]

    return read


def record(*required: str, **fields: Shape[Any]) -> Shape[Object]:
    def read(value: Any, path: str) -> Object:
        given = {key.lower(): element for key, element in table(value, path).items() if element != ""}
        return {
            name: shape(given.get(name.lower()), f"{path}.{name}")
            for name, shape in fields.items()
            if name.lower() in given or name in required
        }

    return read


_NODE_EXPRESSIONS = list_of(record(key=text, operator=text, values=list_of(text)))
_NODE_CLAIM = record(
    hardNodeAffinity=record(
        nodeSelectorTerms=list_of(record(matchExpressions=_NODE_EXPRESSIONS, matchFields=_NODE_EXPRESSIONS))
    ),
    nodeSelector=map_of(text),
    tolerations=list_of(record(key=text, operator=text, value=text, effect=text, tolerationSeconds=integer)),
)
_LABEL_EXPRESSION = record(
    "key", "operator", key=text, operator=one_of("In", "NotIn", "Exists", "DoesNotExist"), values=list_of(text)
)
_DEPENDENCY = record(
    "apiVersion",
    "kind",
    apiVersion=text,
    kind=text,
    namespace=text,
    name=text,
    labelSelector=record(matchLabels=map_of(text), matchExpressions=list_of(_LABEL_EXPRESSION)),
)


def dependency(value: Any, path: str) -> Object:
    found = _DEPENDENCY(value, path)
    if "name" not in found and "labelSelector" not in found:
        raise WrongShape(f"{path}.name", "set where there is no labelSelector", None)
    return found


requirements = record(nodeClaim=_NODE_CLAIM, resourceRequest=map_of(quantity), namespace=text, priorityClassName=text)
component = record(
    name=text,
    replicas=count,
    replicaRequirements=record(nodeClaim=_NODE_CLAIM, resourceRequest=map_of(quantity), priorityClassName=text),
)
