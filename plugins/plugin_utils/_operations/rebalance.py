"""Reschedules chosen workloads. A preview comes first, so one that would stay as it is costs no write."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from .._api.editing import without
from .._api.errors import InvalidInput
from .._api.kinds.bindings import Binding
from .._api.objects import Object, ObjectKey
from .._engine import EngineStatus
from .._kube.client import Client
from .._planning.features.scheduling import wants_rebalance
from .._planning.simulation.hub_controllers import with_rebalance_request
from .._planning.state.record_index import RecordIndex
from .._planning.workload.plan import Plan
from .info.plans import shares
from .info.search import WorkloadFilter
from .info.workloads import obstructions
from .preview import Preview, preview_of
from .run.runner import Runner, RunResult, backlog_unless
from .snapshot import HubSnapshot, read_hub


@dataclass(frozen=True, slots=True)
class Selection:
    """The workloads to reschedule: those that match `wanted`, among `references` if there are any."""

    references: frozenset[ObjectKey] = frozenset()
    wanted: WorkloadFilter = field(default_factory=WorkloadFilter)

    def bindings(self, contents: HubSnapshot) -> dict[ObjectKey, Binding]:
        # A dependency only follows others, so there is nothing to reschedule.
        placed = {key: binding for key, binding in _bindings(contents).items() if binding.claim or binding.clusters}
        if unknown := sorted(self.references - placed.keys()):
            raise InvalidInput(
                f"workloads: no policy has placed {', '.join(map(str, unknown))}. "
                "Check the apiVersion and the namespace, or ask flotilla.kube.workload_info why."
            )
        return {
            key: placed[key]
            for key in sorted(self.references or placed)
            if self.wanted.admits(key, contents.objects.get(key), placed[key].targets)
        }


@dataclass(frozen=True, slots=True)
class Move:
    """One workload's binding before and after it is rescheduled."""

    before: Binding
    after: Binding
    message: str = ""
    """Why it cannot be rescheduled."""

    @property
    def changed(self) -> bool:
        return _decision(self.before) != _decision(self.after)

    def to_json(self) -> Object:
        return {
            "template": without(self.before.resource, "uid"),
            "changed": self.changed,
            "before": shares(self.before),
            "after": shares(self.after),
            "cleared_failures": sorted(self.before.failed_on.keys() - self.after.failed_on.keys()),
            "message": self.message,
        }


@dataclass(frozen=True, slots=True)
class Rebalancing:
    """The result of a rebalance, or of its preview."""

    moves: Mapping[ObjectKey, Move]
    preview: Preview
    run: RunResult | None = None


async def preview_rebalance(hub: Client, choice: Selection) -> Rebalancing:
    contents = await read_hub(hub)
    return await asyncio.to_thread(_previewed, contents, choice.bindings(contents))


async def rebalance(runner: Runner, choice: Selection) -> Rebalancing:
    before = choice.bindings(await read_hub(runner.hub))
    async with runner.start() as run:
        status = run.status
        # The reason for a rebalance is often a member that is back, which the hub may not know yet.
        unmet = await run.run_until(lambda: backlog_unless(_knows_the_fleet(status, before), status))
        contents = await read_hub(runner.hub)
        present = {key: binding for key, binding in _bindings(contents).items() if key in before}
        previewed = await asyncio.to_thread(_previewed, contents, present)
        keys = previewed.preview.outcomes.keys() | before.keys()
        if not unmet:
            moving = (move.before for move in previewed.moves.values() if move.changed)
            await asyncio.gather(*map(run.engine.request_reschedule, moving))
            unmet = await run.run_until(lambda: backlog_unless(status.has_settled(keys), status))
        after = status.binding_index.bindings
        moves = {
            key: Move(before[key], after.get(key, move.before), move.message) for key, move in previewed.moves.items()
        }
        return Rebalancing(moves, previewed.preview, run.result(not unmet, status.workloads_pending(keys), unmet))


def _bindings(contents: HubSnapshot) -> dict[ObjectKey, Binding]:
    bindings = RecordIndex(contents.objects.values()).bindings
    return {key: binding for key, binding in bindings.items() if not binding.template_deleted}


def _decision(binding: Binding) -> tuple[object, ...]:
    return binding.clusters, binding.affinity_name, binding.failed_on, binding.claim


def _previewed(contents: HubSnapshot, bindings: Mapping[ObjectKey, Binding]) -> Rebalancing:
    """Blocks, and may run Lua."""
    now = contents.clock()
    requests = [with_rebalance_request(binding.stored, now) for binding in bindings.values() if binding.stored]
    objects = {**contents.objects, **{ObjectKey.of(request): request for request in requests}}
    preview = preview_of(replace(contents, objects=objects))
    moves = {key: _move(binding, preview.outcomes[key].last) for key, binding in bindings.items()}
    return Rebalancing(moves, preview.about(key for key, move in moves.items() if move.changed))


def _move(present: Binding, plan: Plan) -> Move:
    # A request that cannot be carried out would stay on the binding, and move it when nobody expects that.
    if wants_rebalance(plan.binding):
        return Move(present, present, "; ".join(obstructions(plan)) or "another scheduler places it")
    return Move(present, plan.binding)


def _knows_the_fleet(status: EngineStatus, keys: Collection[ObjectKey]) -> bool:
    return status.has_settled(keys) and all(map(status.has_dispatched, status.clusters))
