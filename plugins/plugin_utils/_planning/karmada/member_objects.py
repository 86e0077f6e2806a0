"""Karmada's objects on a member as ours: with our mark, and with the fields that Karmada set as our own."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ..._api import names
from ..._api.kinds import karmada
from ..._api.kinds.works import Work
from ..._api.objects import Object, ObjectKey, annotations_of, dig, digest, labels_of
from ..._api.ownership import Mark, field_entries, is_controlled, our_entry, with_metadata
from ..audit.member_scan import MemberScan
from ..audit.residuals import carried_by
from ..member.adoption import inherited_fields
from .hub_objects import unmarked, unscripted


@dataclass(frozen=True, slots=True)
class KarmadaObject:
    """An object that Karmada made. `work` is translated, and None for an object that it left behind."""

    live: Object
    work_name: str
    work: Work | None = None

    @property
    def manifest(self) -> Object | None:
        key = ObjectKey.of(self.live)
        manifests = self.work.manifests if self.work else ()
        return next((each for each in manifests if ObjectKey.of(each) == key), None)

    def adopted(self, hub_id: str) -> Object:
        """Only the metadata differs, so no pod restarts. A later apply removes what has left the template."""
        live = self.live
        # A manifest that was held back says nothing of what the member was given.
        sent = self.manifest if self.work and self.work.applied else None
        shape = unscripted(live).prune(sent or live)
        ours, *others = inherited_fields(live, {"metadata": {part: self._listed(part) for part in karmada.KEY_LISTS}})
        fields = _within(ours["fieldsV1"], shape) | {"f:metadata": self._metadata_fields()}
        entries = [{**ours, "fieldsV1": fields}, *(each for each in others if not karmada.is_karmadas_entry(each))]
        reports = (report for report in (self.work.reports if self.work else ()) if report.key == ObjectKey.of(live))
        held = next((report.applied_digest for report in reports), "")
        marked = Mark(hub_id, self.work_name).put_on(unmarked(live), held)
        return {**marked, "metadata": {**marked["metadata"], "managedFields": entries}}

    def released(self, hub_id: str) -> Object:
        return with_metadata(unmarked(self.live), annotations={names.ADOPTABLE_ANNOTATION: hub_id})

    def for_audit(self, hub_id: str) -> Object:
        """Ownership tells an edit from a webhook's rewriting, but only where the manifest is known to have arrived."""
        live, work, manifest = self.live, self.work, self.manifest
        fields: Object = {}
        sent = ""
        if work and manifest:
            wanted, held = (annotations_of(each).get(names.TEMPLATE_GENERATION_ANNOTATION) for each in (manifest, live))
            if wanted == held:
                sent = digest(manifest if work.template else unscripted(manifest).prune(manifest))
            if wanted and wanted == held and work.applied:
                fields = next((each.get("fieldsV1") or {} for each in _karmadas_entries(live)), {})
        marked = Mark(hub_id, self.work_name).put_on(live, sent)
        return {**marked, "metadata": {**marked["metadata"], "managedFields": [our_entry(fields)]}}

    def _listed(self, part: str) -> list[str]:
        """The keys of the labels or annotations that came from the manifest."""
        return annotations_of(self.live).get(karmada.KEY_LISTS[part], "").split(",")

    def _metadata_fields(self) -> Object:
        staying = unmarked(self.live)["metadata"]
        keys = {part: [key for key in self._listed(part) if key in staying.get(part, ())] for part in karmada.KEY_LISTS}
        return {f"f:{part}": {f"f:{key}": {} for key in found} for part, found in keys.items() if found}


class KarmadaObjects:
    """Tells which of one member's objects are Karmada's. `works` are translated."""

    def __init__(self, cluster: str, works: Iterable[Work]) -> None:
        self._namespace = names.execution_namespace(cluster)
        self._works = {key: work for work in works if work.cluster == cluster for key in carried_by(work)}

    def inheritance(self, live: Object) -> KarmadaObject | None:
        if karmada.WORK_ID_LABEL not in labels_of(live):
            return None
        if work := self._works.get(ObjectKey.of(live)):
            return KarmadaObject(live, work.name, work) if karmada.is_made_from(live, work.stored) else None
        # Controllers and people copy marks, but not who wrote them.
        marks = annotations_of(live)
        wrote_it = any(
            dig(entry, "fieldsV1", "f:metadata", "f:labels", f"f:{karmada.WORK_ID_LABEL}") is not None
            for entry in _karmadas_entries(live)
        )
        is_of_member = marks.get(karmada.WORK_NAMESPACE_ANNOTATION, self._namespace) == self._namespace
        if not (wrote_it and is_of_member) or is_controlled(live):
            return None
        return KarmadaObject(live, marks.get(karmada.WORK_NAME_ANNOTATION) or labels_of(live)[karmada.WORK_ID_LABEL])

    def for_audit(self, member_scan: MemberScan, hub_id: str) -> MemberScan:
        def seen(live: Object) -> Object:
            found = self.inheritance(live)
            return found.for_audit(hub_id) if found else live

        return replace(
            member_scan,
            objects={key: seen(live) for key, live in member_scan.objects.items()},
            in_full={key: seen(live) for key, live in member_scan.in_full.items()},
        )


def _karmadas_entries(live: Object) -> list[Object]:
    return [entry for entry in field_entries(live) if karmada.is_karmadas_entry(entry) and not entry.get("subresource")]


def _within(fields: Object, value: Any) -> Object:
    """The part of a field set that `value` has. Were we to own more, our first apply would remove it."""
    kept: Object = {}
    for name, inner in fields.items():
        form, _colon, step = name.partition(":")
        if form == "f" and isinstance(value, dict) and step in value:
            kept[name] = _within(inner, value[step])
        elif form == "k" and (item := _item_named(json.loads(step), value)) is not None:
            kept[name] = _within(inner, item)
        elif form in (".", "v"):
            kept[name] = inner
    return kept


def _item_named(identity: Object, items: Any) -> Object | None:
    """The server may have defaulted some of an item's keys."""
    candidates = (item for item in items if isinstance(item, dict)) if isinstance(items, list) else ()
    return next(
        (
            item
            for item in candidates
            if item.keys() & identity.keys() and identity.items() <= (identity | item).items()
        ),
        None,
    )
