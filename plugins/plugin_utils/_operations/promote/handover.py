"""Lets the hub take over one object on one member, once, and only if that leaves the object as it is.

It sets the adoptable annotation, as an orphaned copy has it. That is applied under the engine's field manager, so the
engine's first apply removes it.
"""

import asyncio
from dataclasses import dataclass, field

from ..._api import names
from ..._api.editing import without
from ..._api.errors import FlotillaError
from ..._api.kinds.works import Work
from ..._api.objects import Object, ObjectKey
from ..._api.ownership import Mark, with_metadata
from ..._api.patches import merge_diff
from ..._api.resources import Resource
from ..._interpreters.interpreter import Interpreter
from ..._kube.applying import apply_object
from ..._kube.client import Client
from ..._kube.errors import Conflict, Invalid
from ..._planning.member.adoption import handed_over
from ..._planning.member.apply import with_retained
from ..._planning.member.local_metadata import without_marks
from ..._planning.promotion.checks import changed_paths
from ..._planning.promotion.export import export_template

# A controller's every write of status changes the resourceVersion.
_MAX_ATTEMPTS = 8


class WouldChange(FlotillaError):
    """Applying the hub's version would change the object."""


@dataclass(frozen=True, slots=True)
class Handover:
    """Marks one object on a member as adoptable by the hub."""

    member: Client
    resource: Resource
    live: Object = field(repr=False)
    work: Work = field(repr=False)
    """As the plan has it."""
    interpreter: Interpreter
    hub_id: str

    async def run(self, *, dry_run: bool) -> None:
        key = ObjectKey.of(self.live)
        for _try in range(_MAX_ATTEMPTS):
            live = await self.member.get(self.resource, key.namespace, key.name)
            if live is None or live["metadata"]["uid"] != self.live["metadata"]["uid"]:
                raise FlotillaError(f"{key} was deleted from {self.member.name} while it was being promoted.")
            if (mark := Mark.named_in(live)) != Mark.named_in(self.live):
                if mark and mark.hub == self.hub_id:
                    return  # A reconciler has adopted it after an earlier handover.
                raise FlotillaError(f"{key} got another owner on {self.member.name} while it was being promoted.")
            try:
                body = await asyncio.to_thread(self._body, live)
                applied = await self._dry_run(live, body)
                if not dry_run:
                    await self._write(applied, body)
                return
            except Conflict:
                continue
        raise FlotillaError(f"{key} keeps changing on {self.member.name}. Run this again when it has stopped changing.")

    def _body(self, live: Object) -> Object:
        """What the engine would send, with the adoptable annotation in place of the ownership mark. May run Lua."""
        manifest = without_marks(self.work.manifests[0])
        body = with_retained(manifest, live, self.interpreter, retain_replicas=self.work.retain_replicas)
        return with_metadata(body, annotations={names.ADOPTABLE_ANNOTATION: self.hub_id})

    async def _dry_run(self, live: Object, body: Object) -> Object:
        """The object as the apply would leave it. The member compares, since only it knows its defaults."""
        template = export_template(live, self.interpreter, autoscaled=False)
        try:
            applied = await apply_object(self.member, self.resource, _at(live, body), dry_run=True)
            paths = changed_paths(live, applied)
            # An apply does not show what the object has and the manifest lacks.
            if not paths and (lacking := merge_diff(without(template, "metadata"), without(body, "metadata"))):
                paths = changed_paths(live, await self._patch(live, lacking, dry_run=True))
        except Invalid as error:
            raise WouldChange(f"{self.member.name} would refuse the hub's version of it: {error.detail}") from error
        if paths:
            raise WouldChange(f"the hub's version of it differs from {self.member.name}'s in {', '.join(paths)}")
        return applied

    async def _write(self, applied: Object, body: Object) -> None:
        """The fields come first: a reconciler may adopt the object as soon as it has the annotation."""
        migrated = await self._patch(applied, {"metadata": {"managedFields": handed_over(applied)}})
        await apply_object(self.member, self.resource, _at(migrated, body))

    async def _patch(self, seen: Object, patch: Object, *, dry_run: bool = False) -> Object:
        key = ObjectKey.of(seen)
        return await self.member.merge_patch(self.resource, key.namespace, key.name, _at(seen, patch), dry_run=dry_run)


def _at(seen: Object, body: Object) -> Object:
    """`body` for the object as it was seen, and no later one."""
    precondition = {name: seen["metadata"][name] for name in ("uid", "resourceVersion")}
    return {**body, "metadata": {**body.get("metadata", {}), **precondition}}
