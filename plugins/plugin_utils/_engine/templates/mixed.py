"""The templates on a native hub: most are stored as themselves, and those that would act on the hub are wrapped.

Where both forms of one template exist, the wrapper counts. A binding records the form that it last met, so that a
wrapper which cannot be read is never taken for deleted, and a hub without wrappers needs no access to them.
"""

from collections.abc import Callable, Iterator

from ..._api.conditions import Condition
from ..._api.kinds.hubs import HubIdentity
from ..._api.kinds.wrappers import is_wrapped
from ..._api.objects import GroupKind, Object, ObjectKey
from ..._api.resources import WRAPPER
from ..._kube.errors import Forbidden, NotServed
from ..._planning.wrapped_templates import outlives_wrapper
from ..._runtime.informer import Listener
from ..._runtime.writer import CachingWriter
from ..core.context import Context
from .native import NativeTemplates
from .source import TemplateForm
from .wrapped import WrappedTemplates


class MixedTemplates:
    """The `TemplateSource` of a native hub. `was_wrapped` gives what a template's binding has recorded."""

    def __init__(self, context: Context, identity: HubIdentity, was_wrapped: Callable[[ObjectKey], bool]) -> None:
        self.on_change: Listener = lambda old, new: None
        self.on_state: Callable[[GroupKind], None] = lambda kind: None
        self._was_wrapped = was_wrapped
        self._native = NativeTemplates(context.hub, context.policy_store, context.focus)
        self._wrapped = WrappedTemplates(context, identity)
        for form in (self._native, self._wrapped):
            form.on_change, form.on_state = self._template_changed, self._kind_changed
        context.hub_cache.when_synced(lambda: self._kind_changed(WRAPPER.group_kind))

    def _template_changed(self, old: Object | None, new: Object | None) -> None:
        self.on_change(old, new)

    def _kind_changed(self, kind: GroupKind) -> None:
        self.on_state(kind)

    def want(self, kind: GroupKind, api_version: str) -> None:
        for form in (self._native, self._wrapped):
            form.want(kind, api_version)

    def rediscover(self) -> None:
        self._native.rediscover()

    def follow(self, identity: HubIdentity) -> None:
        self._wrapped.follow(identity)

    def relist(self) -> None:
        self._native.relist()

    async def run(self) -> None:
        await self._native.run()

    @property
    def settled(self) -> bool:
        return self._native.settled

    def knows(self, kind: GroupKind) -> bool:
        if kind == WRAPPER.group_kind or self._native.is_unserved(kind):
            return self._wrapped.knows(kind) and any(self._wrapped.keys(kind))
        return self._native.knows(kind)

    def problem(self, kind: GroupKind) -> str:
        return "" if self.knows(kind) else self._native.problem(kind)

    def problems(self) -> dict[GroupKind, str]:
        unknown = (kind for kind in self._native.problems() if not self._is_defined_in_wrapper(kind))
        found = {kind: self.problem(kind) for kind in unknown}
        if not self._wrapped.is_unserved(WRAPPER.group_kind):
            found[WRAPPER.group_kind] = self._wrapped.problem(WRAPPER.group_kind)
        return {kind: problem for kind, problem in found.items() if problem}

    def _is_defined_in_wrapper(self, kind: GroupKind) -> bool:
        return self._native.is_unserved(kind) and bool(self._wrapped.definition_name(kind))

    def is_unserved(self, kind: GroupKind) -> bool:
        return self._native.is_unserved(kind)

    def get(self, key: ObjectKey) -> Object | None:
        if self._wrapped.knows(key.group_kind) and (wrapped := self._wrapped.get(key)):
            return wrapped
        native = self._native.get(key)
        if not self._was_wrapped(key):
            return native
        return native if outlives_wrapper(native, wrapper_in_doubt=bool(self._wrapped.why_unreadable(key))) else None

    def keys(self, kind: GroupKind | None = None) -> Iterator[ObjectKey]:
        yield from dict.fromkeys((*self._native.keys(kind), *self._wrapped.keys(kind)))

    def why_unreadable(self, key: ObjectKey) -> str:
        if self._was_wrapped(key):
            return self._wrapped.why_unreadable(key)
        occupied = self._wrapped.why_unreadable(key) if self._wrapped.knows(key.group_kind) else ""
        return occupied or self._native.problem(key.group_kind)

    async def is_deleted(self, key: ObjectKey) -> bool:
        if self._was_wrapped(key):
            return await self._wrapped.is_deleted(key)
        # In this order: a template that moves is wrapped before its native form is deleted.
        if not await self._native.is_deleted(key):
            return False
        try:
            return await self._wrapped.is_deleted(key)
        except (Forbidden, NotServed):
            return True  # A task deletes the native form only once the binding has recorded the move.

    def definition_name(self, kind: GroupKind) -> str:
        return self._wrapped.definition_name(kind) or self._native.definition_name(kind)

    def form_of(self, key: ObjectKey) -> TemplateForm:
        return self._wrapped if self._was_wrapped(key) else self._native

    async def revise(self, store: CachingWriter, template: Object, patch: Object) -> bool:
        return await (self._wrapped if is_wrapped(template) else self._native).revise(store, template, patch)

    async def report(
        self, store: CachingWriter, template: Object, status: Object | None, health: Condition | None
    ) -> bool:
        if is_wrapped(template):
            return await self._wrapped.report(store, template, status, health)
        return await self._native.report(store, template, status)

    async def report_idle(self, store: CachingWriter, key: ObjectKey) -> bool:
        """Most native objects are no workloads, and they have no place to say so."""
        return self._wrapped.knows(key.group_kind) and await self._wrapped.report_idle(store, key)
