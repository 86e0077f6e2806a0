"""Which application holds an object. Its template says so, and names those that wait to take it over."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._api import names
from ..._api.editing import without_annotations
from ..._api.field_errors import listing
from ..._api.kind_order import ApplyOrder
from ..._api.kinds.applications import Application, ApplicationName, claimants_of, only_on
from ..._api.objects import Object, ObjectKey
from ..._api.ownership import with_metadata
from ..._fleet.hub_view import read_clusters
from ..._kube.client import Client
from ..._kube.errors import Forbidden
from ..._planning.selection.generated_policy import is_generated
from ..admission.checks import ApplyItem
from ..admission.dry_run import PlannedWrite
from ..requests.batch import gather_or_cancel
from .annotations import annotation_problems
from .record import read_application


def is_listed(item: ApplyItem) -> bool:
    """A generated policy goes with its template, and a rebalancer by itself."""
    return item.order is not ApplyOrder.REBALANCER and not is_generated(item.body)


def claims_annotation(claimants: Sequence[ApplicationName]) -> dict[str, str | None]:
    return {names.APPLICATION_ANNOTATION: ",".join(map(str, claimants)) or None}


@dataclass
class Claims:
    """One application's claims on the objects of its task."""

    hub: Client
    name: ApplicationName
    shared: dict[ObjectKey, ApplicationName] = field(default_factory=dict)
    """The objects that another application holds."""
    _members: frozenset[str] = frozenset()
    _others: dict[ApplicationName, Application | None] = field(default_factory=dict)

    async def stake(self, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object]) -> list[ApplyItem]:
        """`items` with their annotation."""
        await self.look_up(present.values())
        if any(only_on(item.body) for item in items):
            clusters = await read_clusters(self.hub, metadata_only=True)
            self._members = frozenset(cluster["metadata"]["name"] for cluster in clusters)
        staked = []
        for item in filter(is_listed, items):
            claimants = self.standing(item.key, present.get(item.key))
            claimants += [] if self.name in claimants else [self.name]
            if claimants[0] != self.name:
                self.shared[item.key] = claimants[0]
            staked.append(replace(item, body=with_metadata(item.body, annotations=claims_annotation(claimants))))
        return staked + [item for item in items if not is_listed(item)]

    async def look_up(self, stored: Iterable[Object]) -> None:
        async def read(name: ApplicationName) -> None:
            with contextlib.suppress(Forbidden):
                self._others[name] = await read_application(self.hub, name)

        named = {name for obj in stored for name in claimants_of(obj) if name.namespace and name.name}
        await gather_or_cancel(read, named - {self.name, *self._others})

    def standing(self, key: ObjectKey, stored: Object | None) -> list[ApplicationName]:
        """The claimants that still list it. One that cannot be read is taken to."""

        def still_wants(name: ApplicationName) -> bool:
            if name not in self._others:
                return True
            other = self._others[name]
            return other is not None and key in other.by_key and not other.by_key[key].retired

        return list(filter(still_wants, claimants_of(stored)))

    def errors(self, writes: Sequence[PlannedWrite]) -> Iterator[str]:
        for write in writes:
            item = write.item
            if item.is_template:
                yield from (f"{item}: {problem}" for problem in annotation_problems(item.body, self._members))
            if item.key in self.shared and write.before and _differs(write, write.before):
                holder = self.shared[item.key].key
                yield (
                    f"{item}: belongs to {holder}, which gives it other content. To move it, give it here as it is "
                    f"there, and then drop it from {holder}"
                )

    def warnings(self, writes: Sequence[PlannedWrite]) -> Iterator[str]:
        own = self.name.key
        for key, holder in sorted(self.shared.items()):
            yield f"{key} also belongs to {holder.key}, which places it. It passes to {own} when that one drops it."
        for write in writes:
            others = [name.key for name in claimants_of(write.after) if name != self.name]
            if others and write.before and _differs(write, write.before):
                yield f"{write.item.key} changes for {listing(others)} too. Give it the same content there, or drop it."


def _differs(write: PlannedWrite, before: Object) -> bool:
    def unclaimed(obj: Object) -> Object:
        return without_annotations(obj, names.APPLICATION_ANNOTATION)

    return PlannedWrite(write.item, unclaimed(before), unclaimed(write.after)).is_needed
