"""Validates and defaults an object of our API as a server would, offline, from the schemas of the CRDs."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from ..autoscaling.cron_hpa import schedule_errors
from ..autoscaling.federated_hpa import quantity_errors
from ..crds import schema_of
from ..crds.fragments import LABEL_KEY, LABEL_VALUE, SUBDOMAIN
from ..crds.schema import Schema
from ..expressions import syntax_errors
from ..field_errors import FieldError, FieldPath, did_you_mean, refusal
from ..objects import Object, annotations_of, dig, group_of, labels_of
from ..resources import (
    CLUSTER_OVERRIDE_POLICY,
    CRON_FEDERATED_HPA,
    FEDERATED_HPA,
    OVERRIDE_POLICY,
    OWN_RESOURCES,
    PROPAGATION_POLICY,
    Resource,
)
from .envelope import envelope_errors, title_of
from .openapi import Check, Mode, compile_schema

_OWN = {(resource.api_version, resource.kind): resource for resource in OWN_RESOURCES}
# Karmada's operator is an ordinary workload, so its group is not here.
_RESERVED_GROUPS = {group_of(resource.api_version) for resource in OWN_RESOURCES} | {
    "networking.karmada.io",
    "search.karmada.io",
}
_MAX_NAME_LENGTH = 253


def validate(obj: Object) -> None:
    """Raises InvalidInput, with every error's path. Of an object outside our API, only the envelope is checked."""
    errors = list(envelope_errors(obj)) or _errors(obj)
    if errors:
        raise refusal(title_of(obj), errors)


def with_defaults(obj: Object) -> Object:
    """An object of our API as a server would store it: without null fields, and with defaults. Any other, as it is."""
    resource = _OWN.get((obj["apiVersion"], obj["kind"]))
    stored: Object = obj if resource is None else _defaulted(obj, schema_of(resource))
    return stored


def _errors(obj: Object) -> list[FieldError]:
    resource = _OWN.get((obj["apiVersion"], obj["kind"]))
    if resource is None:
        return [_unknown_kind(obj)] if group_of(obj["apiVersion"]) in _RESERVED_GROUPS else []
    stored = with_defaults(obj)
    # Of the metadata, a schema describes the name alone.
    described = stored | {"metadata": {"name": obj["metadata"]["name"]}}
    errors = _check(resource)(described) or [
        *_foreign_selectors(stored, resource),
        *_bad_jinja(stored, resource),
        *_bad_autoscaler(stored, resource),
    ]
    return [*_metadata_errors(obj), *errors]


def _unknown_kind(obj: Object) -> FieldError:
    versions = {resource.kind: resource.api_version for resource in OWN_RESOURCES}
    if obj["kind"] in versions:
        return FieldError(("apiVersion",), f"must be {versions[obj['kind']]}")
    hint = did_you_mean(obj["kind"], versions) or f"; its kinds are {', '.join(sorted(versions))}"
    return FieldError(("kind",), f"flotilla.kube does not implement this kind{hint}")


def _defaulted(value: Any, schema: Schema) -> Any:
    if isinstance(value, list) and "items" in schema:
        return [_defaulted(item, schema["items"]) for item in value]
    if not isinstance(value, dict):
        return value
    if "additionalProperties" in schema:
        return {key: entry for key, entry in value.items() if entry is not None}
    if "properties" not in schema:
        return value
    fields = schema["properties"]
    given = {
        name: _defaulted(entry, fields.get(name, {}))
        for name, entry in value.items()
        if entry is not None or name not in fields
    }
    return given | {
        name: field["default"] for name, field in fields.items() if "default" in field and name not in given
    }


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
    """A server cannot check this either."""
    if resource not in (OVERRIDE_POLICY, CLUSTER_OVERRIDE_POLICY):
        return
    spec = policy["spec"]
    rules: dict[FieldPath, Object] = {("spec",): spec}
    rules |= {("spec", "overrideRules", index): rule for index, rule in enumerate(spec.get("overrideRules", ()))}
    for path, rule in rules.items():
        for index, step in enumerate(dig(rule, "overriders", "flotilla", "jinja", default=())):
            yield from syntax_errors(step.get("value"), (*path, "overriders", "flotilla", "jinja", index, "value"))


def _bad_autoscaler(autoscaler: Object, resource: Resource) -> Iterator[FieldError]:
    if resource == CRON_FEDERATED_HPA:
        yield from schedule_errors(autoscaler)
    elif resource == FEDERATED_HPA:
        yield from quantity_errors(autoscaler)


def _metadata_errors(obj: Object) -> Iterator[FieldError]:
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
def _check(resource: Resource) -> Check:
    return compile_schema(schema_of(resource), Mode.INPUT)
