"""Turns edits into the entries of Ansible's `diff`, with each distinct change shown once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..._api.editing import without_annotations
from ..._api.field_errors import counted
from ..._api.names import APPLICATION_ANNOTATION
from ..._api.objects import Object, canonical
from ..result_size import MAX_DIFFS
from .edits import Edit, differing_parts
from .text import as_yaml


@dataclass(slots=True)
class _Group:
    """One change, which is made to each of `subjects` on each of `clusters`."""

    edit: Edit
    subjects: list[str]
    clusters: list[str] = field(default_factory=list)

    @property
    def header(self) -> str:
        return self.header_for(", ".join(self.subjects))

    def header_for(self, subjects: str) -> str:
        place = f" {subjects} on {', '.join(self.clusters)}" if subjects else ""
        return f"{self.edit.action}{place}{self.edit.note}"


def diff_entries(edits: Iterable[Edit]) -> list[Object]:
    groups = _across_objects(_across_clusters(edits))
    created: dict[str, _Group] = {}
    entries = []
    for group in groups[:MAX_DIFFS]:
        is_new = group.edit.before is None and group.edit.after is not None
        first = created.setdefault(group.edit.subject, group) if is_new else group
        entries.append(_entry(group) if first is group else _variant(group, first))
    if len(groups) > MAX_DIFFS:
        entries.append({"prepared": f"Not shown: {counted(len(groups) - MAX_DIFFS, 'more change')}.\n"})
    return entries


def _change_in(edit: Edit) -> tuple[str, str, bytes]:
    """An object's deletion is the same change, whatever each copy holds."""
    is_deletion = edit.before is not None and edit.after is None
    return edit.action, edit.note, canonical(edit.subject if is_deletion else [edit.before, edit.after])


def _across_clusters(edits: Iterable[Edit]) -> Iterable[_Group]:
    groups: dict[object, _Group] = {}
    for edit in edits:
        group = groups.setdefault((edit.subject, _change_in(edit)), _Group(edit, [edit.subject]))
        if edit.cluster not in group.clusters:
            group.clusters.append(edit.cluster)
    return groups.values()


def _across_objects(by_object: Iterable[_Group]) -> list[_Group]:
    groups: dict[object, _Group] = {}
    for group in by_object:
        first = groups.setdefault((frozenset(group.clusters), _change_in(group.edit)), group)
        if first is not group:
            first.subjects += group.subjects
    return list(groups.values())


def _entry(group: _Group) -> Object:
    if group.edit.before is None and group.edit.after is None:
        return {"prepared": f"{group.header}\n"}
    brief = group.header_for(counted(len(group.subjects), "object")) if group.subjects[1:] else group.header
    return _comparison(brief, group.header, group.edit.before, group.edit.after)


def _variant(group: _Group, first: _Group) -> Object:
    """A new object is shown in full only once."""
    before, after = differing_parts(_without_owner(first.edit), _without_owner(group.edit))
    if before is None:
        return {"prepared": f"{group.header}\n"}
    return _comparison(f"{first.edit.subject} as it is created on {first.clusters[0]}", group.header, before, after)


def _without_owner(edit: Edit) -> Object:
    """Only the hub's template names its application, which is no difference worth an entry for each object."""
    return without_annotations(edit.after or {}, APPLICATION_ANNOTATION)


def _comparison(before_header: str, after_header: str, before: Object | None, after: Object | None) -> Object:
    headers = {"before_header": before_header, "after_header": after_header}
    return headers | {"before": as_yaml(before), "after": as_yaml(after)}
