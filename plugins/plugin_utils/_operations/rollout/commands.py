"""Gives a rollout a command, and follows it. `key` is a template's or an Application's."""

import asyncio
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._api.editing import with_value
from ..._api.errors import InvalidInput
from ..._api.kinds.applications import ApplicationName
from ..._api.kinds.rollouts import Controls, Phase, Progress
from ..._api.objects import ObjectKey
from ..._api.patches import merge_diff
from ..._api.resources import APPLICATION
from ..._engine import EngineStatus, Pending
from ..._interpreters.lua import LuaPool
from ..._kube.client import Client
from ..._planning.features.rollout.commands import Command, apply_command
from ..._planning.state.view import WHOLE_HUB, View
from ..admission.rights import Right, require_rights
from ..preview import Preview, preview_of
from ..run.health_details import ending_the_wait, unhealthy_copies
from ..run.runner import Runner, RunResult, waiting_for
from ..snapshot import HubSnapshot, read_hub
from .view import Rollout


@dataclass(frozen=True, slots=True)
class CommandResult:
    """The result of a rollout command, or of its preview."""

    rollout: Rollout
    controls: Controls
    """With the command."""
    preview: Preview
    run: RunResult | None = None

    @property
    def changed(self) -> bool:
        return self.controls != self.rollout.controls


async def get_status(hub: Client, key: ObjectKey, view: View = WHOLE_HUB) -> Rollout:
    return await asyncio.to_thread(_planned, await read_hub(hub, view=view), key)


async def preview_command(hub: Client, key: ObjectKey, command: Command, view: View = WHOLE_HUB) -> CommandResult:
    contents = await read_hub(hub, view=view)
    rollout = await asyncio.to_thread(_planned, contents, key)
    controls = apply_command(rollout.controls, command, rollout.progress, rollout.strategy, secrets.token_hex(8))
    if rollout.record:
        commanded = with_value(rollout.record, rollout.controls_path, controls.to_json())
        contents = replace(contents, objects={**contents.objects, ObjectKey.of(commanded): commanded})
    preview = await asyncio.to_thread(preview_of, contents)
    return CommandResult(rollout, controls, preview.about(rollout.keys))


async def run_command(runner: Runner, key: ObjectKey, command: Command, *, wait: bool) -> tuple[CommandResult, Rollout]:
    """Also gives the rollout as the run left it."""
    previewed = await preview_command(runner.hub, key, command, runner.options.view)
    before = previewed.rollout
    writes = [Right("patch", before.resource, key.namespace)] if previewed.changed else []
    await require_rights(runner.hub, runner.options.view, writes)
    # Before the engine starts, so that a pause is not overtaken by this very run.
    if previewed.changed:
        await _store(runner.hub, before, previewed.controls)
    async with runner.start() as run:
        status = run.status
        run.report_on(lambda: before.keys)
        unmet = await run.run_until(lambda: _unmet(status, before, wait=wait))
        result = run.result(not unmet, status.pending_for(before.keys), unmet)
        return replace(previewed, run=result), _running(status, key, before.progress) or before


def _application_name(key: ObjectKey) -> ApplicationName | None:
    return ApplicationName(key.namespace, key.name) if key.group_kind == APPLICATION.group_kind else None


def _planned(contents: HubSnapshot, key: ObjectKey) -> Rollout:
    """Blocks, and may run Lua."""
    with LuaPool() as lua:
        planner = contents.planner(lua, contents.clock())
        if (name := _application_name(key)) is None:
            return Rollout.of_workload(key, contents.present_plans(planner, [key]).get(key), planner.snapshot, None)
        application = planner.snapshot.applications.get(name)
        plans = contents.present_plans(planner, application.templates if application else ())
        return Rollout.of_application(
            name, contents.application_plan(application, plans, planner.snapshot) if application else None
        )


def _running(status: EngineStatus, key: ObjectKey, before: Progress) -> Rollout | None:
    if name := _application_name(key):
        return Rollout.of_application(name, status.applications[name]) if name in status.applications else None
    return Rollout.of_workload(key, status.plans[key], status.snapshot(), before) if key in status.plans else None


def _unmet(status: EngineStatus, before: Rollout, *, wait: bool) -> Iterator[Pending]:
    rollout = _running(status, before.key, before.progress) if status.has_settled(before.keys) else None
    if rollout is None:
        yield waiting_for(f"{before.key} to be reconciled on its members")
        return
    if not wait:
        return
    unhealthy = (entry for plan in rollout.plans for entry in unhealthy_copies(plan))
    works = (
        work for plan in rollout.plans for name, work in plan.workload.works.items() if name in plan.binding.targets
    )
    unseen = {work.cluster for work in works if not status.has_seen(work)}
    has_failed = any(member.has_failed and name not in unseen for name, member in rollout.members.items())
    if rollout.progress.phase is Phase.COMPLETE and has_failed:
        yield from ending_the_wait([*status.pending_for(rollout.keys), *unhealthy])
    elif not rollout.is_at_rest:
        yield waiting_for("the rollout to end, and its copies to be healthy")
        yield from unhealthy
    # That it has halted, or waits for a person, is the hub's own record. That it is served rests on the members.
    elif rollout.progress.phase not in (Phase.PROGRESSING, Phase.HALTED):
        yield from (waiting_for("a fresh status", name) for name in sorted(unseen))


async def _store(hub: Client, rollout: Rollout, controls: Controls) -> None:
    if rollout.record is None:
        raise InvalidInput(f"No engine has placed {rollout.key} yet. Run flotilla.kube.reconcile first.")
    place, guard = ObjectKey.of(rollout.record), {"metadata": {"uid": rollout.record["metadata"]["uid"]}}
    patch = with_value(guard, rollout.controls_path, merge_diff(rollout.controls.to_json(), controls.to_json()))
    await hub.merge_patch(rollout.resource, place.namespace, place.name, patch)
