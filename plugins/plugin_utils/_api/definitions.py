"""Reads what a CustomResourceDefinition declares about its kind."""

from .objects import GroupKind, Object, dig


def defined_kind(crd: Object) -> GroupKind:
    return GroupKind(dig(crd, "spec", "group", default=""), dig(crd, "spec", "names", "kind", default=""))


def scale_paths(crd: Object) -> tuple[str, str] | None:
    versions = sorted(dig(crd, "spec", "versions", default=()), key=lambda version: not version.get("storage"))
    scale = next(filter(None, (dig(version, "subresources", "scale") for version in versions)), None)
    return (scale.get("specReplicasPath", ""), scale.get("statusReplicasPath", "")) if scale else None
