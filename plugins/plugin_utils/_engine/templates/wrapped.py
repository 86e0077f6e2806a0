"""The templates that a hub stores wrapped. The hub cache's one watch of ResourceTemplates serves every kind."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

from ..._api.conditions import Condition, ConditionType, stored_conditions
from ..._api.definitions import defined_kind
from ..._api.kinds.hubs import HubIdentity
from ..._api.kinds.wrappers import wrapper_key
from ..._api.objects import GroupKind, Object, ObjectKey, dig
from ..._api.resources import CRD, WRAPPER
from ..._kube.errors import NotServed
from ..._planning.wrapped_templates import Unwrapped
from ..._runtime.informer import Listener
from ..._runtime.writer import CachingWriter
from ..core.context import Context


class WrappedTemplates:
    """The `TemplateSource` of a wrapped hub, and a part of a native hub's.

    An ignored ResourceTemplate is among `keys` under its own key, with no template, so that its status says why.
    """

    def __init__(self, context: Context, identity: HubIdentity) -> None:
        self._context = context
        self._identity = identity
        self.on_change: Listener = lambda old, new: None
        self.on_state: Callable[[GroupKind], None] = lambda kind: None
        self._by_stored_key: dict[ObjectKey, Unwrapped] = {}
        self._kinds: dict[GroupKind, dict[ObjectKey, Unwrapped]] = defaultdict(dict)
        self._wanted: set[GroupKind] = set()
        self._wrappers = context.hub_cache[WRAPPER]
        context.hub_cache.listen(self._wrapper_changed, WRAPPER)

    def want(self, kind: GroupKind, api_version: str) -> None:
        self._wanted.add(kind)

    def rediscover(self) -> None:
        """A wrapper holds any kind, in the version that it was written in."""

    def follow(self, identity: HubIdentity) -> None:
        if identity == self._identity:
            return
        self._identity = identity
        for wrapper in list(self._wrappers.values()):
            if Unwrapped.of(wrapper, identity).error != self._by_stored_key[ObjectKey.of(wrapper)].error:
                self._tell(self._take_out(wrapper), None)
                self._tell(None, self._put_in(wrapper))

    def relist(self) -> None:
        """The hub cache does."""

    async def run(self) -> None:
        """The hub cache does."""

    @property
    def settled(self) -> bool:
        return self._wrappers.synced

    def knows(self, kind: GroupKind) -> bool:
        return self._wrappers.synced

    def problem(self, kind: GroupKind) -> str:
        return str(self._wrappers.error or "")

    def problems(self) -> dict[GroupKind, str]:
        """The hub cache reports its own."""
        return {}

    def is_unserved(self, kind: GroupKind) -> bool:
        return isinstance(self._wrappers.error, NotServed)

    def get(self, key: ObjectKey) -> Object | None:
        found = self._find(key)
        return found.template if found else None

    def keys(self, kind: GroupKind | None = None) -> Iterator[ObjectKey]:
        for each in [kind] if kind else sorted(self._kinds):
            yield from self._kinds.get(each, ())

    def why_unreadable(self, key: ObjectKey) -> str:
        occupant = self._by_stored_key.get(wrapper_key(key))
        return self.problem(key.group_kind) or (occupant.why_not(key) if occupant else "")

    async def is_deleted(self, key: ObjectKey) -> bool:
        stored_key = wrapper_key(key)
        found = await self._context.hub.get(WRAPPER, stored_key.namespace, stored_key.name)
        if found:
            self._wrappers.record_reply(found)
        return found is None

    def definition_name(self, kind: GroupKind) -> str:
        definitions = filter(None, map(self.get, self.keys(CRD.group_kind)))
        return next((crd["metadata"]["name"] for crd in definitions if defined_kind(crd) == kind), "")

    def form_of(self, key: ObjectKey) -> Self:
        return self

    def stored_under(self, kind: GroupKind) -> tuple[GroupKind, str]:
        return WRAPPER.group_kind, f"{WRAPPER.plural}.{WRAPPER.group_kind.group}"

    async def revise(self, store: CachingWriter, template: Object, patch: Object) -> bool:
        wrapper = self._wrapper_of(template)
        if wrapper is None:
            return False
        guard = {"resourceVersion": template["metadata"]["resourceVersion"]}
        await store.patch(self._wrappers, wrapper, {"metadata": guard, "spec": {"template": patch}})
        return True

    async def report(
        self, store: CachingWriter, template: Object, status: Object | None, health: Condition | None
    ) -> bool:
        wrapper = self._wrapper_of(template)
        if wrapper is None or health is None:
            return False
        ready = replace(health, type=ConditionType.READY, observed_generation=wrapper["metadata"]["generation"])
        return await self._write_status(
            store, wrapper, ready, dig(wrapper, "status", "template") if status is None else status
        )

    async def report_idle(self, store: CachingWriter, key: ObjectKey) -> bool:
        found = self._find(key)
        wrapper = self._wrappers.get(found.stored_key.namespace, found.stored_key.name) if found else None
        if found is None or wrapper is None:
            return False
        reason, message = ("Ignored", found.error) if found.error else ("Unclaimed", "no policy selects the template")
        ready = Condition(ConditionType.READY, False, reason, message, wrapper["metadata"]["generation"])
        return await self._write_status(store, wrapper, ready, None)

    async def _write_status(
        self, store: CachingWriter, wrapper: Object, ready: Condition, merged: Object | None
    ) -> bool:
        conditions = stored_conditions([ready], wrapper, self._context.options.clock())
        return await store.update_status(self._wrappers, wrapper, {"conditions": conditions, "template": merged})

    def _find(self, key: ObjectKey) -> Unwrapped | None:
        return self._kinds.get(key.group_kind, {}).get(key)

    def _wrapper_of(self, template: Object) -> Object | None:
        """None once it holds a later version, of which the plan says nothing. A moved template has a UID of its own."""
        found = self._find(ObjectKey.of(template))
        if found is None or found.template is None or _version(found.template) != _version(template):
            return None
        return self._wrappers.get(found.stored_key.namespace, found.stored_key.name)

    def _wrapper_changed(self, old: Object | None, new: Object | None) -> None:
        before = self._take_out(old) if old else None
        after = self._put_in(new) if new else None
        if self._wrappers.own_writes.is_echo(old, new):
            return
        if before and after and ObjectKey.of(before) == ObjectKey.of(after):
            self._tell(before, after)
            return
        if before:
            self._tell(before, None)
        if after:
            self._tell(None, after)
        if new is None and before is old:
            # It was ignored, and no longer says which binding it kept from being taken for deleted.
            for kind in list(self._wanted):
                self.on_state(kind)

    def _take_out(self, wrapper: Object) -> Object:
        seen = self._by_stored_key.pop(ObjectKey.of(wrapper)).template or wrapper
        del self._kinds[GroupKind.of(seen)][ObjectKey.of(seen)]
        return seen

    def _put_in(self, wrapper: Object) -> Object:
        unwrapped = Unwrapped.of(wrapper, self._identity)
        seen = unwrapped.template or wrapper
        self._by_stored_key[unwrapped.stored_key] = self._kinds[GroupKind.of(seen)][ObjectKey.of(seen)] = unwrapped
        return seen

    def _tell(self, old: Object | None, new: Object | None) -> None:
        if _version(old) != _version(new) and GroupKind.of(new or old or {}) == CRD.group_kind:
            for crd in filter(None, (old, new)):
                self._context.policy_store.record_wrapped_definition(crd, present=crd is new)
                self.on_state(defined_kind(crd))
        self.on_change(old, new)


def _version(template: Object | None) -> tuple[object, object]:
    return dig(template, "metadata", "uid"), dig(template, "metadata", "generation")
