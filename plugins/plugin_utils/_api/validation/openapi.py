"""Checks a value against a CRD's OpenAPI schema. A schema is compiled once, since every watch event is checked."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any, TypeAlias

from ..crds.schema import FREE_FORM, INT_OR_STRING, RULES, Schema
from ..errors import InvalidInput
from ..field_errors import FieldError, did_you_mean, unknown_field, wrong_type
from ..kinds.rollouts import Phase
from ..kinds.works import Health
from ..objects import Object, canonical, dig
from ..quantities import parse_quantity
from ..times import format_time, parse_time

Check: TypeAlias = Callable[[Any], Sequence[FieldError]]
"""Gives the errors in a value, with paths that start at that value."""

_EMBEDDED = "x-kubernetes-embedded-resource"
_INT64 = 2**63
_PARSED_ENUMS = [{member.value for member in enum} for enum in (Health, Phase)]
_SCALARS = {"string": (str, "a string"), "boolean": (bool, "true or false")}


class Mode(Enum):
    """How much of a schema is enforced."""

    INPUT = auto()
    """A user's object of our API, with its defaults: all that a server would refuse."""
    STORED = auto()
    """An object of our API on a hub, whose CRDs may be older than the code, or Karmada's: only what the typed views
    cannot read. Unknown fields, null fields, broken rules and most unknown choices pass."""
    THIRD_PARTY = auto()
    """An object of someone else's CRD: unknown and missing fields, types and choices. The server checks the rest."""


def structural_errors(obj: Object, crd: Object) -> Sequence[FieldError]:
    """For when no server has `crd` yet. One must have accepted it, if only in a dry run."""
    version = obj["apiVersion"].rpartition("/")[2]
    described = next((each for each in crd["spec"]["versions"] if each["name"] == version), None)
    schema = dig(described, "schema", "openAPIV3Schema", default={})
    return compile_schema(schema | {_EMBEDDED: True}, Mode.THIRD_PARTY)(obj)


def compile_schema(schema: Schema, mode: Mode) -> Check:
    check = _type_check(schema, mode)
    for constraint in _constraints(schema, mode):
        check = _then(check, constraint)
    return (lambda value: () if value is None else check(value)) if mode is Mode.THIRD_PARTY else check


def _then(first: Check, second: Check) -> Check:
    """Each constraint counts on a value that has passed those before it."""
    return lambda value: first(value) or second(value)


def _must(holds: Callable[[Any], object], problem: str, *path: str) -> Check:
    return lambda value: () if holds(value) else [FieldError(path, problem)]


def _type_check(schema: Schema, mode: Mode) -> Check:
    if schema.get("type") == "object":
        return _mapping(schema, mode)
    if schema.get("type") == "array":
        return _list(compile_schema(schema.get("items") or {}, mode))
    if schema.get("type") in ("integer", "number"):
        return _number(schema, mode)
    if schema.get(INT_OR_STRING) and mode is Mode.INPUT:
        problem = "must be a whole number or a string; put a fraction in quotes"
        return _must(lambda value: isinstance(value, str) or _is_whole(value), problem)
    wanted, name = _SCALARS.get(schema.get("type", ""), (object, ""))
    return lambda value: () if isinstance(value, wanted) else [wrong_type((), name, value)]


def _mapping(schema: Schema, mode: Mode) -> Check:
    properties, others = schema.get("properties") or {}, schema.get("additionalProperties")
    if schema.get(_EMBEDDED):
        properties = properties | {"apiVersion": {}, "kind": {}, "metadata": {}}
    fields = {name: compile_schema(field, mode) for name, field in properties.items()}
    check_other = compile_schema(others, mode) if isinstance(others, dict) else None
    required = [name for name in schema.get("required") or () if "default" not in properties.get(name, {})]
    lists_fields = mode is Mode.THIRD_PARTY or (mode is Mode.INPUT and "properties" in schema)
    is_closed = lists_fields and not (others or check_other or schema.get(FREE_FORM))
    allows_null = mode is Mode.THIRD_PARTY

    def check(value: Any) -> Sequence[FieldError]:
        if not isinstance(value, dict):
            return [wrong_type((), "a mapping", value)]
        errors = []
        for name, entry in value.items():
            if name in fields:
                if entry is not None and (found := fields[name](entry)):
                    errors += _below(name, found)
            elif check_other and (found := check_other(entry)):
                errors += _below(name, found)
            elif is_closed:
                errors.append(unknown_field((name,), fields))
        for name in required:
            if value.get(name) is None and not (allows_null and name in value):
                errors.append(FieldError((name,), "is required"))
        return errors

    return check


