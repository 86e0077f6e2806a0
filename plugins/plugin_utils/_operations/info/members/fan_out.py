"""Asks many members one question at once. A member either answers it, or is named with the reason why it did not."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from ...._api.errors import FlotillaError, InvalidInput, describe
from ...._api.objects import Object, labels_of
from ...._api.resources import CLUSTER
from ...._fleet.hub_identity import read_hub_or_karmada_identity
from ...._fleet.hub_queries import require_members
from ...._fleet.member_credentials import MemberCredentials, member_client
from ...._fleet.probe import require_ready
from ...._kube.client import Client
from ...._kube.discovery import Catalog, Discovery
from ...._kube.errors import Forbidden, Invalid

_Answer = TypeVar("_Answer")

_MEMBERS_AT_ONCE = 50


class Absent(FlotillaError):
    """The member is certain that it lacks what was asked about. If all do, the question is taken to be misspelt."""


class ReadyMember(NamedTuple):
    """A member that has answered, and is the very cluster that was joined."""

    client: Client
    catalog: Catalog


@dataclass(slots=True)
class Answers(Generic[_Answer]):
    """Each chosen member is in exactly one of these, in the order of their names."""

    answered: dict[str, _Answer] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class FanOut:
    """Which members to ask, and how long each may take."""

    hub: Client
    access: MemberCredentials
    timeout: float
    names: Collection[str] | None = None
    labels: Mapping[str, str] = field(default_factory=dict)

    async def ask(self, question: Callable[[ReadyMember], Awaitable[_Answer]]) -> Answers[_Answer]:
        slots = asyncio.Semaphore(_MEMBERS_AT_ONCE)

        async def ask_one(cluster: Object) -> _Answer:
            async with slots, self._connect(cluster) as member:
                return await question(member)

        clusters = await self._chosen()
        outcomes = await asyncio.gather(*map(ask_one, clusters.values()), return_exceptions=True)
        answers: Answers[_Answer] = Answers()
        for name, outcome in zip(clusters, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                reasons = answers.absent if isinstance(outcome, Absent) else answers.unreadable
                reasons[name] = describe(outcome).removeprefix(f"{name}: ")
            else:
                answers.answered[name] = outcome
        if not answers.answered:
            _refuse_if_mistaken(outcomes, answers)
        return answers

    async def _chosen(self) -> dict[str, Object]:
        if self.names is not None and not self.names:
            raise InvalidInput("clusters is empty, so no member would be read. Leave it out to read all of them.")
        await read_hub_or_karmada_identity(self.hub)
        try:
            clusters = {each["metadata"]["name"]: each for each in await self.hub.list(CLUSTER)}
        except Forbidden as error:
            advice = "With rights in one namespace, workload_info gives each copy's status and causes"
            raise InvalidInput(f"Reading members takes their credentials from the hub. {advice}. {error}") from error
        clusters = dict(sorted(clusters.items()))
        require_members(self.names or (), clusters)
        return {
            name: cluster
            for name, cluster in clusters.items()
            if (self.names is None or name in self.names) and self.labels.items() <= labels_of(cluster).items()
        }

    @contextlib.asynccontextmanager
    async def _connect(self, cluster: Object) -> AsyncIterator[ReadyMember]:
        async with await member_client(self.hub, cluster, self.access) as client, client.deadline(self.timeout):
            yield ReadyMember(client, await require_ready(client, Discovery(client), cluster))


def _refuse_if_mistaken(outcomes: Collection[object], answers: Answers[_Answer]) -> None:
    """Where no member has an answer, the fault may be in the question."""
    if refusal := next((each for each in outcomes if isinstance(each, Invalid | InvalidInput)), None):
        raise InvalidInput(str(refusal))
    if answers.absent and not answers.unreadable:
        name, why = next(iter(answers.absent.items()))
        raise InvalidInput(f"{name if len(answers.absent) == 1 else f'Like every other member, {name}'} {why}")
