"""Moves a native template into a wrapper, with no moment at which an engine could take it for deleted or new.

The wrapper is stored first, and takes on the template's UID. The native object is deleted only once the binding has
recorded the wrapper. A task that is killed in between leaves both, of which the wrapper counts; the next one goes on.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..._api import names
from ..._api.field_errors import listing
from ..._api.kinds.bindings import Binding
from ..._api.kinds.hubs import HUB_ONLY_ANNOTATION
from ..._api.kinds.wrappers import moved_from, pod_fields
from ..._api.managed_fields import FieldSet
from ..._api.objects import Object, ObjectKey, dig, is_terminating
from ..._api.ownership import applied_fields
from ..._api.patches import is_part_of, merge_diff
from ..._api.resources import CRD, LEASE, NAMESPACE, Resource
from ..._fleet.hub_queries import read_bindings
from ..._interpreters.builtin import builtin_interpreter
from ..._interpreters.interpreter import Interpreter
from ..._kube.client import Client
from ..._kube.errors import ApiError, NotFound
from ..._planning.member.job_ttl import with_ttl
from ..._planning.removal.protection import is_protected
from ..._runtime.leader_election import live_holder
from ..admission.checks import ApplyItem, defined_resources
from ..admission.dry_run import dry_run_item
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder
from ..requests.retry import poll_until
from .finalizers import discard, release
from .hub_effects import Effect, effect_of


@dataclass(frozen=True, slots=True)
class TemplateMove:
    """A template that is to be wrapped, and the native object that the hub has of it."""

    item: ApplyItem
    resource: Resource
    native: Object = field(repr=False)

    @property
    def finalizers(self) -> Sequence[str]:
        given: Sequence[str] = dig(self.item.body, "metadata", "finalizers", default=())
        return given


async def origin_of(hub: Client, move: TemplateMove) -> Object:
    """The wrapper's `spec.movedFrom`: it continues from what this task would have made of the native template."""
    manifest = move.item.body
    updated: Object | None
    try:
        updated = await dry_run_item(hub, move.item)
    except ApiError:
        updated = _as_updated(move.native, manifest)
    if updated is None:
        return moved_from(move.native, _next_generation(move.native), manifest, None)
    delivered = (builtin_interpreter(move.item.key.group_kind) or Interpreter()).prune(updated)
    # Pruning takes a Job's TTL, which the engine reads from the template.
    delivered = with_ttl(delivered, manifest, finished=True)
    return moved_from(move.native, updated["metadata"].get("generation", 0), manifest, delivered)


def _as_updated(native: Object, manifest: Object) -> Object | None:
    """For an update that the hub refuses. Pods that are not edited keep their defaults, or a Job would run again."""
    applied = applied_fields(native)
    if _is_unchanged(manifest, native, applied):
        return native
    given, pods = pod_fields(manifest), pod_fields(native)
    if not (given and pods and _is_unchanged(given, pods, applied.at("spec").restricted_to(pods))):
        return None
    metadata = manifest["metadata"] | {"generation": _next_generation(native)}
    return manifest | {"metadata": metadata, "spec": manifest["spec"] | pods}


def _next_generation(native: Object) -> int:
    return int(native["metadata"].get("generation", 0)) + 1


def _is_unchanged(given: Object, stored: Object, applied: FieldSet) -> bool:
    return is_part_of(given, stored) and applied.restricted_to(given) == applied


async def finish_moves(hub: Client, moves: Sequence[TemplateMove], recorder: ChangeRecorder) -> None:
    """For templates whose wrappers are stored."""
    by_kind = {kind.group_kind: list[TemplateMove]() for kind in (NAMESPACE, CRD)}
    others: list[TemplateMove] = []
    for move in moves:
        by_kind.get(move.item.key.group_kind, others).append(move)
    # The hub needs its Namespace for what is in it.
    for move in by_kind[NAMESPACE.group_kind]:
        if await release(hub, move.resource, move.native, move.finalizers, check_mode=recorder.check_mode):
            recorder.note(f"remove the finalizers of {move.item.key} on {hub.name}")
    leaving = {move.item.key for move in others}
    definitions = [move for move in by_kind[CRD.group_kind] if await _is_unused(hub, move, leaving, recorder)]
    if not recorder.check_mode:
        await _await_bindings(hub, {move.item.key for move in (*others, *definitions)})
    for wave in (others, definitions):
        await gather_or_cancel(lambda move: _delete_native(hub, move, recorder), wave)
    if lifted := [move.item.key for move in (*others, *definitions) if effect_of(move.native) >= Effect.ON_OTHERS]:
        recorder.warnings.append(
            f"These are wrapped from now on, and no longer take effect on the hub itself: {listing(lifted)}. "
            f'If the hub needs one too, apply it there with the annotation {HUB_ONLY_ANNOTATION}: "true".'
        )


async def _delete_native(hub: Client, move: TemplateMove, recorder: ChangeRecorder) -> None:
    if is_protected(move.native) and not recorder.check_mode:  # The wrapper is the template now, with its own labels.
        key = move.item.key
        metadata = {"uid": move.native["metadata"]["uid"], "labels": {names.DELETION_PROTECTED_LABEL: None}}
        with contextlib.suppress(NotFound):
            await hub.merge_patch(move.resource, key.namespace, key.name, {"metadata": metadata})
    if await discard(hub, move.resource, move.native, move.finalizers, check_mode=recorder.check_mode):
        recorder.note(f"move {move.item.key} into a ResourceTemplate on {hub.name}")


async def _is_unused(hub: Client, move: TemplateMove, leaving: set[ObjectKey], recorder: ChangeRecorder) -> bool:
    """Whether a native CRD can go without taking an instance along. Warns if it cannot."""
    why = "its objects cannot be listed"
    for resource in defined_resources(move.native):
        try:
            listed = await hub.list(resource, metadata_only=True)
        except ApiError:
            continue  # Any version but the stored one needs the conversion webhook.
        instances = {ObjectKey.of(obj) for obj in listed if not is_terminating(obj)} - leaving
        if not instances:
            return True
        why = f"it has {listing(sorted(instances))}. Store those with workload again, and then the CRD"
        break
    recorder.warnings.append(f"{move.item.key} is wrapped, but stays in effect on the hub too, because {why}.")
    return False


async def _await_bindings(hub: Client, keys: set[ObjectKey]) -> None:
    """A reconciler that cannot read the wrappers would delete the copies, so one that runs must record them itself."""

    async def record(binding: Binding) -> None:
        patch = merge_diff(binding.to_object(), replace(binding, wrapped=True).to_object())
        await hub.merge_patch(binding.api, *binding.full_name, patch | {"metadata": {"uid": binding.uid}})

    async def are_recorded() -> bool:
        bindings = await read_bindings(hub, {key.namespace for key in keys})
        behind = [bindings[key] for key in keys & bindings.keys() if not bindings[key].wrapped]
        if behind and await live_holder(hub, await hub.get(LEASE, names.SYSTEM_NAMESPACE, names.HUB_LEASE)):
            return False
        await gather_or_cancel(record, behind)
        return True

    await poll_until(
        are_recorded,
        f"the running reconciler has not taken up the ResourceTemplates of {listing(sorted(keys))}, so their native "
        "templates stay. Upgrade it, let it read resourcetemplates.flotilla.kube, and run this again.",
    )
