"""Finds our objects on a member that no Work accounts for, and decides which of them are residuals."""

import contextlib
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass

from ..._api import names
from ..._api.errors import InvalidInput
from ..._api.kinds.bindings import Binding
from ..._api.kinds.karmada import is_karmadas_work_name
from ..._api.kinds.works import Work
from ..._api.managed_fields import field_entries
from ..._api.objects import Object, ObjectKey
from ..._api.ownership import Mark, is_controlled, is_our_apply
from ..._api.resources import WORK
from ..member.inventory import inventory, listed_keys

NOT_WANTED = "it carries this hub's mark, but no Work holds it and nothing wants it there"


@dataclass(frozen=True, slots=True)
class UntrackedObject:
    """An object on a member that has this hub's ownership mark, and that no Work accounts for."""

    cluster: str
    live: Object
    mark: Mark

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.of(self.live)

    @property
    def uid(self) -> str:
        return str(self.live["metadata"]["uid"])

    def is_residual(self, binding: Binding | None, *, has_template: bool) -> bool:
        """The hub must no longer want it. A template with no binding, or the reverse, may be a partial restore."""
        if binding is None:
            work = self.mark.work
            came_from_template = work == names.unique_name(self.key) or is_karmadas_work_name(work, self.key)
            return not (has_template and came_from_template)
        if binding.error:
            return False
        if not has_template:
            return binding.template_deleted
        present = binding.targets.union(task.cluster for task in binding.evictions)
        return bool(binding.targets) and self.cluster not in present


def maker_of(live: Object, hub_id: str) -> Mark | None:
    """The mark of an object that this hub applied itself. Controllers and people copy marks, but not the apply."""
    mark = Mark.named_in(live)
    if mark is None or mark.hub != hub_id or not mark.is_on(live):
        return None
    return mark if any(map(is_our_apply, field_entries(live))) and not is_controlled(live) else None


def untracked_among(
    objects: Iterable[Object], works: Collection[Work], cluster: str, hub_id: str
) -> list[UntrackedObject]:
    """`works` are all those of the cluster."""
    accounted_for = {key for work in works for key in carried_by(work)}
    # A server drops the namespace that a manifest gives to a cluster-wide object.
    accounted_for |= {key._replace(namespace="") for key in accounted_for}
    # A template's Work holds one object, so any other that names it is somebody's clone.
    of_templates = {work.name for work in works if work.template}
    marked = ((live, maker_of(live, hub_id)) for live in objects if ObjectKey.of(live) not in accounted_for)
    return [UntrackedObject(cluster, live, mark) for live, mark in marked if mark and mark.work not in of_templates]


def made_by_any(untracked: UntrackedObject, works: Container[ObjectKey]) -> bool:
    """What a rejected Work has made is not a residual, so that nothing is removed on its account."""
    return ObjectKey(*WORK.group_kind, names.execution_namespace(untracked.cluster), untracked.mark.work) in works


def carried_by(work: Work) -> set[ObjectKey]:
    """Whatever a Work wants on its member, or has yet to take off it."""
    if work.key:
        return {work.key}
    keys: set[ObjectKey] = set()
    for read in (listed_keys, inventory):
        with contextlib.suppress(InvalidInput):
            keys.update(read(work))
    return keys