def _list(check_item: Check) -> Check:
    def check(value: Any) -> Sequence[FieldError]:
        if not isinstance(value, list):
            return [wrong_type((), "a list", value)]
        errors = []
        for index, item in enumerate(value):
            if found := check_item(item):
                errors += _below(index, found)
        return errors

    return check


def _below(step: str | int, errors: Sequence[FieldError]) -> list[FieldError]:
    return [FieldError((step, *error.path), error.problem) for error in errors]


def _number(schema: Schema, mode: Mode) -> Check:
    if mode is Mode.THIRD_PARTY:
        return lambda value: () if type(value) in (int, float) else [wrong_type((), "a number", value)]
    least, most = schema.get("minimum", -_INT64), schema.get("maximum", _INT64 - 1)

    def check(value: Any) -> Sequence[FieldError]:
        # pylint: disable-next=unidiomatic-typecheck  # A bool must not pass.
        if not (type(value) is int or (mode is Mode.INPUT and _is_whole(value))):
            return [wrong_type((), "a whole number", value)]
        if value < least:
            return [FieldError((), f"must be at least {least}")]
        return [FieldError((), f"must be at most {most}")] if value > most else ()

    return check


def _constraints(schema: Schema, mode: Mode) -> Iterator[Check]:
    choices = schema.get("enum")
    if choices and mode is not Mode.STORED:
        yield _one_of(choices)
    if mode is Mode.INPUT:
        yield from _input_constraints(schema)
    elif mode is Mode.STORED:
        if choices and set(choices) in _PARSED_ENUMS:
            yield _one_of(["", *choices])
        if schema.get(INT_OR_STRING):
            yield _must(_is_quantity, "must be a quantity, such as 500m or 1Gi")
        if FREE_FORM in schema and "properties" not in schema:
            yield _must(_is_json, "is nested too deeply, or holds too large a number")
    if schema.get("format") == "date-time" and mode is not Mode.THIRD_PARTY:
        yield _must(_is_time, f"must be {schema['pattern'].name}")


def _input_constraints(schema: Schema) -> Iterator[Check]:
    if form := schema.get("pattern"):
        yield _must(lambda value: not isinstance(value, str) or form.fits(value), f"must be {form.name}")
    if least := schema.get("minLength") or schema.get("minItems"):
        yield _must(lambda value: len(value) >= least, "cannot be empty")
    if most := schema.get("maxLength") or schema.get("maxItems") or schema.get("maxProperties"):
        unit = "characters" if "maxLength" in schema else "entries"
        yield _must(lambda value: len(value) <= most, f"can have at most {most} {unit}")
    rules = filter(None, (schema.get("oneOf"), *schema.get(RULES, ())))
    if checks := [_must(rule.holds, rule.message, *filter(None, [rule.field])) for rule in rules if rule.holds]:
        yield lambda value: [error for check in checks for error in check(value)]


def _one_of(choices: list[Any]) -> Check:
    names = [str(choice) for choice in choices if choice != ""]
    problem = f"must be one of {', '.join(names)}"
    return lambda value: () if value in choices else [FieldError((), problem + did_you_mean(str(value), names))]


def _is_whole(value: Any) -> bool:
    return value.is_integer() if isinstance(value, float) else isinstance(value, int) and not isinstance(value, bool)


def _succeeds(convert: Callable[[Any], object], *errors: type[Exception]) -> Callable[[Any], bool]:
    def holds(value: Any) -> bool:
        try:
            convert(value)
        except errors:
            return False
        return True

    return holds


_is_json = _succeeds(canonical, TypeError)
_is_quantity = _succeeds(parse_quantity, InvalidInput, TypeError)
# A time must also survive being written back, which one near the year 1 or 9999 may not.
_is_time = lru_cache(maxsize=1024)(
    _succeeds(lambda text: format_time(parse_time(text) or 0), OverflowError, OSError, ValueError)
)
