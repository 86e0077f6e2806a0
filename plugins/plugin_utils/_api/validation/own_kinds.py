"""What a server would say of an object of our API, worked out with no server from the schemas of the CRDs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any

from ..crds import schema_of
from ..crds.fragments import LABEL_KEY, LABEL_VALUE, SUBDOMAIN
from ..crds.schema import FREE_FORM, INT_OR_STRING, RULES, Form, Schema
from ..expressions import faults_in
from ..field_errors import FieldError, FieldPath, did_you_mean, refusal, unknown_field, wrong_type
from ..objects import Object, annotations_of, dig, group_of, labels_of
from ..resources import CLUSTER_OVERRIDE_POLICY, OVERRIDE_POLICY, OWN_RESOURCES, PROPAGATION_POLICY, Resource
from .envelope import envelope_errors, title_of

with contextlib.suppress(ImportError):
    import jsonschema

_OWN = {(resource.api_version, resource.kind): resource for resource in OWN_RESOURCES}
# Karmada's operator is an ordinary workload, so its group is not here.
_RESERVED_GROUPS = {group_of(resource.api_version) for resource in OWN_RESOURCES} | {
    "autoscaling.karmada.io",
    "networking.karmada.io",
    "remedy.karmada.io",
    "search.karmada.io",
    "flotilla.kube",
}
_MAX_NAME_LENGTH = 253
_TYPES = {
    "object": "a mapping",
    "array": "a list",
    "string": "a string",
    "integer": "a whole number",
    "boolean": "true or false",
}
_DEMANDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "minLength": "cannot be empty",
    "maxLength": "can have at most {} characters",
    "minItems": "cannot be empty",
    "maxItems": "can have at most {} entries",
    "maxProperties": "can have at most {} entries",
}


def validate(obj: Object) -> None:
    """Raises InvalidInput, with every fault's path. Of an object outside our API, only the envelope is checked."""
    faults = list(envelope_errors(obj)) or _faults(obj)
    if faults:
        raise refusal(title_of(obj), faults)


def with_defaults(obj: Object) -> Object:
    """An object of our API as a server would store it: without null fields, and with defaults. Any other, as it is."""
    resource = _OWN.get((obj["apiVersion"], obj["kind"]))
    stored: Object = obj if resource is None else _settled(obj, schema_of(resource))
    return stored


def _faults(obj: Object) -> list[FieldError]:
    resource = _OWN.get((obj["apiVersion"], obj["kind"]))
    if resource is None:
        return [_unknown_kind(obj)] if group_of(obj["apiVersion"]) in _RESERVED_GROUPS else []
    schema = schema_of(resource)
    stored = _settled(obj, schema)
    # Of the metadata, a schema describes the name alone.
    described = stored | {"metadata": {"name": obj["metadata"]["name"]}}
    misfits = [_explained(error) for error in _validator(resource).iter_errors(described)]
    # The rules count on a value that fits its schema.
    broken = misfits or [
        *_broken_rules(stored, schema, ()),
        *_foreign_selectors(stored, resource),
        *_bad_jinja(stored, resource),
    ]
    return [*_metadata_faults(obj), *broken]


def _unknown_kind(obj: Object) -> FieldError:
    versions = {resource.kind: resource.api_version for resource in OWN_RESOURCES}
    if obj["kind"] in versions:
        return FieldError(("apiVersion",), f"must be {versions[obj['kind']]}")
    hint = did_you_mean(obj["kind"], versions) or f"; its kinds are {', '.join(sorted(versions))}"
    return FieldError(("kind",), f"flotilla.kube does not implement this kind{hint}")


def _settled(value: Any, schema: Schema) -> Any:
    if isinstance(value, list) and "items" in schema:
        return [_settled(item, schema["items"]) for item in value]
    if not isinstance(value, dict):
        return value
    if "additionalProperties" in schema:
        return {key: entry for key, entry in value.items() if entry is not None}
    if "properties" not in schema:
        return value
    fields = schema["properties"]
    given = {
        name: _settled(entry, fields.get(name, {}))
        for name, entry in value.items()
        if entry is not None or name not in fields
    }
    return given | {
        name: field["default"] for name, field in fields.items() if "default" in field and name not in given
    }


def _broken_rules(value: Any, schema: Schema, path: FieldPath) -> Iterator[FieldError]:
    for rule in schema.get(RULES, ()):
        if rule.holds and not rule.holds(value):
            yield FieldError((*path, rule.field) if rule.field else path, rule.message)
    if "items" in schema:
        for index, item in enumerate(value):
            yield from _broken_rules(item, schema["items"], (*path, index))
    for name, field in schema.get("properties", {}).items():
        if name in value:
            yield from _broken_rules(value[name], field, (*path, name))


