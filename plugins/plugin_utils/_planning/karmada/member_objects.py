"""Translates Karmada's objects on a member into ours: with our ownership mark, and owning the fields that it set."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..._api import names
from ..._api.kinds import karmada
from ..._api.kinds.works import Work
from ..._api.managed_fields import FieldSet, entries_owning, field_entries, with_entries
from ..._api.objects import Object, ObjectKey, annotations_of, digest, labels_of
from ..._api.ownership import Mark, is_controlled, our_entry, with_metadata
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
        listed = {part: self._listed(part) for part in karmada.KEY_LISTS}
        ours, *others = inherited_fields(live, {**shape, "metadata": listed})
        # Were we to own more than the manifest has, our first apply would remove it.
        fields = FieldSet.of(ours).restricted_to(shape).without("metadata") | self._metadata_fields()
        entries = [{**ours, "fieldsV1": fields.raw}, *(each for each in others if not karmada.is_karmadas_entry(each))]
        reports = (report for report in (self.work.reports if self.work else ()) if report.key == ObjectKey.of(live))
        held = next((report.applied_digest for report in reports), "")
        return with_entries(Mark(hub_id, self.work_name).put_on(unmarked(live), held), entries)

    def released(self, hub_id: str) -> Object:
        return with_metadata(unmarked(self.live), annotations={names.ADOPTABLE_ANNOTATION: hub_id})

    def for_audit(self, hub_id: str) -> Object:
        """Ownership tells an edit from a webhook's rewriting, but only where the manifest is known to have arrived."""
        live, work, manifest = self.live, self.work, self.manifest
        fields = FieldSet()
        sent = ""
        if work and manifest:
            wanted, held = (annotations_of(each).get(names.TEMPLATE_GENERATION_ANNOTATION) for each in (manifest, live))
            if wanted == held:
                sent = digest(manifest if work.template else unscripted(manifest).prune(manifest))
            if wanted and wanted == held and work.applied:
                fields = next(map(FieldSet.of, _karmadas_entries(live)), fields)
        return with_entries(Mark(hub_id, self.work_name).put_on(live, sent), [our_entry(fields)])

    def _listed(self, part: str) -> list[str]:
        """The keys of the labels or annotations that came from the manifest."""
        return annotations_of(self.live).get(karmada.KEY_LISTS[part], "").split(",")

    def _metadata_fields(self) -> FieldSet:
        staying, fields = unmarked(self.live)["metadata"], FieldSet()
        for part in karmada.KEY_LISTS:
            if keys := [key for key in self._listed(part) if key in staying.get(part, ())]:
                fields |= FieldSet.naming(keys).under(part)
        return fields.under("metadata")


class KarmadaObjects:
    """Tells which of one member's objects are Karmada's. `works` are translated."""

    def __init__(self, cluster: str, works: Iterable[Work]) -> None:
        self._namespace = names.execution_namespace(cluster)
        self._works = {key: work for work in works if work.cluster == cluster for key in carried_by(work)}

    def find(self, live: Object) -> KarmadaObject | None:
        if karmada.WORK_ID_LABEL not in labels_of(live):
            return None
        if work := self._works.get(ObjectKey.of(live)):
            return KarmadaObject(live, work.name, work) if karmada.is_made_from(live, work.stored) else None
        # Controllers and people copy marks, but not who wrote them.
        marks = annotations_of(live)
        label = ("metadata", "labels", karmada.WORK_ID_LABEL)
        wrote_it = any(entry in _karmadas_entries(live) for entry in entries_owning(live, *label))
        is_of_member = marks.get(karmada.WORK_NAMESPACE_ANNOTATION, self._namespace) == self._namespace
        if not (wrote_it and is_of_member) or is_controlled(live):
            return None
        return KarmadaObject(live, marks.get(karmada.WORK_NAME_ANNOTATION) or labels_of(live)[karmada.WORK_ID_LABEL])

    def for_audit(self, member_scan: MemberScan, hub_id: str) -> MemberScan:
        def seen(live: Object) -> Object:
            found = self.find(live)
            return found.for_audit(hub_id) if found else live

        return replace(
            member_scan,
            objects={key: seen(live) for key, live in member_scan.objects.items()},
            in_full={key: seen(live) for key, live in member_scan.in_full.items()},
        )


def _karmadas_entries(live: Object) -> list[Object]:
    return [entry for entry in field_entries(live) if karmada.is_karmadas_entry(entry) and not entry.get("subresource")]
