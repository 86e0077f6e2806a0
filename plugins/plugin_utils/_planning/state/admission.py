"""Validates the stored objects of our API before they are used. Whatever reads the hub's own kinds asks `admit`.

A record has the authority of its namespace, and one that cannot be read harms only itself. Where it still says which
workload it belongs to, the fields that can be read are kept, so that its copies never seem to be nobody's.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Generic, Self, TypeAlias, TypeVar

from ..._api import names, resources
from ..._api.conditions import Condition, ConditionType
from ..._api.crds import schema_of
from ..._api.crds.placement import PLACEMENT
from ..._api.crds.schema import Schema, list_of
from ..._api.crds.state import DEPENDENCY
from ..._api.editing import without
from ..._api.errors import MISREAD
from ..._api.field_errors import FieldError, FieldPath
from ..._api.kinds.applications import Application
from ..._api.kinds.bindings import Binding
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.grants import Grant
from ..._api.kinds.karmada import DEPENDENCIES_ANNOTATION, PLACEMENT_ANNOTATION, is_karmadas_work_name
from ..._api.kinds.policies import OverridePolicy, PropagationPolicy
from ..._api.kinds.rollouts import Revision
from ..._api.kinds.works import Work, has_identity
from ..._api.objects import GroupKind, Object, ObjectKey, annotations_of, dig, reference_to
from ..._api.resources import Resource
from ..._api.validation.envelope import envelope_errors
from ..._api.validation.openapi import Check, Mode, compile_schema
from ..selection.policies import is_selectable_kind
from .quotas import FederatedQuota

# The reasons for it to be false.
INVALID = "Invalid"
NOT_PERMITTED = "NotPermitted"
DUPLICATE = "Duplicate"

Record: TypeAlias = (
    Binding | Work | Revision | PropagationPolicy | OverridePolicy | Cluster | Application | Grant | FederatedQuota
)
_Record_co = TypeVar("_Record_co", bound=Record, covariant=True)

_COPIED_FROM_POLICY = ("placement", "failover", "suspension")


@dataclass(frozen=True, slots=True)
class Rejection:
    """Why a stored object, or a part of it, is ignored. It quotes no value but names."""

    subject: Object
    """A reference to the object."""
    reason: str
    message: str

    @classmethod
    def of(cls, obj: Object, reason: str, cause: str) -> Self:
        return cls(reference_to(obj), reason, f"{ObjectKey.of(obj)}: {cause}")

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.from_reference(self.subject)

    @property
    def condition(self) -> Condition:
        return Condition(ConditionType.ACCEPTED, False, self.reason, self.message)


@dataclass(frozen=True, slots=True)
class Admission(Generic[_Record_co]):
    """The result of validating a stored object. With both fields set, the record is the part that could be read."""

    record: _Record_co | None = None
    rejection: Rejection | None = None


def admit(obj: Object) -> Admission[Record]:
    """Never raises. An object of any other kind gives neither a record nor a rejection."""
    admit_kind = _KINDS.get(GroupKind.of(obj))
    return admit_kind(obj) if admit_kind else Admission()


def _guarded(admit_kind: Callable[[Object], Admission[_Record_co]]) -> Callable[[Object], Admission[_Record_co]]:
    def guarded(obj: Object) -> Admission[_Record_co]:
        try:
            return admit_kind(obj)
        except MISREAD:
            return Admission(None, Rejection.of(obj, INVALID, "it cannot be read, and is ignored. Undo the edit"))

    return guarded


def _ignored(obj: Object, reason: str, cause: object) -> Admission[_Record_co]:
    return Admission(None, Rejection.of(obj, reason, f"{cause}. It is ignored; correct or delete it"))


@_guarded
def admit_binding(obj: Object) -> Admission[Binding]:
    valid, errors = _valid_part(obj, _check(resources.BINDING), needed=("spec", "resource"))
    if valid is None:
        return _ignored(obj, INVALID, errors[-1])
    binding, namespace = Binding.parse(valid), ObjectKey.of(obj).namespace
    if not _names_an_object(binding.resource):
        return _ignored(obj, INVALID, "spec.resource is not a valid reference")
    if binding.key.namespace != namespace:
        scope = "a template of its own namespace" if namespace else "a cluster-scoped template"
        return _ignored(obj, NOT_PERMITTED, f"spec.resource must name {scope}")
    if not is_selectable_kind(binding.key.group_kind):
        return _ignored(obj, NOT_PERMITTED, "spec.resource names a kind that no policy can select")
    if binding.scales and (binding.scales.get("namespace") or "") != namespace:
        errors.append(FieldError(("spec", "flotilla", "scales"), "must be in the binding's namespace"))
        binding = replace(binding, scales=None)
    if "flotilla" not in valid["spec"]:
        errors += _karmada_annotation_errors(valid)
    if not errors:
        return Admission(binding)
    cause = f"{errors[0]}. Its workload stays as it is until you undo the edit, or delete the binding"
    rejection = Rejection.of(obj, INVALID, cause)
    return Admission(replace(binding, error=rejection.message, template_deleted=False), rejection)


def _karmada_annotation_errors(binding: Object) -> Iterator[FieldError]:
    """Karmada keeps in annotations what we keep under `spec.flotilla`."""
    for name, check in _karmada_annotation_checks().items():
        try:
            value = json.loads(annotations_of(binding).get(name) or "null")
        except (RecursionError, ValueError):
            value = ""
        if value is not None and check(value):
            yield FieldError(("metadata", "annotations", name), "is not what Karmada writes there")


@cache
def _karmada_annotation_checks() -> dict[str, Check]:
    schemas = {DEPENDENCIES_ANNOTATION: list_of(DEPENDENCY), PLACEMENT_ANNOTATION: PLACEMENT}
    return {name: compile_schema(schema, Mode.STORED) for name, schema in schemas.items()}


@_guarded
def admit_work(obj: Object) -> Admission[Work]:
    """A pull member's agent can patch its Works, but not make one, so the name is the hub's word."""
    if not ObjectKey.of(obj).namespace.startswith(names.EXECUTION_PREFIX):
        return _ignored(obj, NOT_PERMITTED, f"a Work counts only in a namespace {names.EXECUTION_PREFIX}<cluster>")
    valid, errors = _valid_part(obj, _check(resources.WORK), needed=("spec", "flotilla", "template"))
    # Without its manifests, a standalone Work would order their deletion.
    if valid is None or (errors and not dig(valid, "spec", "flotilla", "template") and valid["spec"] != obj["spec"]):
        return _ignored(obj, INVALID, errors[0])
    work = Work.parse(valid)
    if key := work.key:
        if work.name != names.unique_name(key) and not is_karmadas_work_name(work.name, key):
            return _ignored(obj, NOT_PERMITTED, "spec.flotilla.template names a template that it was not made for")
        if not all(map(has_identity, work.manifests)):
            errors.append(
                FieldError(("spec", "workload", "manifests"), "each needs apiVersion, kind and metadata.name")
            )
            work = replace(work, manifests=())
    if not errors:
        return Admission(work)
    return Admission(work, Rejection.of(obj, INVALID, f"{errors[0]}. That part counts as unset; undo the edit"))


def template_of(work: Object) -> ObjectKey | None:
    """None for a standalone Work, and for one that does not count."""
    record = admit_work(work).record
    return record.key if record else None


@_guarded
def _admit_revision(obj: Object) -> Admission[Revision]:
    if ObjectKey.of(obj).namespace != names.SYSTEM_NAMESPACE:
        return _ignored(obj, NOT_PERMITTED, f"a WorkloadRevision counts only in {names.SYSTEM_NAMESPACE}")
    errors = _check(resources.REVISION)(obj)
    return _ignored(obj, INVALID, errors[0]) if errors else Admission(Revision.parse(obj))


@_guarded
def _admit_application(obj: Object) -> Admission[Application]:
    if errors := _check(resources.APPLICATION)(obj):
        cause = (
            f"{errors[0]}. Its objects stay as they are until you undo the edit, or delete it and run its task again"
        )
        return Admission(None, Rejection.of(obj, INVALID, cause))
    return Admission(Application.parse(obj))


@_guarded
def _admit_grant(obj: Object) -> Admission[Grant]:
    valid, errors = _valid_part(obj, _check(resources.CLUSTER_GRANT), needed=("spec", "namespaces"))
    if valid is None:
        return _ignored(obj, INVALID, errors[-1])
    rejection = Rejection.of(obj, INVALID, f"{errors[0]}. It gives no member until you correct it") if errors else None
    return Admission(Grant.parse(valid), rejection)


@_guarded
def _admit_quota(obj: Object) -> Admission[FederatedQuota]:
    errors = _check(resources.QUOTA)(without(obj, "status"))
    return _ignored(obj, INVALID, errors[0]) if errors else Admission(FederatedQuota.parse(obj))


def _policy_admission(
    resource: Resource, parse: Callable[[Object], _Record_co]
) -> Callable[[Object], Admission[_Record_co]]:
    def admit_policy(obj: Object) -> Admission[_Record_co]:
        if errors := _check(resource)(obj):
            cause = f"{errors[0]}. The workloads that it may govern stay as they are until you correct or delete it"
            return Admission(None, Rejection.of(obj, INVALID, cause))
        return Admission(parse(obj))

    return _guarded(admit_policy)


def admit_cluster(obj: Object) -> Admission[Cluster]:
    rejection = _status_rejection(obj)
    return Admission(Cluster.parse(_of_unknown_state(obj, rejection) if rejection else obj), rejection)


def readable_cluster(obj: Object) -> Object:
    """A pull member's agent writes the status. One that cannot be read says nothing, not even that it is down."""
    rejection = _status_rejection(obj)
    return _of_unknown_state(obj, rejection) if rejection else obj


