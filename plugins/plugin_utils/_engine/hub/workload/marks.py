"""Writes those of Karmada's marks that cost a request of their own, and so need `karmada_conventions`."""

import contextlib

from ...._api.kinds.marks import claim_marks, claim_patch
from ...._api.kinds.policies import PolicyRef
from ...._api.kinds.wrappers import is_wrapped
from ...._api.objects import GroupKind, Object, ObjectKey, is_terminating, labels_of
from ...._api.resources import CLUSTER_PROPAGATION_POLICY, PROPAGATION_POLICY, WORK, Resource
from ...._fleet.write_counts import WriteKind
from ...._kube.errors import Forbidden, NotFound
from ...._planning.workload.plan import Plan
from ...._runtime.controller import Result
from ...._runtime.workqueue import Priority
from ...._runtime.writer import CachingWriter
from ...core.context import Context
from ...templates.source import TemplateSource
from ..base import HubController, HubState

_POLICIES = {resource.kind: resource for resource in (PROPAGATION_POLICY, CLUSTER_PROPAGATION_POLICY)}


class MarkWriter:
    """A reconciler that may not patch a kind says so once, and goes on without its marks."""

    def __init__(self, context: Context, writer: CachingWriter, templates: TemplateSource) -> None:
        self._context = context
        self._writer = writer
        self._templates = templates
        self._refused: set[GroupKind] = set()

    async def mark_template(self, template: Object | None, claim: PolicyRef | None) -> bool:
        """Says whether it has changed the template. Without the conventions, it only removes marks."""
        if template is None or is_wrapped(template) or GroupKind.of(template) in self._refused:
            return False
        patch = claim_patch(template, claim if self._context.policy_store.conventions else None)
        try:
            is_changed = bool(patch) and await self._templates.revise(self._writer, template, patch)
        except Forbidden as error:
            self._give_up(template, error)
            return False
        if is_changed:
            self._context.write_counts.count(WriteKind.STATUS)
        return is_changed

    async def mark_records(self, plan: Plan) -> None:
        """A binding or a Work of an earlier release would gain its labels only with its next change."""
        if self._context.policy_store.conventions and (binding := plan.workload.binding) and binding.stored:
            await self.label(binding.api, binding.stored, labels_of(binding.to_object()))
            for work in plan.workload.works.values():
                await self.label(WORK, work.stored, labels_of(work.to_object()))

    async def label(self, resource: Resource, obj: Object, labels: Object) -> None:
        if labels.items() <= labels_of(obj).items() or is_terminating(obj) or resource.group_kind in self._refused:
            return
        try:
            with contextlib.suppress(NotFound):
                await self._writer.patch(self._context.hub_cache[resource], obj, {"metadata": {"labels": labels}})
                self._context.write_counts.count(WriteKind.STATUS)
        except Forbidden as error:
            self._give_up(obj, error)

    def _give_up(self, obj: Object, error: Forbidden) -> None:
        if (kind := GroupKind.of(obj)) not in self._refused:
            self._refused.add(kind)
            self._context.write_counts.warn(f"karmada_conventions: objects of the kind {kind} get no marks. {error}")


class PolicyMarkController(HubController):
    """Gives each propagation policy the label by which its bindings are found."""

    watches = tuple(_POLICIES.values())
    permissions = ()  # Whoever may write a policy may place anything, so an administrator must grant that.
    needs_whole_hub = False

    def __init__(self, context: Context, hub: HubState) -> None:
        super().__init__(context, hub)
        self._marks = MarkWriter(context, self._writer, hub.templates)

    def on_change(self, resource: Resource, old: Object | None, new: Object | None) -> None:
        if new and self._context.policy_store.conventions:
            self.queue.add(ObjectKey.of(new))

    def enqueue_all(self, priority: Priority = Priority.HIGH) -> None:
        for key in self._context.policy_store.policy_objects if self._context.policy_store.conventions else ():
            self.queue.add(key, priority)

    async def reconcile(self, key: ObjectKey) -> Result:
        if policy := self._get_if_leading(_POLICIES[key.kind], key):
            await self._marks.label(_POLICIES[key.kind], policy, dict(claim_marks(PolicyRef.of(policy)).labels))
        return Result()