def _foreign_selectors(policy: Object, resource: Resource) -> Iterator[FieldError]:
    """A server cannot enforce this, because CEL does not see an object's namespace."""
    namespace = dig(policy, "metadata", "namespace")
    if resource not in (PROPAGATION_POLICY, OVERRIDE_POLICY) or not namespace:
        return
    for index, selector in enumerate(policy["spec"].get("resourceSelectors", ())):
        if selector.get("namespace") not in (None, "", namespace):
            problem = f"must be the policy's own namespace; to select in others, use a Cluster{resource.kind}"
            yield FieldError(("spec", "resourceSelectors", index, "namespace"), problem)


def _bad_jinja(policy: Object, resource: Resource) -> Iterator[FieldError]:
    """Nor can a server read Jinja."""
    if resource not in (OVERRIDE_POLICY, CLUSTER_OVERRIDE_POLICY):
        return
    spec = policy["spec"]
    rules: dict[FieldPath, Object] = {("spec",): spec}
    rules |= {("spec", "overrideRules", index): rule for index, rule in enumerate(spec.get("overrideRules", ()))}
    for path, rule in rules.items():
        for index, step in enumerate(dig(rule, "overriders", "flotilla", "jinja", default=())):
            yield from faults_in(step.get("value"), (*path, "overriders", "flotilla", "jinja", index, "value"))


def _metadata_faults(obj: Object) -> Iterator[FieldError]:
    name = obj["metadata"]["name"]
    if len(name) > _MAX_NAME_LENGTH or not SUBDOMAIN.fits(name):
        yield FieldError(("metadata", "name"), f"must be up to {_MAX_NAME_LENGTH} {SUBDOMAIN.name}")
    for key, value in labels_of(obj).items():
        if not LABEL_KEY.fits(key):
            yield FieldError(("metadata", "labels", key), f"the key must be {LABEL_KEY.name}")
        if not LABEL_VALUE.fits(value or ""):
            yield FieldError(("metadata", "labels", key), f"must be {LABEL_VALUE.name}")
    for key in annotations_of(obj):
        if not LABEL_KEY.fits(key.lower()):
            yield FieldError(("metadata", "annotations", key), f"the key must be like {LABEL_KEY.name}")


@cache
def _validator(resource: Resource) -> Any:
    keywords = {"properties": _known_fields, "required": _required, "pattern": _pattern, "format": _format}
    dialect = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
        jsonschema.Draft7Validator, keywords | {INT_OR_STRING: _int_or_string}
    )
    return dialect(schema_of(resource))


def _explained(error: jsonschema.ValidationError) -> FieldError:
    """The library's own messages quote the value, so none of them is used."""
    path, keyword, limit = tuple(error.absolute_path), str(error.validator), error.validator_value
    match keyword:
        case "type":
            return wrong_type(path, _TYPES[str(limit)], error.instance)
        case "enum":
            choices = [choice for choice in dig(error.schema, "enum") if choice]
            return FieldError(path, f"must be one of {', '.join(choices)}{did_you_mean(str(error.instance), choices)}")
        case "oneOf":
            return FieldError(path, dig(error.schema, "description"))
    return FieldError(path, _DEMANDS[keyword].format(limit) if keyword in _DEMANDS else error.message)


# The keywords that Kubernetes adds to JSON Schema, or reads in its own way.


def _known_fields(validator: Any, fields: Schema, value: Any, schema: Schema) -> Iterator[jsonschema.ValidationError]:
    if not isinstance(value, dict):
        return
    for name, entry in value.items():
        if name in fields:
            yield from validator.descend(entry, fields[name], path=name)
        elif "type" in schema and FREE_FORM not in schema:  # One with no type only adds a constraint, as in a oneOf.
            yield jsonschema.ValidationError(unknown_field((name,), fields).problem, path=[name])


def _required(validator: Any, names: list[str], value: Any, schema: Schema) -> Iterator[jsonschema.ValidationError]:
    if isinstance(value, dict):
        yield from (jsonschema.ValidationError("is required", path=[name]) for name in names if name not in value)


def _pattern(validator: Any, form: Form, value: Any, schema: Schema) -> Iterator[jsonschema.ValidationError]:
    if isinstance(value, str) and not form.fits(value):
        yield jsonschema.ValidationError(f"must be {form.name}")


def _format(validator: Any, name: str, value: Any, schema: Schema) -> Iterator[jsonschema.ValidationError]:
    # The pattern speaks of what does not even look like a time.
    if name == "date-time" and isinstance(value, str) and schema["pattern"].fits(value) and not _is_time(value):
        yield jsonschema.ValidationError(f"must be {schema['pattern'].name}")


def _int_or_string(validator: Any, enabled: bool, value: Any, schema: Schema) -> Iterator[jsonschema.ValidationError]:
    if not (validator.is_type(value, "integer") or isinstance(value, str)):
        yield jsonschema.ValidationError("must be a whole number or a string; put a fraction in quotes")


def _is_time(text: str) -> bool:
    try:
        return bool(datetime.fromisoformat(text))
    except ValueError:
        return False
