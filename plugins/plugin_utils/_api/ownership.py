"""Ownership of objects on a member: which hub and Work own one, and which of its fields we have applied."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from . import names
from .editing import only, without_annotations
from .kinds import karmada
from .kinds.marks import Marks
from .managed_fields import FieldSet, field_entries, with_fields
from .objects import Object, annotations_of, dig, labels_of

# All that says of a copy that it is propagated.
_LABELS = {names.HUB_LABEL, *karmada.BINDING_ID_LABELS, *karmada.CLAIM_LABELS}
_ANNOTATIONS = {
    *(names.OWNER_ANNOTATION, names.DIGEST_ANNOTATION, names.TEMPLATE_GENERATION_ANNOTATION),
    *(*karmada.ORIGIN_ANNOTATIONS, *karmada.CLAIM_ANNOTATIONS),
}
# What we read back from a copy, to learn what it was made from.
_NOTES = (
    *(names.TEMPLATE_GENERATION_ANNOTATION, names.INCARNATION_ANNOTATION),
    *(names.PULL_SECRETS_ANNOTATION, names.WITHHELD_TTL_ANNOTATION),
)


@dataclass(frozen=True, slots=True)
class Mark:
    """The ownership mark: it says that a hub manages an object, on behalf of one Work.

    It takes both a label and an annotation, because controllers copy one or the other to their children: a
    ReplicaSet gets its Deployment's annotations, and an EndpointSlice its Service's labels.
    """

    hub: str
    work: str
    origin: Marks = field(default=Marks(), compare=False)
    """Karmada's, which only inform. They go with any apply, and are never the cause of one."""

    @classmethod
    def named_in(cls, obj: Object) -> Self | None:
        """From the annotation alone, which tells whom to ask about an object that lost the label."""
        hub, slash, work = annotations_of(obj).get(names.OWNER_ANNOTATION, "").partition("/")
        return cls(hub, work) if slash else None

    def is_on(self, obj: Object) -> bool:
        return labels_of(obj).get(names.HUB_LABEL) == self.hub and Mark.named_in(obj) == self

    def put_on(self, manifest: Object, digest: str) -> Object:
        annotations = {names.OWNER_ANNOTATION: f"{self.hub}/{self.work}", names.DIGEST_ANNOTATION: digest}
        labels = {**self.origin.labels, names.HUB_LABEL: self.hub}
        return with_metadata(manifest, labels=labels, annotations={**self.origin.annotations, **annotations})

    def removal(self, obj: Object) -> Object:
        """The merge patch that orphans `obj`. It leaves a note, so that this hub may take it back."""
        labels = dict.fromkeys(_LABELS & labels_of(obj).keys())
        annotations = dict.fromkeys(_ANNOTATIONS & annotations_of(obj).keys()) | {names.ADOPTABLE_ANNOTATION: self.hub}
        return {"metadata": {"uid": obj["metadata"]["uid"], "labels": labels, "annotations": annotations}}


def hub_selector(hub: str) -> str:
    return f"{names.HUB_LABEL}={hub}"


def with_metadata(obj: Object, **additions: Object) -> Object:
    """`obj` with more `labels` or `annotations`; everything else is shared with the original."""
    metadata = obj["metadata"]
    merged = {part: {**(metadata.get(part) or {}), **added} for part, added in additions.items() if added}
    return {**obj, "metadata": {**metadata, **merged}}


def with_notes_of(manifest: Object, body: Object) -> Object:
    """`body` with our own annotations as `manifest` has them, whatever it has taken over from the member."""
    notes = only(annotations_of(manifest), *_NOTES)
    if notes == only(annotations_of(body), *_NOTES):
        return body
    return with_metadata(without_annotations(body, *_NOTES), annotations=notes)


def is_our_apply(entry: Object) -> bool:
    return entry.get("manager") == names.FIELD_MANAGER and entry.get("operation") == "Apply"


def our_entry(fields: FieldSet) -> Object:
    """As much of an entry of `managedFields` as is ever read."""
    return with_fields({"manager": names.FIELD_MANAGER, "operation": "Apply"}, fields)


def is_controlled(obj: Object) -> bool:
    return any(owner.get("controller") for owner in dig(obj, "metadata", "ownerReferences", default=()))


def applied_fields(obj: Object) -> FieldSet:
    """The fields that we own by server-side apply. Whoever changes or removes one takes it out of this set."""
    return next((FieldSet.of(entry) for entry in field_entries(obj) if is_our_apply(entry)), FieldSet())


def others_status_fields(obj: Object) -> Iterator[FieldSet]:
    for entry in field_entries(obj):
        if entry.get("subresource") == "status" and entry.get("manager") != names.FIELD_MANAGER:
            yield FieldSet.of(entry).at("status")
