"""Runs the module `cluster`."""

from pathlib import Path

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.changes import with_changes
from ..plugin_utils._ansible.connections import hub_connection
from ..plugin_utils._ansible.labels import label_texts
from ..plugin_utils._ansible.runs import runner_for
from ..plugin_utils._ansible.tokens import token_result
from ..plugin_utils._api.field_errors import explain
from ..plugin_utils._api.kinds.clusters import Cluster, Taint, ignored_fields
from ..plugin_utils._api.max_capacity import format_max_capacity
from ..plugin_utils._api.resources import CLUSTER
from ..plugin_utils._kube.credentials import endpoint_of
from ..plugin_utils._operations.accounts.agent import AgentFile
from ..plugin_utils._operations.cluster.drain import drain, preview_drain
from ..plugin_utils._operations.cluster.join import Membership, join
from ..plugin_utils._operations.cluster.spec import ClusterSpecUpdate
from ..plugin_utils._operations.cluster.unjoin import Unjoin
from ..plugin_utils._operations.info.clusters import cluster_report, state_of
from ..plugin_utils._operations.requests.recorder import ChangeRecorder


class ActionModule(Action):
    constraints = Constraints(required_by={"agent_hub_url": ["agent_kubeconfig"]})

    async def execute(self, task: Task) -> Result:
        operation = {"drained": _drained, "absent": _absent}.get(task.options["state"], _joined)
        return await with_changes(task, operation)


def _spec_update(task: Task) -> ClusterSpecUpdate:
    options = task.options
    return ClusterSpecUpdate(
        state=options["state"],
        labels=None if options["labels"] is None else label_texts(options["labels"]),
        provider=options["provider"],
        region=options["region"],
        zones=options["zones"],
        taints=None if options["taints"] is None else [Taint.parse(taint) for taint in options["taints"]],
        max_capacity=None if options["max_capacity"] is None else format_max_capacity(options["max_capacity"]),
    )


async def _joined(task: Task, recorder: ChangeRecorder) -> Result:
    options = task.options
    membership = Membership(
        name=options["name"],
        spec_update=_spec_update(task),
        access=task.member_access,
        context=options["member_context"],
        credentials=options["credentials"],
        rebuilt=options["rebuilt"],
        pulls=None if options["sync_mode"] is None else options["sync_mode"] == "pull",
        member_id=options["member_id"],
        agent=_agent_file(task),
    )
    cluster = await join(task.hub, membership, recorder)
    report = cluster_report(cluster, task.hub.now())
    task.warn(*ignored_fields(cluster))
    if "state" not in task.given:
        _warn_of_lifted_state(task, recorder)
    return {"cluster": report, **token_result(task, membership.agent.token() if membership.agent else None)}


def _warn_of_lifted_state(task: Task, recorder: ChangeRecorder) -> None:
    befores = (change.before for change in recorder.changes if change.before and change.before["kind"] == CLUSTER.kind)
    for state in {state_of(Cluster.parse(before)) for before in befores} & {"cordoned", "drained"}:
        task.warn(
            f"{task.options['name']} was {state}, and takes workloads again because state defaults to present. "
            "Give state: joined to leave it as it is, or state: present to lift that on purpose."
        )


def _agent_file(task: Task) -> AgentFile | None:
    options = task.options
    if options["agent_kubeconfig"] is None:
        return None
    hub = endpoint_of(hub_connection(options, task.environment))
    return AgentFile(options["name"], Path(options["agent_kubeconfig"]), hub, options["agent_hub_url"])


async def _drained(task: Task, recorder: ChangeRecorder) -> Result:
    name, runner = task.options["name"], runner_for(task, may_skip_wait=True)
    effects = await preview_drain(task.hub, name, _spec_update(task))
    result = await _joined(task, recorder)
    if effects.without_successor:
        task.warn(
            f"The drain deletes these from {name}, and no other member gains anything in their place. "
            f"placement.stay_on_drain keeps an add-on.\n{explain(list(effects.without_successor))}"
        )
    left = await drain(runner, name, recorder)
    remaining = left.but(effects.staying)
    if remaining.works and not task.check_mode:
        advice = "Run this again, with a longer timeout for what is moving. Place or delete what has no destination."
        if result["cluster"]["ready"] is False and result["cluster"]["age"] is not None:
            advice = "It was not ready: run this again when it is back, or remove it with `state: absent` and `force`."
        result |= {"failed": True, "msg": f"{name} still holds {remaining.described(advice)}"}
    return {
        **result,
        "remaining": remaining.references,
        "staying": [*effects.staying.values(), *left.of_quotas.references],
        "without_successor": list(effects.without_successor.values()),
    }


async def _absent(task: Task, recorder: ChangeRecorder) -> Result:
    unjoin = Unjoin(task.hub, recorder, task.options["name"], task.member_access, task.options["force"])
    return {"left_behind": await unjoin.run(runner_for(task, may_skip_wait=True), task.options["workloads"])}
