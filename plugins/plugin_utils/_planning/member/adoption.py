"""Decides whether an object that is already on a member may be adopted, and which of its fields become ours."""

from ..._api import names
from ..._api.managed_fields import FieldSet, field_entries
from ..._api.objects import Object, annotations_of
from ..._api.ownership import Mark, applied_fields, is_our_apply, our_entry
from .placeholders import filled_in_fields

# The member's own controllers keep their fields through an adoption.
_CONTROLLERS = frozenset(
    {
        *("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"),
        *("k3s", "kubelite"),  # k3s and MicroK8s run all of those in one program.
        *("openshift-controller-manager", "cluster-policy-controller", "service-ca-operator"),
    }
)
_OPENSHIFT_CONTROLLERS = "openshift.io/"


def is_ours_to_take(live: Object, mark: Mark, *, other_work_exists: bool) -> bool:
    """Whether this hub made the object, and no other Work of it wants the object now."""
    if holder := Mark.named_in(live):
        return holder == mark or (holder.hub == mark.hub and not other_work_exists)
    return annotations_of(live).get(names.ADOPTABLE_ANNOTATION) == mark.hub


def refusal(live: Object, mark: Mark, *, overwrite: bool, was_ours: bool) -> str | None:
    """Why an object that is not ours to take must be left alone; None where it may be overwritten."""
    holder = Mark.named_in(live)
    if holder and holder.hub == mark.hub:
        return f"it already belongs to the Work {holder.work}"
    if holder and (was_ours or not overwrite):
        # Two hubs that both overwrite would otherwise take turns for ever.
        return f"it belongs to another hub, {holder.hub}"
    if not overwrite:
        return "it already exists, and this hub did not make it. Set conflictResolution: Overwrite to adopt it"
    return None


def inherited_fields(live: Object, manifest: Object) -> list[Object]:
    """The `managedFields` under which the next apply replaces what earlier writers set, and does not add to it.

    Their labels, annotations and finalizers stay theirs, except for those that the manifest has too. So does what
    they have filled in, such as an injected CA.
    """
    ours, filled_in = applied_fields(live), filled_in_fields(manifest, live)
    others = []
    for entry in field_entries(live):
        if is_our_apply(entry):
            continue
        if is_controllers(entry):
            others.append(entry)
            continue
        fields = FieldSet.of(entry)
        ours |= fields.without("metadata") - filled_in
        kept = filled_in - (filled_in - fields)
        if metadata := _unlisted_metadata(fields, manifest["metadata"]):
            kept |= metadata.under("metadata")
        if kept:
            others.append({**entry, "fieldsV1": kept.raw})
    return [{**our_entry(ours), "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}, *others]


def handed_over(applied: Object) -> list[Object]:
    """The `managedFields` under which what we applied is ours alone, so that a later apply can remove it.

    Unlike `inherited_fields`, it leaves all else to whoever set it.
    """
    ours = applied_fields(applied)
    entries = []
    for entry in field_entries(applied):
        if is_our_apply(entry) or is_controllers(entry):
            entries.append(entry)
        elif rest := FieldSet.of(entry) - ours:
            entries.append({**entry, "fieldsV1": rest.raw})
    return entries


def is_controllers(entry: Object) -> bool:
    """Whether an entry of `managedFields` records what the member did by itself."""
    manager = entry.get("manager", "")
    return bool(entry.get("subresource")) or manager in _CONTROLLERS or manager.startswith(_OPENSHIFT_CONTROLLERS)


def _unlisted_metadata(fields: FieldSet, metadata: Object) -> FieldSet:
    """What `fields` has of an object's metadata, but for the labels and annotations that are in `metadata`."""
    owned = fields.child("metadata") or FieldSet()
    kept = owned.without("labels", "annotations")
    for part in ("labels", "annotations"):
        if rest := (owned.child(part) or FieldSet()).without(*metadata.get(part) or ()):
            kept |= rest.under(part)
    return kept
