"""Turns the variants of a chart into one template for each object, and override policies for what differs.

Every variant gets a rule, also the one that the template is taken from, so a member's copy does not depend on which
that is. Rules touch as little as they can, which leaves divided replicas and other policies' work in place.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..._api.editing import with_value
from ..._api.errors import InvalidInput
from ..._api.field_errors import FieldPath, explain, listing
from ..._api.manifests import Manifest
from ..._api.names import ARGO_WAVE_ANNOTATION, ONLY_ON_ANNOTATION, WAVE_ANNOTATION, unique_name
from ..._api.objects import Object, ObjectKey, annotations_of, canonical, dig, labels_of, reference_to
from ..._api.ownership import with_metadata
from ..._api.patches import same, without_nulls
from ..._api.resources import CLUSTER_OVERRIDE_POLICY, OVERRIDE_POLICY, OWN_KINDS, SECRET, Resource
from ..._planning.overrides.images import Image
from ..._planning.selection.generated_policy import policy_resource
from .members import Variant

_DIVIDED_FIELDS = ("replicas", "parallelism", "completions")
# A native hub fills in defaults that fit the template's own value, and that must not outlast it in another variant.
_DEFAULTED_FROM = {"serviceAccountName": "serviceAccount", "image": "imagePullPolicy"}
_DEFAULTED_BY_TYPE = ("strategy", "updateStrategy")


class _Form(NamedTuple):
    """One object, as some members are to have it."""

    members: list[str]
    manifest: Manifest


def merge_variants(variants: Sequence[Variant], *, divided: bool | None) -> tuple[list[Manifest], list[str]]:
    """The templates and their policies, and warnings. `divided` is None where the task does not say.

    Each template is only on the members that it was rendered for: no variant is known to be right for another.
    """
    manifests, errors, warnings = [], [], []
    everyone = {member for variant in variants for member in variant.members}
    for key, forms in _forms_by_key(variants).items():
        members = sorted(member for form in forms for member in form.members)
        is_own = key.group_kind in OWN_KINDS
        if is_own and (len(forms) > 1 or set(members) != everyone):
            errors.append(f"{key}: is for the hub, so it cannot differ by member")
        elif is_own:
            manifests.append(forms[0].manifest)
        elif problem := _why_not_mergeable(key, forms, divided=bool(divided)):
            errors.append(f"{key}: differs between {' and '.join(listing(f.members) for f in forms[:2])}: {problem}")
        else:
            manifests += _merged(key, forms, members)
            if divided is None and _differs_in_replicas(forms):
                warnings.append(f"{key}: its replicas differ by member, which overrules any policy that divides them.")
    if errors:
        raise InvalidInput(f"The chart's objects cannot differ in this way. Nothing was written.\n{explain(errors)}")
    return manifests, warnings


def override_key(template: ObjectKey) -> tuple[Resource, ObjectKey]:
    """Where the policy that is generated for a template is stored."""
    resource = OVERRIDE_POLICY if policy_resource(template).namespaced else CLUSTER_OVERRIDE_POLICY
    namespace = template.namespace if resource.namespaced else ""
    return resource, ObjectKey(*resource.group_kind, namespace, f"helm-{unique_name(template)}")


def _forms_by_key(variants: Sequence[Variant]) -> dict[ObjectKey, list[_Form]]:
    forms: dict[ObjectKey, dict[bytes, _Form]] = {}
    for variant in variants:
        for manifest in variant.manifests:
            body = without_nulls(manifest.body)
            chosen = annotations_of(body).get(ONLY_ON_ANNOTATION)
            members = [name for name in variant.members if not chosen or name in map(str.strip, chosen.split(","))]
            if members:
                alike = forms.setdefault(ObjectKey.of(body), {})
                form = alike.setdefault(canonical(body), _Form([], replace(manifest, body=body)))
                form.members[:] = sorted({*form.members, *members})
    return {key: list(alike.values()) for key, alike in forms.items()}


def _why_not_mergeable(key: ObjectKey, forms: Sequence[_Form], *, divided: bool) -> str:
    members = [member for form in forms for member in form.members]
    if len(members) > len(set(members)):
        return "the chart renders it twice, with other content"
    if _differs(forms, "apiVersion"):
        return "a template has one apiVersion; set the value that chooses it, or give these members separate tasks"
    if key.group_kind == SECRET.group_kind and _differs(forms, "data"):
        return (
            "its data would be in an override policy, which more people can read than a Secret; have the chart use "
            "an existing Secret, and give each member its own, with another name and the annotation "
            f"{ONLY_ON_ANNOTATION}"
        )
    if any(_differs(forms, "metadata", "annotations", name) for name in (WAVE_ANNOTATION, ARGO_WAVE_ANNOTATION)):
        return "a template has one wave; give it the same hook or wave everywhere"
    if divided and _differs_in_replicas(forms):
        return "placement divides its replicas, so give their total in helm.values, and the shares in placement.weights"
    return ""


def _differs(forms: Sequence[_Form], *path: str) -> bool:
    return len({canonical(dig(form.manifest.body, *path)) for form in forms}) > 1


def _differs_in_replicas(forms: Sequence[_Form]) -> bool:
    return any(_differs(forms, "spec", name) for name in _DIVIDED_FIELDS)


def _merged(key: ObjectKey, forms: Sequence[_Form], members: Sequence[str]) -> Iterator[Manifest]:
    bodies = [with_metadata(form.manifest.body, annotations={ONLY_ON_ANNOTATION: ",".join(members)}) for form in forms]
    # The template needs labels for a rule to set one of them.
    labels = next(filter(None, map(labels_of, bodies)), {})
    yield replace(forms[0].manifest, body=with_metadata(bodies[0], labels=labels))
    if labels:
        bodies = [with_value(body, ("metadata", "labels"), labels_of(body)) for body in bodies]
    rules = []
    for form, body in zip(forms, bodies, strict=True):
        overriders: dict[str, list[Object]] = {}
        for overrider, step in _steps(body, bodies, (), key.kind):
            overriders.setdefault(overrider, []).append(step)
        if overriders:
            rules.append({"targetCluster": {"clusterNames": form.members}, "overriders": overriders})
    if rules:
        resource, own = override_key(key)
        spec = {"resourceSelectors": [reference_to(bodies[0])], "overrideRules": rules}
        yield replace(forms[0].manifest, body=resource.new(own.name, own.namespace) | {"spec": spec})


def _steps(own: Any, values: Sequence[Any], path: FieldPath, kind: str) -> Iterator[tuple[str, Object]]:
    """What makes `own` of the template's value at `path`, which is the first of all the variants' `values`."""
    if all(same(own, value) for value in values):
        return
    if tag := _tag_if_retagged(own, values, path):
        predicate = {"path": _pointer(path)}
        yield "imageOverrider", {"predicate": predicate, "component": "Tag", "operator": "replace", "value": tag}
    elif _is_edited_by_key(values, path, kind):
        for name in sorted(set().union(*values)):
            yield from _steps(own.get(name), [value.get(name) for value in values], (*path, name), kind)
        yield from (_set((*path, name), None) for name in _stale_defaults(own, values, path))
    elif (shared := _shared_entries(values)) and (kind, path) != ("Service", ("spec", "ports")):
        for index in range(shared):
            yield from _steps(own[index], [value[index] for value in values], (*path, index), kind)
        if not same(own[shared:], values[0][shared:]):
            removal = {"path": _pointer((*path, shared)), "operator": "remove"}
            yield from (("plaintext", removal) for _entry in values[0][shared:])
            yield from (_set((*path, index), entry) for index, entry in enumerate(own[shared:], shared))
    else:
        yield _set(path, own)


def _tag_if_retagged(own: Any, values: Sequence[Any], path: FieldPath) -> str:
    """To set the tag alone keeps a registry that a wider policy has put in."""
    images = [Image.parse(value) for value in (own, *values)] if path[-1:] == ("image",) else []
    tagged = [image for image in images if image and image.tag and not image.digest]
    is_one_repository = len({(image.registry, image.repository) for image in tagged}) == 1
    return tagged[0].tag if is_one_repository and len(tagged) == len(images) else ""


def _is_edited_by_key(values: Sequence[Any], path: FieldPath, kind: str) -> bool:
    """A hub may drop an empty map, and then a path into it would fail."""
    if not all(isinstance(value, dict) and (value or path == ("metadata", "labels")) for value in values):
        return False
    if (kind, path) == ("Service", ("spec",)):
        return _agree(values, "type") and _agree(values, "clusterIP") and _agree(values, "sessionAffinity")
    return not path or path[-1] not in _DEFAULTED_BY_TYPE or _agree(values, "type")


def _stale_defaults(own: Object, values: Sequence[Object], path: FieldPath) -> list[str]:
    is_of_pod = path[-1:] == ("spec",) or path[-2:-1] in (("containers",), ("initContainers",))
    defaulted = [name for source, name in _DEFAULTED_FROM.items() if is_of_pod and not _agree(values, source)]
    return [name for name in defaulted if name not in own and _agree(values, name)]


def _agree(values: Sequence[Mapping[str, Any]], name: str) -> bool:
    return all(same(value.get(name), values[0].get(name)) for value in values)


def _shared_entries(values: Sequence[Any]) -> int:
    """How many entries at the start of these lists have the same name in all."""
    if not all(isinstance(value, list) for value in values):
        return 0
    for index, entries in enumerate(zip(*values, strict=False)):
        if not all(dig(entry, "name") for entry in entries) or not _agree(entries, "name"):
            return index
    return min(map(len, values))


def _set(path: FieldPath, value: Any) -> tuple[str, Object]:
    """With no value, this removes the field. Unlike `remove`, it does not fail where there is none."""
    return "plaintext", {"path": _pointer(path), "operator": "add"} | ({} if value is None else {"value": value})


def _pointer(path: FieldPath) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in path)
