"""Server-side apply first. Where that fails for a reason of its own, the same change is made with a patch.

It fails on duplicate list keys, and it cannot remove what it does not own: a default that excludes the new value, or a
list's item whose key somebody has edited. Only what the server names as the obstacle gives way.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

from ..._api import names
from ..._api.editing import only, without
from ..._api.managed_fields import FieldSet, field_entries
from ..._api.objects import Object, ObjectKey
from ..._api.ownership import is_our_apply, our_entry
from ..._api.patches import merge_diff, without_nulls
from ..._api.resources import Resource
from ..client import ONLY_IF_ABSENT, Client, retry_on_conflict
from ..errors import Conflict, Invalid, UnmergeableList
from ..refusals import FieldCause
from .three_way import Kept, LivePath, ThreeWayMerge

_PRECONDITIONS = ("uid", "resourceVersion")
_EXCLUSION = re.compile(
    r"(may|must|should|can) ?not (be )?(both|set|specif)|more than (1|one)|(only|exactly|at most) one|one and only one"
    r"|only allowed|mutually exclusive|must be (unique|empty)",
    re.IGNORECASE,
)


async def apply_object(
    client: Client, resource: Resource, body: Object, *, dry_run: bool = False, strict: bool = False
) -> Object:
    """As `Client.apply`, with the same preconditions in `body`, and the same fields owned afterwards."""
    fallback = _Fallback(client, resource, body, dry_run)
    try:
        applied = await client.apply(resource, body, dry_run=dry_run, strict=strict)
    except UnmergeableList as error:
        return await fallback.run(error)
    except Invalid as error:
        if fallback.only_creates or not error.causes or any(cause.is_immutable for cause in error.causes):
            raise
        return await fallback.run(error)
    was_interrupted = any(map(_is_unsettled, field_entries(applied)))
    return await fallback.resume() if was_interrupted else applied


@dataclass(frozen=True, slots=True)
class _Fallback:
    client: Client
    resource: Resource
    body: Object
    dry_run: bool

    @property
    def only_creates(self) -> bool:
        return bool(ONLY_IF_ABSENT.items() <= self.body["metadata"].items())

    @property
    def _wanted(self) -> Object:
        return without_nulls(
            {**without(self.body, "status"), "metadata": without(self.body["metadata"], *_PRECONDITIONS)}
        )

    async def run(self, refusal: Invalid) -> Object:
        is_guarded = "resourceVersion" in self.body["metadata"]
        written = await (self._write(refusal) if is_guarded else retry_on_conflict(lambda: self._write(refusal)))
        return written if self.dry_run else await retry_on_conflict(self._settle)

    async def resume(self) -> Object:
        """After a kill between the patch and its settling, an apply cannot remove what that patch set."""

        async def patch() -> Object:
            return await self._update(await self._read())

        patched = await retry_on_conflict(patch)
        return patched if self.dry_run else await retry_on_conflict(self._settle)

    async def _write(self, refusal: Invalid) -> Object:
        key, expected = ObjectKey.of(self.body), only(self.body["metadata"], *_PRECONDITIONS)
        live = None if self.only_creates else await self.client.get(self.resource, key.namespace, key.name)
        if not self.only_creates and expected != only(live["metadata"] if live else {}, *expected):
            raise self._changed()
        if live:
            return await self._update(live)
        if not isinstance(refusal, UnmergeableList):
            raise refusal
        return await self.client.create(
            self.resource, self._wanted, dry_run=self.dry_run, strict=True, manager=names.PATCH_MANAGER
        )

    async def _update(self, live: Object) -> Object:
        dropped: frozenset[LivePath] = frozenset()
        outcome = await self._try(live, dropped)
        while isinstance(outcome, Invalid):
            dropped, outcome = await self._remove_obstacle(live, dropped, outcome)
        return outcome if self.dry_run else await self._patch(live, dropped, dry_run=False)

    async def _remove_obstacle(
        self, live: Object, dropped: frozenset[LivePath], refusal: Invalid
    ) -> tuple[frozenset[LivePath], Object | Invalid]:
        """The one field without which the server has fewer objections."""
        merge = self._merge(live, dropped)
        for kept in dict.fromkeys(kept for cause in refusal.causes for kept in _suspects(merge, cause)):
            outcome = await self._try(live, dropped | {kept.origin})
            if not isinstance(outcome, Invalid) or 0 < len(outcome.causes) < len(refusal.causes):
                return dropped | {kept.origin}, outcome
        raise refusal

    async def _try(self, live: Object, dropped: frozenset[LivePath]) -> Object | Invalid:
        try:
            return await self._patch(live, dropped, dry_run=True)
        except Invalid as refusal:
            return refusal

    async def _patch(self, live: Object, dropped: frozenset[LivePath], *, dry_run: bool) -> Object:
        key, patch = ObjectKey.of(live), _at(live, merge_diff(live, self._merge(live, dropped).result))
        return await self.client.merge_patch(
            self.resource, key.namespace, key.name, patch, dry_run=dry_run, strict=True, manager=names.PATCH_MANAGER
        )

    def _merge(self, live: Object, dropped: frozenset[LivePath]) -> ThreeWayMerge:
        ours, theirs = _by_owner(live)
        return ThreeWayMerge(self._wanted, live, _fields(ours), _fields(theirs), dropped)

    async def _settle(self) -> Object:
        """Records the manifest's fields as applied, so that drift shows and a later apply can remove them."""
        live = await self._read()
        ours, theirs = _by_owner(live)
        owned = _fields([*ours, *theirs]).covering(_ownable(self._wanted))
        entry = {**our_entry(owned), "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
        key, patch = ObjectKey.of(live), _at(live, {"metadata": {"managedFields": [entry, *theirs]}})
        return await self.client.merge_patch(self.resource, key.namespace, key.name, patch)

    async def _read(self) -> Object:
        key = ObjectKey.of(self.body)
        live = await self.client.get(self.resource, key.namespace, key.name)
        if live is None:
            raise self._changed()
        return live

    def _changed(self) -> Conflict:
        detail = "it was changed or deleted while it was being applied"
        message = f"{self.client.name}: {ObjectKey.of(self.body)}: {detail}."
        return Conflict(message, status=409, reason="Conflict", detail=detail)


def _suspects(merge: ThreeWayMerge, cause: FieldCause) -> Iterator[Kept]:
    """What somebody else has set gives way only if it cannot stand beside ours, and not for a value that we exceed."""
    if cause.is_immutable:
        return
    excludes = cause.reason in (FieldCause.FORBIDDEN, FieldCause.DUPLICATE) or bool(_EXCLUSION.search(cause.problem))
    for kept in merge.at(cause.field):
        # A Service's only port needs no name, but lacks one once its edited twin stands beside it.
        if excludes or not kept.is_owned or (kept.is_item and cause.reason == FieldCause.REQUIRED):
            yield kept
    if excludes:
        yield from sorted(merge.near(cause.field), key=lambda kept: not kept.is_owned)


def _is_unsettled(entry: Object) -> bool:
    return entry.get("manager") == names.PATCH_MANAGER


def _by_owner(live: Object) -> tuple[list[Object], list[Object]]:
    ours = [entry for entry in field_entries(live) if is_our_apply(entry) or _is_unsettled(entry)]
    return ours, [entry for entry in field_entries(live) if entry not in ours]


def _fields(entries: list[Object]) -> FieldSet:
    return reduce(or_, map(FieldSet.of, entries), FieldSet())


def _ownable(manifest: Object) -> Object:
    """A server records no owner for what identifies an object."""
    metadata = without(manifest["metadata"], "name", "namespace")
    return without(manifest, "apiVersion", "kind", "metadata") | ({"metadata": metadata} if metadata else {})


def _at(live: Object, patch: Object) -> Object:
    return {**patch, "metadata": {**patch.get("metadata", {}), **only(live["metadata"], "resourceVersion")}}
