"""Updates a copy, or establishes that it may be replaced instead. The engine and check mode both ask this."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Self

from .._api.errors import FlotillaError
from .._api.kinds.works import Withdrawal
from .._api.objects import GroupKind, Object, ObjectKey, digest
from .._api.resources import STATEFUL_SET, Resource
from .._api.scopes import is_built_in
from .._kube.client import Client
from .._kube.errors import ApiError, Conflict, Forbidden, Invalid
from .._kube.refusals import says_immutable
from .._planning.member.replacement import OutdatedCopy
from .._planning.removal.gate import Contents, RemovalCause, RemovalRequest, decide_removal
from .dependents import protected_dependents


class ApplyRefused(FlotillaError):
    """A member does not take a manifest. `for_good` says that only a person can change that."""

    def __init__(self, message: str, *, for_good: bool) -> None:
        super().__init__(message)
        self.for_good = for_good

    @classmethod
    def by(cls, error: ApiError, kind: GroupKind) -> Self:
        """A custom kind's schema or a webhook's answer may be about to change, and a Service about to free a port."""
        causes = error.causes if isinstance(error, Invalid) and is_built_in(kind) and not error.by_webhook else ()
        for_good = any("already allocated" not in cause.problem for cause in causes)
        return cls(error.detail or str(error), for_good=for_good)


def is_immutable_change(error: ApiError, kind: GroupKind) -> bool:
    """Whether that may be why an update was refused. Only a dry run can tell that the new object is valid."""
    if isinstance(error, Invalid) and error.causes:
        # A CRD's rules word it as they please. A webhook may also refuse for the moment, or to protect the object.
        return any(cause.is_immutable for cause in error.causes) or not (is_built_in(kind) or error.by_webhook)
    return isinstance(error, Invalid | Forbidden) and says_immutable(error.detail)


@dataclass(frozen=True, slots=True)
class CopyUpdate:
    """Makes no write of its own."""

    client: Client
    resource: Resource
    copy: OutdatedCopy
    hold: str = ""

    async def attempt(self, apply: Callable[[], Awaitable[Object]]) -> Object | RemovalRequest:
        """What `apply` returns, or else the request with which the copy may be deleted, to be made again."""
        if self.copy.is_finished_predecessor:
            return await self._replacement("it has finished on the member, and cannot be changed")
        try:
            return await apply()
        except (Invalid, Forbidden) as error:
            is_reason_enough = isinstance(error, Invalid) and self.copy.is_made_again
            if not (is_reason_enough or is_immutable_change(error, self.resource.group_kind)):
                raise
            return await self._replacement(error.detail)

    async def _replacement(self, cause: str) -> RemovalRequest:
        copy = self.copy
        if why_it_stays := copy.why_it_stays:
            # No advice to recreate what is simply invalid. A quota that the old one fills is no fault of the new one.
            with contextlib.suppress(Forbidden):
                await self._validate()
            raise ApplyRefused(f"{cause}. {why_it_stays}", for_good=not copy.awaits_its_end)
        await self._validate()
        request = RemovalRequest(
            ObjectKey.of(copy.live),
            RemovalCause.REPLACED,
            preserve=copy.work.preserve,
            hold=self.hold,
            contents=Contents(unmanaged=await self._dependents()),
            orphans_dependents=copy.keeps_pods,
        )
        decision = decide_removal(request)
        if decision.order is Withdrawal.KEEP:
            reason = decision.note or "its policy preserves it"
            raise ApplyRefused(f"{cause}. It is never replaced, since {reason}", for_good=True)
        return request

    async def _validate(self) -> None:
        """A server says that the name is taken only of an object that it has found valid."""
        fresh = self.copy.mark.put_on(self.copy.manifest, digest(self.copy.manifest))
        with contextlib.suppress(Conflict):
            await self.client.create(
                self.resource, _without_held_addresses(fresh, self.copy.live), dry_run=True, strict=True
            )

    async def _dependents(self) -> list[ObjectKey]:
        """Among the built-in kinds, only a StatefulSet owns what holds data."""
        kind = self.resource.group_kind
        if self.copy.keeps_pods or (is_built_in(kind) and kind != STATEFUL_SET.group_kind):
            return []
        return await protected_dependents(self.client, self.copy.live)


def _without_held_addresses(fresh: Object, live: Object) -> Object:
    """The old Service holds them until it is deleted, and a dry run would find them taken."""
    if GroupKind.of(fresh) != GroupKind("", "Service"):
        return fresh
    spec, old = fresh.get("spec") or {}, live["spec"]
    addresses = {*old.get("clusterIPs", ())} - {"None"}
    ports = {old.get("healthCheckNodePort"), *(port.get("nodePort") for port in old.get("ports", ()))}
    held = {
        "clusterIP": spec.get("clusterIP") in addresses,
        "clusterIPs": not addresses.isdisjoint(spec.get("clusterIPs") or ()),
        "healthCheckNodePort": spec.get("healthCheckNodePort") in ports,
    }
    free = [{**port, "nodePort": None} if port.get("nodePort") in ports else port for port in spec.get("ports") or ()]
    return {**fresh, "spec": {name: value for name, value in spec.items() if not held.get(name)} | {"ports": free}}
