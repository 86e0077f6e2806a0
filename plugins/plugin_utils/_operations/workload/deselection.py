"""Takes templates out of the policy that their application's objects share, without moving them."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from ..._api.editing import with_value
from ..._api.kinds.applications import ApplicationName, owner_of
from ..._api.names import SHARED_LABEL
from ..._api.objects import Object, ObjectKey
from ..._api.resources import Resource
from ..._kube.client import ONLY_IF_ABSENT, Client, retry_on_conflict
from ..._kube.errors import Conflict, Forbidden
from ..._planning.selection.generated_policy import (
    is_generated,
    own_policy,
    policy_key,
    policy_resource,
    templates_named_in,
)
from ..admission.rights import Right
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder


async def read_shared_policy(hub: Client, application: ApplicationName) -> Object | None:
    key = policy_key(application.key)
    policy = await hub.get(policy_resource(application.key), key.namespace, key.name)
    return policy if policy and is_generated(policy) else None


@dataclass(frozen=True, slots=True)
class Deselection:
    """Another policy must select a template before this one stops, or any policy of the hub could claim and move it."""

    policy: Object = field(repr=False)
    leaving: frozenset[ObjectKey]
    own_policies: Sequence[Object] = field(repr=False)
    """Copies of it, for the templates that nothing else is to place."""

    @classmethod
    def of(cls, policy: Object, leaving: Iterable[ObjectKey], unplaced: Iterable[ObjectKey] = ()) -> Self:
        named = templates_named_in(policy)
        own = [own_policy(named[key], policy["spec"]) for key in sorted(named.keys() & unplaced)]
        return cls(policy, frozenset(named.keys() & leaving), own)

    @property
    def foreseen(self) -> list[Object]:
        narrowed = self._narrowed(self.policy) if self.leaving else None
        return [*self.own_policies, *filter(None, [narrowed])]

    @property
    def deleted(self) -> list[ObjectKey]:
        return [ObjectKey.of(self.policy)] if self.leaving and not self._narrowed(self.policy) else []

    def rights(self) -> Iterator[Right]:
        key = ObjectKey.of(self.policy)
        if self.own_policies:
            yield from (Right(verb, self._resource, key.namespace) for verb in ("create", "patch"))
        if self.leaving:
            yield Right("delete" if self.deleted else "patch", self._resource, key.namespace, key.name)

    async def keep_places(self, hub: Client, recorder: ChangeRecorder) -> None:
        async def create(policy: Object) -> None:
            with contextlib.suppress(Conflict):  # Another task has placed it since.
                if not recorder.check_mode:  # Applied, or a later placement could not remove a field of this one.
                    await hub.apply(self._resource, {**policy, "metadata": policy["metadata"] | ONLY_IF_ABSENT})
                recorder.record(hub, None, policy)

        await gather_or_cancel(create, self.own_policies)

    async def let_go(self, hub: Client, recorder: ChangeRecorder) -> None:
        key = ObjectKey.of(self.policy)

        async def attempt() -> None:
            present = await hub.get(self._resource, key.namespace, key.name)
            if present is None or self.leaving.isdisjoint(templates_named_in(present)):
                return
            narrowed = self._narrowed(present)
            if narrowed is None:
                await recorder.delete(hub, self._resource, present, locked=True)
                return
            if not recorder.check_mode:
                guard = {"resourceVersion": present["metadata"]["resourceVersion"]}
                patch = {"metadata": guard, "spec": {"resourceSelectors": narrowed["spec"]["resourceSelectors"]}}
                await hub.merge_patch(self._resource, key.namespace, key.name, patch)
            recorder.record(hub, present, narrowed)

        if self.leaving:
            await retry_on_conflict(attempt)

    @property
    def _resource(self) -> Resource:
        return policy_resource(ObjectKey.of(self.policy))

    def _narrowed(self, policy: Object) -> Object | None:
        rest = [selector for key, selector in templates_named_in(policy).items() if key not in self.leaving]
        return with_value(policy, ("spec", "resourceSelectors"), rest) if rest else None


async def deselections_from(
    hub: Client,
    holders: Mapping[ObjectKey, ApplicationName | None],
    unplaced: Collection[ObjectKey] = (),
    placed: Collection[Object] = (),
) -> list[Deselection]:
    """`holders` are the templates that leave, each with the application that it was in.

    `placed` ones were in none, and are about to be placed. A policy still names those that were once deleted by hand.
    """
    applications = sorted({name for key, name in holders.items() if name and name.namespace == key.namespace})
    held = await gather_or_cancel(lambda name: read_shared_policy(hub, name), applications)
    policies = {ObjectKey.of(policy): policy for policy in (*await _others_naming(hub, placed), *held) if policy}
    leaving = {*holders, *map(ObjectKey.of, placed)}
    return [Deselection.of(policy, leaving, unplaced) for policy in policies.values()]


async def _others_naming(hub: Client, templates: Collection[Object]) -> list[Object]:
    """The shared policies that name any of them, but for that of their own application."""

    async def shared_in(scope: tuple[Resource, str]) -> list[Object]:
        with contextlib.suppress(Forbidden):  # The check of rights names all that is missing.
            return await hub.list(*scope, labels=f"{SHARED_LABEL}=true")
        return []

    keys = set(map(ObjectKey.of, templates))
    own = {policy_key(owner.key) for owner in map(owner_of, templates) if owner}
    scopes = {(policy_resource(key), policy_key(key).namespace) for key in keys if key.namespace}
    listed = await gather_or_cancel(shared_in, scopes)
    others = (policy for policies in listed for policy in policies if ObjectKey.of(policy) not in own)
    return [policy for policy in others if not keys.isdisjoint(templates_named_in(policy))]
