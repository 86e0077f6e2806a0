"""Makes the namespaces that a member's copies need, and keeps them in line with the hub's.

They have no ownership label, so nothing ever deletes them. They are applied under the engine's field manager, so a
Namespace template that takes one over replaces all that it was given.
"""

import contextlib

from ..._api import names
from ..._api.errors import InvalidInput
from ..._api.kinds.namespaces import NamespaceMetadata
from ..._api.kinds.works import Work
from ..._api.objects import Object, annotations_of, is_terminating
from ..._api.ownership import Mark
from ..._api.resources import NAMESPACE
from ..._fleet.member_connection import MemberConnection
from ..._fleet.write_counts import WriteKind
from ..._kube.client import ONLY_IF_ABSENT, Client, retry_on_conflict
from ..._kube.errors import ApiError, Conflict, Forbidden, Invalid
from ..core.context import Context


async def create_namespace(context: Context, member: MemberConnection, writer: Client, name: str) -> None:
    # One at a time, so that the many workloads of a new namespace do not all try to make it.
    async with member.namespace_lock:
        if await member.client.get(NAMESPACE, "", name):
            return
        wanted = context.namespace_index.newest(name, member.client.name)
        if wanted.error:
            raise InvalidInput(f"the namespace {name} is not made: {wanted.error}")
        with contextlib.suppress(Conflict):
            try:
                await writer.apply(NAMESPACE, _manifest(name, wanted, context.hub_id, **ONLY_IF_ABSENT))
            except Forbidden:  # Narrow credentials may create a namespace, and not patch one.
                await writer.create(NAMESPACE, _manifest(name, wanted, context.hub_id))


class NamespaceUpdater:
    """Gives each new version of a namespace's metadata to the member once, if this hub made that namespace."""

    def __init__(self, context: Context, member: MemberConnection, writer: Client) -> None:
        self._context = context
        self._member = member
        self._writer = writer
        self._seen = member.namespace_versions

    async def update(self, work: Work) -> str:
        """Returns why it must be tried again. A refusal says nothing of the Work's own copy, and holds up none."""
        if work.key is None or work.suspended or work.withdrawal:
            return ""
        name = work.key.namespace
        wanted = self._context.namespace_index.newest(name, work.cluster)
        if wanted.error or wanted.version <= self._seen.get(name, 0):
            return ""
        self._seen[name] = wanted.version
        try:
            await retry_on_conflict(lambda: self._apply(name, wanted))
        except ApiError as error:
            problem = f"Namespace {name} on {work.cluster} is not updated: {error}"
            self._context.write_counts.warn(problem)
            if not isinstance(error, Forbidden | Invalid):
                self._seen.pop(name, None)
                return problem
        except BaseException:
            self._seen.pop(name, None)
            raise
        return ""

    async def _apply(self, name: str, wanted: NamespaceMetadata) -> None:
        async with self._member.namespace_lock:
            pass  # It may be being made from an older version just now.
        hub_id, live = self._context.hub_id, await self._member.client.get(NAMESPACE, "", name)
        if live and _was_made_on_demand(live, hub_id) and _is_behind(live, wanted):
            as_read = {part: live["metadata"][part] for part in ("uid", "resourceVersion")}
            await self._writer.apply(NAMESPACE, _manifest(name, wanted, hub_id, **as_read))
            self._context.write_counts.count(WriteKind.APPLIED)


def _manifest(name: str, wanted: NamespaceMetadata, hub_id: str, **preconditions: str) -> Object:
    ours = {names.ADOPTABLE_ANNOTATION: hub_id, names.NAMESPACE_VERSION_ANNOTATION: f"{wanted.version}/{wanted.digest}"}
    return NAMESPACE.new(
        name, "", labels=dict(wanted.labels), annotations={**wanted.annotations, **ours}, **preconditions
    )


def _was_made_on_demand(live: Object, hub_id: str) -> bool:
    """A template's copy that was released is adoptable too, but has no version."""
    annotations = annotations_of(live)
    is_marked = (
        annotations.get(names.ADOPTABLE_ANNOTATION) == hub_id and names.NAMESPACE_VERSION_ANNOTATION in annotations
    )
    return is_marked and not (Mark.named_in(live) or is_terminating(live))


def _is_behind(live: Object, wanted: NamespaceMetadata) -> bool:
    """When the Work with the newest version goes, an older one counts for a moment, and must undo nothing."""
    version, _slash, digest = annotations_of(live)[names.NAMESPACE_VERSION_ANNOTATION].partition("/")
    return digest != wanted.digest and not (version.isdecimal() and int(version[:20]) >= wanted.version)
