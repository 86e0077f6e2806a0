"""The hub's templates as the workload controller sees them, whichever form they are stored in."""

from collections.abc import Callable, Iterator
from typing import Protocol

from ..._api.conditions import Condition
from ..._api.kinds.hubs import HubIdentity
from ..._api.objects import GroupKind, Object, ObjectKey
from ..._runtime.informer import Listener
from ..._runtime.writer import CachingWriter


class TemplateForm(Protocol):
    """What is known of the templates in one form, for judging one that is missing."""

    def knows(self, kind: GroupKind) -> bool:
        """Whether `get` and `keys` can be believed about the kind just now."""

    def is_unserved(self, kind: GroupKind) -> bool: ...

    def stored_under(self, kind: GroupKind) -> tuple[GroupKind, str]:
        """The kind that the hub stores these templates as, and the name of its CRD if it could have one."""


class TemplateSource(Protocol):
    on_change: Listener
    on_state: Callable[[GroupKind], None]
    """Says that a kind has become known or unknown. The workload controller sets both, before anything is watched."""

    def want(self, kind: GroupKind, api_version: str) -> None:
        """A policy, a binding or a dependency names this kind."""

    def rediscover(self) -> None:
        """What the hub serves, or which version a policy names, may have changed."""

    def follow(self, identity: HubIdentity) -> None:
        """Takes the hub's present settings."""

    def relist(self) -> None: ...

    async def run(self) -> None: ...

    @property
    def settled(self) -> bool:
        """Whether each wanted kind is known, or has a problem."""

    def knows(self, kind: GroupKind) -> bool:
        """Whether `get` and `keys` can be believed about the kind just now."""

    def problem(self, kind: GroupKind) -> str:
        """Why the kind is not known; "" if it is, or is just about to be."""

    def problems(self) -> dict[GroupKind, str]: ...

    def is_unserved(self, kind: GroupKind) -> bool: ...

    def get(self, key: ObjectKey) -> Object | None: ...

    def keys(self, kind: GroupKind | None = None) -> Iterator[ObjectKey]: ...

    def why_unreadable(self, key: ObjectKey) -> str:
        """Why a template that `get` does not find may be there all the same."""

    async def is_deleted(self, key: ObjectKey) -> bool:
        """Asks the server itself. A kind that is not served raises, since that says nothing about the object."""

    def definition_name(self, kind: GroupKind) -> str:
        """The name of the template that would be the kind's CRD; "" if there can be none."""

    def form_of(self, key: ObjectKey) -> TemplateForm:
        """The one in which the template was last seen."""

    async def revise(self, store: CachingWriter, template: Object, patch: Object) -> bool:
        """Patches this very version of the template. Like the next two, it says whether it changed anything."""

    async def report(
        self, store: CachingWriter, template: Object, status: Object | None, health: Condition | None
    ) -> bool:
        """Stores the merged status. None leaves it alone."""

    async def report_idle(self, store: CachingWriter, key: ObjectKey) -> bool:
        """For a key that is no workload."""
