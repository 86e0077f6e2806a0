"""Runs the module `cluster`."""

from __future__ import annotations

from pathlib import Path

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.connections import hub_connection
from ..plugin_utils._ansible.journals import journaled
from ..plugin_utils._ansible.labels import label_texts
from ..plugin_utils._ansible.tokens import token_result
from ..plugin_utils._api.clusters import Taint
from ..plugin_utils._engine.settings import Settings
from ..plugin_utils._kube.credentials import endpoint_of
from ..plugin_utils._operations.agent_accounts import AgentFile
from ..plugin_utils._operations.cluster_profiles import Profile
from ..plugin_utils._operations.cluster_reports import cluster_report
from ..plugin_utils._operations.evacuation import Evacuation
from ..plugin_utils._operations.join import Membership, join
from ..plugin_utils._operations.journal import Journal
from ..plugin_utils._operations.leave import Departure, leave


class ActionModule(Action):
    constraints = Constraints(required_by={"agent_hub_url": ["agent_kubeconfig"]})

    async def execute(self, task: Task) -> Result:
        operation = {"drained": _drained, "absent": _absent}.get(task.options["state"], _joined)
        return await journaled(task, operation)


async def _joined(task: Task, journal: Journal) -> Result:
    options = task.options
    profile = Profile(
        state=options["state"],
        labels=None if options["labels"] is None else label_texts(options["labels"]),
        provider=options["provider"],
        region=options["region"],
        zones=options["zones"],
        taints=None if options["taints"] is None else [Taint.parse(taint) for taint in options["taints"]],
    )
    membership = Membership(
        name=options["name"],
        profile=profile,
        access=task.member_access,
        context=options["member_context"],
        credentials=options["credentials"],
        rebuilt=options["rebuilt"],
        pulls=None if options["sync_mode"] is None else options["sync_mode"] == "pull",
        member_id=options["member_id"],
        agent=_agent_file(task),
    )
    report = cluster_report(await join(task.hub, membership, journal), task.hub.now())
    return {"cluster": report, **token_result(task, membership.agent.token() if membership.agent else None)}


def _agent_file(task: Task) -> AgentFile | None:
    options = task.options
    if options["agent_kubeconfig"] is None:
        return None
    hub = endpoint_of(hub_connection(options, task.environment))
    return AgentFile(options["name"], Path(options["agent_kubeconfig"]), hub, options["agent_hub_url"])


async def _drained(task: Task, journal: Journal) -> Result:
    result = await _joined(task, journal)
    remainder = await _evacuation(task).run(journal)
    if remainder.works and not task.check_mode:
        advice = "Give them somewhere to go, or delete them, and run this again."
        if result["cluster"]["ready"] is False and result["cluster"]["age"] is not None:
            advice = "It was not ready: run this again when it is back, or remove it with `state: absent` and `force`."
        result |= {"failed": True, "msg": f"{task.options['name']} still holds {remainder.described(advice)}"}
    return {**result, "remaining": remainder.references}


async def _absent(task: Task, journal: Journal) -> Result:
    options = task.options
    departure = Departure(options["name"], task.member_access, options["workloads"], options["force"])
    return {"left_behind": await leave(task.hub, departure, _evacuation(task), journal)}


def _evacuation(task: Task) -> Evacuation:
    options = task.options
    settings = Settings(
        access=task.member_access,
        probe_interval=options["probe_interval"],
        failure_threshold=options["failure_threshold"],
    )
    return Evacuation(task.hub, options["name"], settings, task.progress, options["timeout"])
