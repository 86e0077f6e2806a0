"""Turns a task's manifests into the objects to apply, with every check that needs only API discovery."""

import base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..._api import names, resources
from ..._api.editing import with_value, without
from ..._api.errors import InvalidInput
from ..._api.field_errors import FieldError, did_you_mean, refusal, refuse, wrong_type
from ..._api.kind_order import ApplyOrder
from ..._api.kinds.hubs import HubIdentity, is_reserved_namespace
from ..._api.manifests import Manifest
from ..._api.objects import GroupKind, Object, ObjectKey, annotations_of, dig, group_of
from ..._api.patches import same
from ..._api.resources import CRD, SECRET, Resource
from ..._api.validation.envelope import SERVER_METADATA, title_of
from ..._api.validation.own_kinds import validate
from ..._kube.discovery import Catalog
from ..._planning.selection.policies import why_out_of_reach

_NOT_WORKLOADS = {
    resources.CLUSTER: "members are joined and changed with flotilla.kube.cluster",
    resources.WORK: "a Work is written with flotilla.kube.work",
    resources.WRAPPER: "give the object in its spec.template, which the task wraps where the hub needs that",
    resources.APPLICATION: "give the task a name instead",
    resources.BINDING: "the engine writes bindings; give a PropagationPolicy, or placement",
    resources.CLUSTER_BINDING: "the engine writes bindings; give a ClusterPropagationPolicy, or placement",
}


@dataclass(frozen=True, slots=True)
class ApplyItem:
    """One object to apply, with the place in the input that it came from."""

    source: str
    resource: Resource
    body: Object = field(repr=False)
    wrapped: bool = False
    """Whether a ResourceTemplate is to hold it. A storage sets this where it must, and follows it where it is set."""

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.of(self.body)

    @property
    def order(self) -> ApplyOrder:
        return ApplyOrder.of(self.resource.group_kind)

    @property
    def is_template(self) -> bool:
        return self.resource not in resources.OWN_RESOURCES

    def __str__(self) -> str:
        return f"{self.source}: {self.key}"


class Kinds:
    """The kinds that a server has, and those that the task's own CRDs add to it."""

    def __init__(self, server: str, catalog: Catalog, manifests: Iterable[Manifest]) -> None:
        defined = [resource for manifest in manifests for resource in defined_resources(manifest.body)]
        self._server = server
        self._catalog = Catalog([*catalog.resources, *defined], catalog.failed)

    def exact(self, obj: Object) -> Resource:
        if resource := self._catalog.find(obj["apiVersion"], obj["kind"]):
            return resource
        raise refusal(title_of(obj), [self._unknown(obj)])

    def nearest(self, obj: Object) -> Resource:
        """For a removal, where any version will do, and a kind may have gone since. Such a kind has no plural."""
        if served := self._catalog.versions(GroupKind.of(obj)):
            return served[0]
        if not self._catalog.is_certain_about(group_of(obj["apiVersion"])):
            return self.exact(obj)
        return Resource(obj["apiVersion"], obj["kind"], "", namespaced=True)

    def _unknown(self, obj: Object) -> FieldError:
        if not self._catalog.is_certain_about(group_of(obj["apiVersion"])):
            return FieldError(("apiVersion",), f"API discovery on {self._server} failed for this group; try again")
        known = self._catalog.resources
        if versions := [resource.api_version for resource in known if resource.kind == obj["kind"]]:
            return FieldError(
                ("apiVersion",), f"{self._server} serves this kind only as {', '.join(dict.fromkeys(versions))}"
            )
        hint = did_you_mean(obj["kind"], (each.kind for each in known if each.api_version == obj["apiVersion"]))
        return FieldError(("kind",), f"{self._server} does not serve it{hint or '; add its CRD to the task'}")


def defined_resources(obj: Object) -> Iterator[Resource]:
    """What `obj` makes a server serve, if it is a CRD. It may be malformed: its dry run will say how."""
    group, versions = dig(obj, "spec", "group"), dig(obj, "spec", "versions")
    kind, plural = dig(obj, "spec", "names", "kind"), dig(obj, "spec", "names", "plural")
    named = all(isinstance(part, str) for part in (group, kind, plural))
    if GroupKind.of(obj) == CRD.group_kind and named and isinstance(versions, list):
        namespaced = dig(obj, "spec", "scope") != "Cluster"
        for version in versions:
            if dig(version, "served"):
                yield Resource(f"{group}/{dig(version, 'name')}", kind, plural, namespaced)


