"""Reads why the copies that an audit found in trouble do not run. The hub's word for it may be old, or missing."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ..._api.errors import FlotillaError
from ..._api.objects import Object
from ..._fleet.causes import read_causes
from ..._kube.client import Client
from ..._planning.audit.evaluate import AuditResult
from ..._planning.audit.member_checks import ObservedCopy
from ..._planning.member.causes import is_in_trouble, updated_causes

# For each member. Any others keep the causes that their Works have.
_MAX_COPIES = 100


async def add_causes(result: AuditResult, connect: Callable[[str], Awaitable[Client]]) -> AuditResult:
    evidence, copies = result.evidence, list(result.copies)
    troubled: dict[str, dict[int, Object]] = {}
    for index, copy in enumerate(copies):
        member_scan = evidence.members.get(copy.cluster)
        live = member_scan.in_full.get((copy.subject.api_version, copy.subject.key)) if member_scan else None
        if live and copy.report and is_in_trouble(copy.report, live):
            troubled.setdefault(copy.cluster, {})[index] = live

    async def read(cluster: str) -> None:
        with contextlib.suppress(FlotillaError):  # It answered a moment ago, and all else that it showed stands.
            async with await connect(cluster) as member:
                for index, live in list(troubled[cluster].items())[:_MAX_COPIES]:
                    copies[index] = await _explained(copies[index], member, live, evidence.snapshot.now)

    await asyncio.gather(*map(read, troubled))
    return replace(result, copies=copies)


async def _explained(copy: ObservedCopy, member: Client, live: Object, now: float) -> ObservedCopy:
    if copy.report is None:
        return copy
    causes = updated_causes(copy.report, live, await read_causes(member, live), now)
    return replace(copy, report=replace(copy.report, causes=causes))