def _status_rejection(cluster: Object) -> Rejection | None:
    errors = _check(resources.CLUSTER)({"status": cluster.get("status")})
    return Rejection.of(cluster, INVALID, f"{errors[0]}. The member's state counts as unknown") if errors else None


def _of_unknown_state(cluster: Object, rejection: Rejection) -> Object:
    unknown = {"type": "Ready", "status": "Unknown", "reason": INVALID, "message": rejection.message}
    return {**cluster, "status": {"conditions": [unknown]}}


_PROPAGATION = _policy_admission(resources.PROPAGATION_POLICY, PropagationPolicy.parse)
_OVERRIDE = _policy_admission(resources.OVERRIDE_POLICY, OverridePolicy.parse)
_KINDS: Mapping[GroupKind, Callable[[Object], Admission[Record]]] = {
    resources.BINDING.group_kind: admit_binding,
    resources.CLUSTER_BINDING.group_kind: admit_binding,
    resources.WORK.group_kind: admit_work,
    resources.REVISION.group_kind: _admit_revision,
    resources.APPLICATION.group_kind: _admit_application,
    resources.CLUSTER_GRANT.group_kind: _admit_grant,
    resources.QUOTA.group_kind: _admit_quota,
    resources.PROPAGATION_POLICY.group_kind: _PROPAGATION,
    resources.CLUSTER_PROPAGATION_POLICY.group_kind: _PROPAGATION,
    resources.OVERRIDE_POLICY.group_kind: _OVERRIDE,
    resources.CLUSTER_OVERRIDE_POLICY.group_kind: _OVERRIDE,
    resources.CLUSTER.group_kind: admit_cluster,
}


