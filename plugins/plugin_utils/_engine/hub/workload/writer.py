"""Writes a plan to the hub. The binding comes first, since it is the record that all else rests on."""

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import replace

from ...._api import names
from ...._api.editing import only, with_value
from ...._api.kinds.bindings import Binding
from ...._api.kinds.marks import karmadas_work_name
from ...._api.kinds.works import Work
from ...._api.managed_fields import untracked
from ...._api.objects import Object, ObjectKey, dig, is_terminating, labels_of
from ...._api.ownership import with_metadata
from ...._api.patches import merge_diff
from ...._api.resources import NAMESPACE, REVISION, WORK
from ...._fleet.write_counts import WriteKind
from ...._kube.client import Client
from ...._kube.errors import ApiError, Conflict, NotFound, TooLarge
from ...._planning.removal.gate import RemovalDecision
from ...._planning.workload.plan import Plan, Writes
from ...._runtime.writer import CachingWriter, finalizers_with
from ...core.context import Context
from ...templates.namespaces import HubNamespaces


class PlanWriter:
    def __init__(self, context: Context, hub: Client, namespaces: HubNamespaces) -> None:
        self._context = context
        self._hub = hub
        self._store = CachingWriter(hub)
        self._hub_cache = context.hub_cache
        self._namespaces = namespaces
        self._write_counts = context.write_counts

    async def write_specs(self, plan: Plan, writes: Writes) -> dict[str, str]:
        """Returns why Works could not be written, by cluster; one that fails holds up no other."""
        binding = await self._write_binding(plan)
        for revision in writes.new_revisions:
            await self._store.create(self._hub_cache[REVISION], revision.to_object())
            self._write_counts.count(WriteKind.BINDING)
        await self._drop_revisions(writes)
        stored = plan.workload.works
        requests = {
            work.cluster: self._write_work(work, stored.get(work.cluster), plan.binding, binding)
            for work in writes.works
        }
        requests |= {name: self._withdraw(stored[name], decision) for name, decision in writes.withdrawals.items()}
        results = await asyncio.gather(*requests.values(), return_exceptions=True)
        failures = {}
        for cluster, result in zip(requests, results, strict=True):
            if isinstance(result, TooLarge):
                failures[cluster] = "the object is too large for a Work: make it smaller, or split it"
            elif isinstance(result, ApiError):
                failures[cluster] = f"its Work cannot be written: {result}"
            elif isinstance(result, BaseException):
                raise result
        return failures

    async def _drop_revisions(self, writes: Writes) -> None:
        for revision in writes.dropped_revisions:
            await self._store.remove(self._hub_cache[REVISION], revision.stored or {})
            self._write_counts.count(WriteKind.BINDING)

    async def remove_binding(self, plan: Plan) -> None:
        await self._drop_revisions(plan.writes())
        if (binding := plan.binding).stored:
            await self._store.remove(self._hub_cache[binding.api], binding.stored, names.BINDING_FINALIZER)
            self._write_counts.count(WriteKind.BINDING)

    async def release_deleted_works(self, works: Iterable[Work]) -> None:
        """For Works that have no binding. Nothing then records that their copies should go, so those stay."""
        for work in works:
            if work.terminating and not work.withdrawal:
                await self._store.remove(self._hub_cache[WORK], work.stored, names.WORK_FINALIZER)
                self._write_counts.count(WriteKind.WORK)

    async def _write_binding(self, plan: Plan) -> Binding:
        wanted, present = plan.binding, plan.workload.binding
        cache = self._hub_cache[wanted.api]
        if present is None or present.stored is None:
            stored = await self._store.create(cache, wanted.to_object())
        elif present.terminating and not wanted.template_deleted and await self._can_hold(wanted.key.namespace):
            await self._store.remove(cache, present.stored, names.BINDING_FINALIZER)
            stored = await self._store.create(cache, wanted.to_object())
        elif wanted != present:
            # An earlier release stored the requirements without their namespace.
            path = ("spec", "replicaRequirements")
            as_stored = with_value(present.to_object(), path, dig(present.stored, *path))
            patch = _changes(as_stored, present.stored, wanted.to_object())
            if not present.terminating:  # A removal that was cut short has left it without its finalizer.
                patch["metadata"] = patch.get("metadata", {}) | finalizers_with(present.stored, names.BINDING_FINALIZER)
            stored = await self._store.patch(cache, present.stored, patch)
        else:
            return present
        self._write_counts.count(WriteKind.BINDING)
        return replace(wanted, stored=stored)

    async def _can_hold(self, namespace: str) -> bool:
        """A binding that goes with its namespace is kept, as the record of its template's deletion."""
        if not namespace:
            return True
        found = await self._hub.get(NAMESPACE, "", namespace)
        return found is not None and not is_terminating(found)

    async def _write_work(self, wanted: Work, present: Work | None, planned: Binding, binding: Binding) -> None:
        if wanted.binding_uid == planned.uid:
            wanted = replace(wanted, binding_uid=binding.uid)
        cache = self._hub_cache[WORK]
        if present and present.terminating:
            # Somebody deleted a Work that is still wanted. That is no order to delete its copy.
            await self._store.remove(cache, present.stored, names.WORK_FINALIZER)
            present = None
        if present is None:
            wanted = replace(wanted, name=self._name_for(wanted, planned.key))
            namespace = await self._namespaces.metadata_for(wanted)
            await self._create_work(with_metadata(wanted.to_object(binding), annotations=namespace.to_annotations()))
        else:
            patch = _changes(present.to_object(binding), present.stored, wanted.to_object(binding))
            await self._store.patch(cache, present.stored, untracked(patch))
        self._write_counts.count(WriteKind.WORK)

    def _name_for(self, work: Work, template: ObjectKey) -> str:
        """Karmada's, if the hub follows its conventions and no other template's Work has that."""
        if self._context.policy_store.conventions and work.name == names.unique_name(template):
            name = karmadas_work_name(template)
            if names.is_valid_name(name) and self._hub_cache[WORK].get(work.namespace, name) is None:
                return name
        return work.name

    async def _create_work(self, work: Object) -> None:
        try:
            await self._store.create(self._hub_cache[WORK], work)
        except NotFound:
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": work["metadata"]["namespace"]}}
            with contextlib.suppress(Conflict):
                await self._hub.create(NAMESPACE, namespace)
            await self._store.create(self._hub_cache[WORK], work)

    async def _withdraw(self, work: Work, decision: RemovalDecision) -> None:
        metadata = {} if work.terminating else finalizers_with(work.stored, names.WORK_FINALIZER)
        order = {"withdrawal": decision.order.value, "successors": list(decision.successors) or None}
        patch = {"metadata": metadata, "spec": {"flotilla": {**order, "evicted": decision.evicted or None}}}
        await self._store.patch(self._hub_cache[WORK], work.stored, patch)
        self._write_counts.count(WriteKind.WORK)


def _changes(present: Object, stored: Object, wanted: Object) -> Object:
    """The patch from one view to another. Labels that the stored object lacks go with it."""
    labels = only(labels_of(stored), *labels_of(present))
    return merge_diff(with_value(present, ("metadata", "labels"), labels), wanted)