def admit(
    manifests: Sequence[Manifest], namespace: str, locate: Callable[[Object], Resource], *, keep_status: bool = False
) -> tuple[list[ApplyItem], list[str]]:
    """The items that passed, and the errors of the others. `locate` raises, or says where an object belongs.

    `keep_status` is for objects that stand for what a server holds: they keep its metadata too.
    """
    items: dict[ObjectKey, ApplyItem] = {}
    errors = []
    for manifest in manifests:
        try:
            resource = locate(manifest.body)
            body = in_scope(manifest.body, namespace if resource.namespaced else None)
            item = ApplyItem(manifest.source, resource, body if keep_status else _to_send(body))
        except InvalidInput as error:
            errors.append(f"{manifest.source}: {error}")
            continue
        first = items.setdefault(item.key, item)
        if not same(first.body, item.body):
            errors.append(f"{item} is given twice, with other content in {first.source}; remove one")
    return list(items.values()), errors


def admit_to_hub(
    manifests: Sequence[Manifest], namespace: str, find: Callable[[Object], Resource], hub: HubIdentity
) -> tuple[list[ApplyItem], list[str]]:
    def locate(obj: Object) -> Resource:
        for resource, advice in _NOT_WORKLOADS.items():
            if GroupKind.of(obj) == resource.group_kind:
                raise InvalidInput(f"{title_of(obj)}: is no workload; {advice}")
        validate(in_scope(obj, namespace))
        return find(obj)

    items, errors = admit(manifests, namespace, locate)
    not_allowed = {item.key: f"{item}: {why}" for item in items if (why := _why_not_allowed(item, hub))}
    return [item for item in items if item.key not in not_allowed], [*errors, *not_allowed.values()]


def admit_for_removal(manifests: Sequence[Manifest], namespace: str, kinds: Kinds, hub: HubIdentity) -> list[ApplyItem]:
    """Only an object's name counts, so a policy needs no spec."""
    items, errors = admit([_name_only(manifest) for manifest in manifests], namespace, kinds.nearest)
    for item in items:
        if advice := _NOT_WORKLOADS.get(item.resource):
            errors.append(f"{item}: is no workload; {advice}")
        elif why := _why_not_allowed(item, hub):
            errors.append(f"{item}: {why}")
    refuse(errors, "Nothing was deleted.")
    return items


def _name_only(manifest: Manifest) -> Manifest:
    body = manifest.body
    metadata = {key: value for key, value in body["metadata"].items() if key in ("name", "namespace")}
    return Manifest(manifest.source, {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata})


def _why_not_allowed(item: ApplyItem, hub: HubIdentity) -> str:
    if item.is_template and (why := why_out_of_reach(item.body, hub)):
        return f"cannot be propagated, because {why}; leave it out, or use flotilla.kube.work"
    if not item.is_template and is_reserved_namespace(item.key.namespace):
        return f"metadata.namespace: {item.key.namespace} is reserved, and no namespaced policy counts there"
    if item.body["metadata"].get("ownerReferences"):
        return "metadata.ownerReferences: remove this, or the hub's garbage collector may delete the object everywhere"
    if annotations_of(item.body).get(names.RECREATE_ANNOTATION, "true") not in ("true", "false"):
        return f'the annotation {names.RECREATE_ANNOTATION} must be "true" or "false", in quotes'
    return ""


def in_scope(obj: Object, namespace: str | None) -> Object:
    """`obj` in `namespace`, unless it names its own. None is for a cluster-scoped kind."""
    if namespace is None:
        return {**obj, "metadata": without(obj["metadata"], "namespace")}
    return with_value(obj, ("metadata", "namespace"), obj["metadata"].get("namespace") or namespace)


def _to_send(obj: Object) -> Object:
    body = without(obj, "status") | {"metadata": without(obj["metadata"], *SERVER_METADATA)}
    return _without_string_data(body) if GroupKind.of(obj) == SECRET.group_kind else body


def _without_string_data(secret: Object) -> Object:
    """A server moves `stringData` into `data`, where an apply does not own it: a dropped key would stay for good."""
    parts = {name: secret.get(name) or {} for name in ("data", "stringData")}
    errors = [wrong_type((name,), "a mapping", part) for name, part in parts.items() if not isinstance(part, dict)]
    errors = errors or [
        wrong_type((name, key), "a string", value)
        for name, part in parts.items()
        for key, value in part.items()
        if not isinstance(value, str | None)
    ]
    if errors:
        raise refusal(title_of(secret), errors)
    encoded = {key: base64.b64encode((text or "").encode()).decode() for key, text in parts["stringData"].items()}
    rest = without(secret, "stringData")
    return rest | {"data": parts["data"] | encoded} if encoded else rest
