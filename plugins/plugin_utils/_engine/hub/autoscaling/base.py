"""What the two autoscalers share: finding their target, and writing to it."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TypeVar

from ...._api.autoscaling.targets import target_of
from ...._api.errors import FlotillaError
from ...._api.objects import GroupKind, Object, ObjectKey, is_terminating
from ...._api.resources import CRD, FEDERATED_HPA, Resource
from ...._fleet.write_counts import WriteKind
from ...._kube.errors import Conflict, Forbidden, NotFound
from ...._planning.autoscaling.targets import ScaleTarget
from ...._planning.selection.policies import is_selectable_kind
from ...._runtime.controller import Result
from ...._runtime.workqueue import Priority
from ...core.context import Context
from ..base import HubController, HubState

_Value = TypeVar("_Value")

_ADVICE = "If its role lacks a right, install it again with the role flotilla.kube.reconcile"
SOON = Result(requeue_after=0.1, awaited=True)


class Outdated(Exception):
    """The autoscaler or its target is still being read, or has changed since it was."""


class AutoscalerController(HubController):
    """Reconciles the objects of its first watch. An autoscaler needs nothing beyond its own namespace."""

    needs_whole_hub = False

    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__(context, hub)
        self._autoscalers = self._cache[self.watches[0]]
        self._warned = ""

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        """Its own status is no reason to look again."""
        if resource == self.watches[0] and new and (old is None or version_of(old) != version_of(new)):
            self.queue.add(ObjectKey.of(new), Priority.HIGH)

    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        super().enqueue_all(priority)
        # A task's warnings say so themselves.
        if self._context.options.long_running and (warning := self.why_idle()) != self._warned:
            self._warned = warning
            if warning:
                self._context.write_counts.warn(warning)

    def why_idle(self) -> str:
        """With a role that is older than its kind."""
        resource = self.watches[0]
        is_defined = self._cache[CRD].get("", resource.crd_name) is not None
        if not (is_defined and self._hub.lease.held and isinstance(self._autoscalers.error, Forbidden)):
            return ""
        return f"No {resource.kind} has any effect: this reconciler may not list {resource.crd_name}. {_ADVICE}."

    def is_idle(self, workloads: Collection[ObjectKey] | None = None) -> bool:
        if not self.depth:
            return True
        concerned = (each for each in self._autoscalers.values() if self._concerns(each, workloads))
        return not any(self.queue.is_queued(ObjectKey.of(each)) for each in concerned)

    def _concerns(self, autoscaler: Object, workloads: Collection[ObjectKey] | None) -> bool:
        """Whether a wait for these workloads includes its reconcile."""
        if workloads is None:
            return True
        target = target_of(autoscaler)
        is_hpa = target.group_kind == FEDERATED_HPA.group_kind
        hpa = self._cache[FEDERATED_HPA].get(target.namespace, target.name) if is_hpa else None
        return (target_of(hpa) if hpa else target) in workloads

    def _autoscaler(self, key: ObjectKey) -> Object | None:
        found = self._get_if_leading(self.watches[0], key) if self._autoscalers.synced else None
        return None if found is None or is_terminating(found) else found

    async def _target(self, autoscaler: Object) -> ScaleTarget:
        """Raises FlotillaError while nobody can tell whether it is there."""
        key = target_of(autoscaler)
        if key.group_kind == FEDERATED_HPA.group_kind:
            stored = self._stored_hpa(key)
        else:
            stored = await self._stored_template(key, autoscaler["spec"]["scaleTargetRef"]["apiVersion"])
        snapshot, autoscaled_on = self._context.snapshot(), self._hub.binding_index.autoscaled_on(key)
        return await self._interpret(stored, partial(ScaleTarget.of, key, stored, snapshot, autoscaled_on))

    def _stored_hpa(self, key: ObjectKey) -> Object | None:
        hpas = self._cache[FEDERATED_HPA]
        if not hpas.synced:
            raise hpas.error or Outdated()
        return hpas.get(key.namespace, key.name)

    async def _stored_template(self, key: ObjectKey, api_version: str) -> Object | None:
        templates, kind = self._hub.templates, key.group_kind
        if not is_selectable_kind(kind):
            return None
        templates.want(kind, api_version)
        if (template := templates.get(key)) or templates.is_unserved(kind):
            return template
        if problem := templates.why_unreadable(key):
            raise FlotillaError(f"{key} cannot be read: {problem}")
        if not templates.knows(kind):
            raise Outdated
        # The cache may lag behind a task that stores both. The hub's answer feeds it.
        return None if await templates.is_deleted(key) else templates.get(key)

    async def _interpret(self, target: Object | None, step: Callable[[], _Value]) -> _Value:
        if not target:
            return step()
        interpreter = self._context.policy_store.interpreters.of(target["apiVersion"], target["kind"])
        return await self._context.threads.call(GroupKind.of(target), step, scripted=interpreter.scripted)

    async def _patch(self, target: ScaleTarget, patch: Object) -> None:
        """Of the very version that the decision was made from."""
        try:
            if target.key.group_kind == FEDERATED_HPA.group_kind:
                await self._writer.patch(self._cache[FEDERATED_HPA], target.stored, patch, locked=True)
            elif not await self._hub.templates.revise(self._writer, target.stored, patch):
                raise Outdated
        except (Conflict, NotFound):
            raise Outdated from None
        except Forbidden as error:
            raise FlotillaError(f"{target.key} cannot be scaled: {error.detail}. {_ADVICE}") from error
        self._context.write_counts.count(WriteKind.STATUS)

    async def _store_status(self, autoscaler: Object, status: Object) -> None:
        """`autoscaler` may be older than the stored status, from which the patch is made."""
        key = ObjectKey.of(autoscaler)
        latest = self._autoscalers.get(key.namespace, key.name)
        if latest is None or version_of(latest) != version_of(autoscaler):
            raise Outdated
        if await self._writer.update_status(self._autoscalers, latest, status):
            self._context.write_counts.count(WriteKind.STATUS)


def version_of(autoscaler: Object) -> tuple[str, int]:
    return autoscaler["metadata"]["uid"], autoscaler["metadata"]["generation"]