def _names_an_object(reference: Object) -> bool:
    """Its parts end up in a URL."""
    metadata = {part: reference.get(part) for part in ("namespace", "name")}
    return not any(envelope_errors({**reference, "metadata": metadata}))


def _valid_part(obj: Object, check: Check, needed: FieldPath) -> tuple[Object | None, list[FieldError]]:
    """`obj` without the fields that have errors; None if that would take the `needed` one."""
    errors = []
    while found := check(obj):
        errors.append(found[0])
        path = found[0].path
        depth = 1 if path[0] != "spec" else 3 if path[1:2] == ("flotilla",) else 2
        field = path[:depth]
        if field == needed[: len(field)] or field == ("metadata",):
            return None, errors
        obj = _without(obj, field)
    return obj, errors


def _without(obj: Object, path: FieldPath) -> Object:
    first, rest = str(path[0]), path[1:]
    return {**obj, first: _without(obj[first], rest)} if rest else {name: obj[name] for name in obj if name != first}


@cache
def _check(resource: Resource) -> Check:
    """A CRD leaves open what is only a copy of another kind's field, so that a server need not check it twice."""
    schema = schema_of(resource)
    if resource == resources.BINDING:
        policy = schema_of(resources.PROPAGATION_POLICY)["properties"]["spec"]["properties"]
        for name in _COPIED_FROM_POLICY:
            schema = _with_field(schema, ("spec", name), policy[name])
        schema = _with_field(schema, ("spec", "flotilla", "policy"), policy["flotilla"])
    elif resource == resources.REVISION:
        schema = _with_field(schema, ("spec", "dependencies"), list_of(DEPENDENCY))
        schema = _with_field(schema, ("spec", "overrides"), list_of(schema_of(resources.OVERRIDE_POLICY)))
    return compile_schema(schema, Mode.STORED)


def _with_field(schema: Schema, path: tuple[str, ...], field: Schema) -> Schema:
    fields = schema["properties"]
    inner = _with_field(fields[path[0]], path[1:], field) if path[1:] else field
    return {**schema, "properties": {**fields, path[0]: inner}}
