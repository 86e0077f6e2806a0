"""Indexes the stored bindings, Works and revisions that are valid, with the same result in any order of reading."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from ..._api import names, resources
from ..._api.kinds.bindings import Binding
from ..._api.kinds.rollouts import Revision
from ..._api.kinds.works import Work
from ..._api.objects import GroupKind, Object, ObjectKey, dig
from ..._api.resources import BINDING_KINDS
from .admission import DUPLICATE, Rejection, admit, admit_work

RECORD_KINDS = (*BINDING_KINDS, resources.WORK.group_kind, resources.REVISION.group_kind)

Record: TypeAlias = Binding | Work | Revision


class _Slot(NamedTuple):
    """A record's key: a workload has one binding, one Work for each cluster, and one revision for each digest."""

    workload: ObjectKey
    kind: type
    detail: str = ""


class RecordChange(NamedTuple):
    """A change of the record that is in effect for a workload. At least one of `old` and `new` is set."""

    workload: ObjectKey
    old: Record | None
    new: Record | None


class RecordIndex:
    """The admitted records of a hub, and why the others were rejected."""

    def __init__(self, objects: Iterable[Object] = ()) -> None:
        self.rejections: dict[ObjectKey, Rejection] = {}
        self.standalone: dict[ObjectKey, Work] = {}
        self._slots: dict[ObjectKey, _Slot] = {}
        self._candidates: dict[_Slot, dict[ObjectKey, Record]] = {}
        self._errors: dict[ObjectKey, Rejection] = {}
        for obj in objects:
            if GroupKind.of(obj) in RECORD_KINDS:
                self.record(obj)

    @property
    def bindings(self) -> dict[ObjectKey, Binding]:
        """By template."""
        return {found.key: found for found in map(self._chosen, self._candidates) if isinstance(found, Binding)}

    @property
    def works(self) -> list[Work]:
        """The standalone ones too."""
        of_templates = (found for found in map(self._chosen, self._candidates) if isinstance(found, Work))
        return [*of_templates, *self.standalone.values()]

    def admitted(self, work: Object) -> Work | None:
        """What `admit_work` makes of it. If this version is in the index, that is known already."""
        key = ObjectKey.of(work)
        known = self._candidates[self._slots[key]][key] if key in self._slots else None
        return known if isinstance(known, Work) and known.stored is work else admit_work(work).record

    def is_ignored(self, key: ObjectKey) -> bool:
        """Whether this object is stored, and no part of it counts."""
        if key not in self.rejections or key in self.standalone:
            return False
        return key not in self._slots or self.rejections[key].reason == DUPLICATE

    def with_rivals(self, key: ObjectKey) -> list[ObjectKey]:
        """This object, and those that claim to be the same record."""
        return list(self._candidates[self._slots[key]]) if key in self._slots else [key]

    def record(self, obj: Object, *, present: bool = True) -> list[RecordChange]:
        """Takes in or removes an object of one of `RECORD_KINDS`."""
        key = ObjectKey.of(obj)
        admission = admit(obj) if present else None
        record = admission.record if admission and isinstance(admission.record, Record) else None
        former, slot = self._slots.pop(key, None), _slot_of(record)
        before = {each: self._chosen(each) for each in (former, slot) if each}

        for entries in (self.rejections, self._errors, self.standalone, self._candidates[former] if former else {}):
            entries.pop(key, None)
        if admission and admission.rejection:
            self.rejections[key] = self._errors[key] = admission.rejection
        if record and slot:
            self._slots[key] = slot
            self._candidates.setdefault(slot, {})[key] = record
        elif isinstance(record, Work):
            self.standalone[key] = record

        changes = (RecordChange(each.workload, old, self._choose(each)) for each, old in before.items())
        return [change for change in changes if change.old is not change.new]

    def _chosen(self, slot: _Slot) -> Record | None:
        candidates = self._candidates.get(slot, {}).values()
        return min(candidates, key=_precedence) if len(candidates) > 1 else next(iter(candidates), None)

    def _choose(self, slot: _Slot) -> Record | None:
        """Also brings the rejections of the slot's other candidates up to date."""
        chosen = self._chosen(slot)
        if chosen is None:
            del self._candidates[slot]
            return None
        for key, record in self._candidates[slot].items():
            if record is not chosen:
                cause = f"{slot.workload} has {ObjectKey.of(chosen.stored or {})} already. It is ignored; delete it"
                self.rejections[key] = Rejection.of(record.stored or {}, DUPLICATE, cause)
            elif key in self._errors:
                self.rejections[key] = self._errors[key]
            else:
                self.rejections.pop(key, None)
        return chosen


def _slot_of(record: Record | None) -> _Slot | None:
    if isinstance(record, Binding):
        return _Slot(record.key, Binding)
    if isinstance(record, Revision):
        return _Slot(record.key, Revision, record.digest)
    return _Slot(key, Work, record.cluster) if record and (key := record.key) else None


def _precedence(record: Record) -> tuple[bool, str, str]:
    """A binding with a name that the engine gives comes first, and then the oldest."""
    metadata = dig(record.stored, "metadata", default={})
    is_misnamed = isinstance(record, Binding) and record.name not in names.binding_names(record.key)
    return is_misnamed, metadata.get("creationTimestamp") or "", metadata["name"]
