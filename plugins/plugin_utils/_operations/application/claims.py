"""Which application holds an object. Its template says so, and names those that wait to take it over."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._api import names
from ..._api.editing import without_annotations
from ..._api.kind_order import ApplyOrder
from ..._api.kinds.applications import Application, ApplicationName, claimants_of, only_on, wave_of
from ..._api.objects import Object, ObjectKey, annotations_of
from ..._api.ownership import with_metadata
from ..._kube.client import Client
from ..._kube.errors import Forbidden
from ..._planning.selection.generated_policy import is_generated, policy_key
from ..admission.checks import ApplyItem
from ..admission.dry_run import PlannedWrite
from ..requests.batch import gather_or_cancel
from .record import read_application

_MAX_WAVE = 2**31 - 1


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
    _others: dict[ApplicationName, Application | None] = field(default_factory=dict)

    async def stake(self, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object]) -> list[ApplyItem]:
        """`items` with their annotation, and without the policies that would move another application's object."""
        await self.look_up(present.values())
        staked = []
        for item in filter(is_listed, items):
            claimants = self.standing(item.key, present.get(item.key))
            claimants += [] if self.name in claimants else [self.name]
            if claimants[0] != self.name:
                self.shared[item.key] = claimants[0]
            staked.append(replace(item, body=with_metadata(item.body, annotations=claims_annotation(claimants))))
        theirs = set(map(policy_key, self.shared))
        return staked + [item for item in items if not is_listed(item) and item.key not in theirs]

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
            if item.is_template and (problem := _annotation_problem(item.body)):
                yield f"{item}: {problem}"
            if item.key in self.shared and write.before and _differs(write, write.before):
                holder = self.shared[item.key].key
                yield (
                    f"{item}: belongs to {holder}, which gives it other content. To move it, give it here as it is "
                    f"there, and then drop it from {holder}"
                )

    @property
    def warnings(self) -> list[str]:
        return [
            f"{key} also belongs to {holder.key}, which places it. It passes to {self.name.key} when that one drops it."
            for key, holder in sorted(self.shared.items())
        ]


def _differs(write: PlannedWrite, before: Object) -> bool:
    def unclaimed(obj: Object) -> Object:
        return without_annotations(obj, names.APPLICATION_ANNOTATION)

    return PlannedWrite(write.item, unclaimed(before), unclaimed(write.after)).is_needed


def _annotation_problem(template: Object) -> str:
    try:
        is_valid = abs(wave_of(template)) <= _MAX_WAVE
    except ValueError:
        is_valid = False
    if not is_valid:
        return f'its wave must be a whole number in quotes, such as {names.WAVE_ANNOTATION}: "-1"'
    if "" in (only_on(template) or ()):
        return f"the annotation {names.ONLY_ON_ANNOTATION} must name members, with commas between them"
    if annotations_of(template).get(names.PRUNE_ANNOTATION, "true") not in ("true", "false"):
        return f'the annotation {names.PRUNE_ANNOTATION} must be "true" or "false", in quotes'
    return ""
