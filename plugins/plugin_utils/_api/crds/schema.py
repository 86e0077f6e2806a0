"""Functions that build OpenAPI schemas.

A schema is a dict in the form that a CRD holds, but for two values that carry more than a server needs, so that the
offline check can work from the same definitions: `Rule` and `Form`. `published` reduces them to JSON.
"""

import json
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..objects import Object

Schema: TypeAlias = dict[str, Any]

RULES = "x-kubernetes-validations"
FREE_FORM = "x-kubernetes-preserve-unknown-fields"
INT_OR_STRING = "x-kubernetes-int-or-string"


@dataclass(frozen=True, slots=True)
class Rule:
    """A constraint between fields, written twice: `cel` for a server, and `holds` for the offline check.

    Both see a value that has its defaults and fits its schema. A server estimates the cost of `cel` from the largest
    value that the schema allows, which is why the lists that a rule loops over have a `maxItems`.
    """

    message: str
    cel: str
    holds: Callable[[Any], object] | None
    """None for a rule about a change, which needs the stored object."""
    field: str = ""
    """The dotted path of the field to blame, below the value."""
    one_of: Sequence[Schema] = ()
    """Where CEL cannot say it: the rule as OpenAPI. Such a rule stands under the key `oneOf`."""


@dataclass(frozen=True, slots=True)
class Form:
    """A string format, as a regular expression that means the same to Python and to Go."""

    expression: str
    name: str

    def fits(self, text: str) -> bool:
        return re.fullmatch(self.expression, text) is not None

    @property
    def anchored(self) -> str:
        return f"^({self.expression})$"


# A server's own check of the format lets through much that is no time.
_TIME = Form(
    "[1-9][0-9]{3}(-[0-9]{2}){2}T[0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])",
    "a time, such as 2026-01-31T12:00:00Z",
)


def published(schema: Schema) -> Object:
    plain: Object = json.loads(json.dumps(schema, default=_as_json))
    return plain


def _as_json(value: Rule | Form) -> object:
    if isinstance(value, Form):
        return value.anchored
    if value.one_of:
        return value.one_of
    blame = {"fieldPath": f".{value.field}"} if value.field else {}
    return {"rule": value.cel, "message": value.message, **blame}


def described(schema: Schema, about: str) -> Schema:
    return {**schema, "description": about} if about else schema


def string(about: str = "", **keywords: Any) -> Schema:
    return described({"type": "string", **keywords}, about)


def choice(values: Iterable[str], about: str = "", **keywords: Any) -> Schema:
    return string(about, enum=list(values), **keywords)


def timestamp(about: str = "") -> Schema:
    return string(about, format="date-time", pattern=_TIME)


def boolean(about: str = "") -> Schema:
    return described({"type": "boolean"}, about)


def int32(about: str = "", **keywords: Any) -> Schema:
    bounds = {"minimum": -(2**31), "maximum": 2**31 - 1}
    return described({"type": "integer", "format": "int32", **bounds, **keywords}, about)


def int64(about: str = "", **keywords: Any) -> Schema:
    return described({"type": "integer", "format": "int64", **keywords}, about)


def anything(about: str = "") -> Schema:
    return described({FREE_FORM: True}, about)


def free_form(about: str = "") -> Schema:
    """An object that is stored as it is given."""
    return {"type": "object", **anything(about)}


def atomic(schema: Schema) -> Schema:
    """An object that has one owner as a whole, so that the server does not list each of its fields as managed."""
    return {**schema, "x-kubernetes-map-type": "atomic"}


def list_of(item: Schema, about: str = "", *, rules: Sequence[Rule] = (), **keywords: Any) -> Schema:
    return described({"type": "array", "items": item, **_constrained(rules), **keywords}, about)


def strings(about: str = "") -> Schema:
    return list_of(string(), about)


def map_of(value: Schema, about: str = "", *, rules: Sequence[Rule] = (), **keywords: Any) -> Schema:
    return described({"type": "object", "additionalProperties": value, **_constrained(rules), **keywords}, about)


def record(about: str = "", /, *, must: Sequence[Rule] = (), **fields: Schema) -> Schema:
    """An object with exactly these fields, which must keep the rules in `must`."""
    properties = {name: {k: v for k, v in field.items() if k != _REQUIRED} for name, field in fields.items()}
    needed = [name for name, field in fields.items() if _REQUIRED in field]
    schema = {"type": "object", "properties": properties, **({"required": needed} if needed else {})}
    return described(schema | _constrained(must), about)


_REQUIRED = "required by its record"


def required(schema: Schema) -> Schema:
    """Marks a field of a `record`."""
    return {**schema, _REQUIRED: True}


def _constrained(rules: Sequence[Rule]) -> Schema:
    return {RULES: list(rules)} if rules else {}


def not_both(first: str, second: str) -> Rule:
    return Rule(
        f"cannot be used together with {first}",
        f"!has(self.{first}) || !has(self.{second})",
        lambda value: first not in value or second not in value,
        field=second,
    )


def has_any(path: str, fields: Iterable[str]) -> str:
    """CEL for: the record at `path` has one of `fields`."""
    return "(" + " || ".join(f"has({path}.{name})" for name in fields) + ")"


def keeps_extension(needed: str) -> Rule:
    """Refuses an update that drops a spec's `flotilla` while the CEL `needed` holds."""
    message = "would be lost, as in an update through Karmada's Go types. Send a patch instead"
    return Rule(message, f"has(self.flotilla) || !has(oldSelf.flotilla) || !({needed})", None, "flotilla")


def unique_by(*keys: str) -> Rule:
    """For a list of records in which `keys` are required."""
    same = " && ".join(f"a.{key} == b.{key}" for key in keys)
    return Rule(
        f"two entries cannot have the same {' and '.join(keys)}",
        f"self.all(a, self.exists_one(b, {same}))",
        lambda entries: distinct([tuple(entry[key] for key in keys) for entry in entries]),
    )


def distinct(values: Sequence[Hashable]) -> bool:
    return len(set(values)) == len(values)


def filled(path: str) -> str:
    """CEL for: the list or string at `path` is there, and is not empty."""
    return f"(has({path}) && size({path}) > 0)"
