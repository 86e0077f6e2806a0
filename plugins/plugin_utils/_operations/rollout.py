"""Shows and controls a staged rollout. A command is stored in the binding, where any later run finds it."""

import asyncio
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from .._api.editing import without
from .._api.errors import InvalidInput
from .._api.kinds.bindings import Binding
from .._api.kinds.rollouts import UNSTAGED, Phase, Progress, RolloutStrategy
from .._api.objects import Object, ObjectKey
from .._api.patches import merge_diff
from .._engine import EngineStatus, Pending
from .._interpreters.lua import LuaPool
from .._kube.client import Client
from .._planning.features.rollout.commands import Command, apply_command
from .._planning.features.rollout.stages import members_by_stage, needs_manual_action
from .._planning.state.member_status import MemberStatus
from .._planning.state.snapshot import Snapshot
from .._planning.workload.plan import Plan
from .info.workloads import status_age
from .preview import Preview, preview_of
from .run.health_details import ending_the_wait, unhealthy_copies
from .run.runner import Runner, RunResult, waiting_for
from .snapshot import HubSnapshot, read_hub


@dataclass(frozen=True, slots=True)
class Rollout:
    """The present state of one workload's rollout."""

    plan: Plan
    snapshot: Snapshot
    progress: Progress
    strategy: RolloutStrategy

    @classmethod
    def of(cls, key: ObjectKey, plan: Plan | None, snapshot: Snapshot, before: Progress | None = None) -> Self:
        """`before` is its progress when the task began. A retry ends a rollout whose policy has lost its stages."""
        if plan is None or plan.workload.template is None:
            raise InvalidInput(f"No policy has placed {key}. Check name, namespace, kind and api_version.")
        binding = plan.binding
        progress = binding.progress or (before and before.completed())
        if progress is None:
            raise InvalidInput(f"{key} has no staged rollout: its policy has no spec.flotilla.rollout.")
        return cls(plan, snapshot, progress, binding.policy_spec.rollout or UNSTAGED)

    def after(self, command: Command) -> Binding:
        binding = self.plan.binding
        controls = apply_command(binding.controls, command, self.progress, self.strategy, secrets.token_hex(8))
        return replace(binding, controls=controls)

    @property
    def is_at_rest(self) -> bool:
        """Whether it goes no further by itself, and the members run what they were last given."""
        if self.progress.phase is Phase.PROGRESSING:
            return needs_manual_action(self.plan.bound.rollout_state.condition)
        return self.progress.phase is Phase.HALTED or all(copy.is_serving for copy in self.plan.summary.copies)

    def to_json(self) -> Object:
        progress, binding, condition = self.progress, self.plan.binding, self.plan.bound.rollout_state.condition
        numbers = {entry.revision: entry.number for entry in progress.history}
        stages = members_by_stage(self.strategy, binding, self.snapshot)
        return {
            "template": without(binding.resource, "uid"),
            "phase": condition.reason if condition else progress.phase.value,
            "message": condition.message if condition else "",
            "paused": binding.controls.paused,
            "revision": numbers.get(progress.target),
            "stable_revision": numbers.get(progress.stable),
            "stages": [
                {"name": stage.name, "clusters": members, "passed": progress.has_passed(stage)}
                for stage, members in stages.items()
            ],
            "clusters": {copy.cluster: self._copy_report(copy, numbers) for copy in self.plan.summary.copies},
            "history": [
                {"revision": entry.number, "began": entry.began, "outcome": entry.outcome.value}
                for entry in progress.history
            ],
        }

    def _copy_report(self, copy: MemberStatus, numbers: Mapping[str, int]) -> Object:
        """The revision is what the member has applied, which may be less than what it is to run."""
        work = self.plan.workload.works.get(copy.cluster)
        return {
            "revision": numbers.get(work.revision if work and work.applied else ""),
            "healthy": copy.is_serving,
            "age": status_age(work, self.snapshot.clusters.get(copy.cluster), self.snapshot.now),
        }


@dataclass(frozen=True, slots=True)
class CommandResult:
    """The result of a rollout command, or of its preview."""

    rollout: Rollout
    changed: bool
    preview: Preview
    run: RunResult | None = None


async def get_status(hub: Client, key: ObjectKey) -> Rollout:
    return await asyncio.to_thread(_planned, await read_hub(hub), key)


async def preview_command(hub: Client, key: ObjectKey, command: Command) -> CommandResult:
    contents = await read_hub(hub)
    rollout = await asyncio.to_thread(_planned, contents, key)
    wanted = rollout.after(command)
    if stored := wanted.stored:
        spec = wanted.to_object()["spec"]
        contents = replace(contents, objects={**contents.objects, ObjectKey.of(stored): {**stored, "spec": spec}})
    preview = await asyncio.to_thread(preview_of, contents)
    return CommandResult(rollout, wanted != rollout.plan.binding, preview.about([key]))


async def run_command(runner: Runner, key: ObjectKey, command: Command, *, wait: bool) -> CommandResult:
    """The command is stored before the engine starts, so that a pause is not overtaken by this very run."""
    previewed = await preview_command(runner.hub, key, command)
    if previewed.changed:
        await _store(runner.hub, previewed.rollout, command)
    async with runner.start() as run:
        status = run.status
        unmet = await run.run_until(lambda: _unmet(status, key, previewed.rollout.progress, wait=wait))
        plan = status.plans.get(key)
        rollout = Rollout.of(key, plan, status.snapshot(), previewed.rollout.progress) if plan else previewed.rollout
        return replace(previewed, rollout=rollout, run=run.result(not unmet, status.pending_for([key]), unmet))


def _planned(contents: HubSnapshot, key: ObjectKey) -> Rollout:
    """Blocks, and may run Lua."""
    with LuaPool() as lua:
        planner = contents.planner(lua, contents.clock())
        return Rollout.of(key, planner.plans([key]).get(key), planner.snapshot)


def _unmet(status: EngineStatus, key: ObjectKey, before: Progress, *, wait: bool) -> Iterator[Pending]:
    if not status.has_settled([key]):
        yield waiting_for(f"{key} to be reconciled on its members")
    elif wait:
        rollout = Rollout.of(key, status.plans.get(key), status.snapshot(), before)
        works = rollout.plan.workload.works
        failed = (works[copy.cluster] for copy in rollout.plan.summary.copies if copy.has_failed)
        if rollout.progress.phase is Phase.COMPLETE and any(map(status.has_seen, failed)):
            yield from ending_the_wait([*status.pending_for([key]), *unhealthy_copies(rollout.plan)])
        elif not rollout.is_at_rest:
            yield waiting_for("the rollout to end, and its copies to be healthy")
            yield from unhealthy_copies(rollout.plan)
        # That it has halted, or waits for a person, is the hub's own record. That it is served rests on the members.
        elif rollout.progress.phase not in (Phase.PROGRESSING, Phase.HALTED):
            for name in sorted(rollout.plan.binding.targets & works.keys()):
                if not status.has_seen(works[name]):
                    yield waiting_for("a fresh status", name)


async def _store(hub: Client, rollout: Rollout, command: Command) -> None:
    binding = rollout.plan.binding
    if binding.stored is None:
        raise InvalidInput(f"No engine has placed {binding.key} yet. Run flotilla.kube.reconcile first.")
    controls = merge_diff(binding.controls.to_json(), rollout.after(command).controls.to_json())
    patch = {"metadata": {"uid": binding.uid}, "spec": {"flotilla": {"rolloutControls": controls}}}
    await hub.merge_patch(binding.api, *binding.full_name, patch)
