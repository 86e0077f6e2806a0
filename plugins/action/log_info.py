"""Runs the module `log_info`."""

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._ansible.members.reads import coverage, fan_out, label_selector
from ..plugin_utils._ansible.options import require_within
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._operations.info.members.logs import LogQuery, read_logs

_RANGES = {"tail_lines": (1, 100_000), "max_pods": (1, 100), "since_seconds": (1, 2**31 - 1)}
_SAME_NAME = ("namespace", "tail_lines", "since_seconds", "previous", "timestamps", "max_pods", "max_bytes")


class ActionModule(Action):
    constraints = Constraints(
        mutually_exclusive=[("name", "labels"), ("name", "label_selectors")],
        required_by={"name": ["kind"], "kind": ["name"]},
    )

    async def execute(self, task: Task) -> Result:
        options = task.options
        require_within(options, _RANGES)
        query = LogQuery(
            api_version=options["api_version"] or None,
            label_selector=label_selector(options),
            mask_secrets=options["mask_secrets"],
            kind=options["kind"] or "",
            name=options["name"] or "",
            container=options["container"] or "",
            **{name: options[name] for name in _SAME_NAME},
        )
        if not (query.namespace and (query.name or query.label_selector)):
            raise InvalidInput("Give a namespace, and either a workload's kind and name or its pods' labels.")
        answers = await read_logs(fan_out(task), query)
        members = answers.answered
        truncated = [name for name, member in members.items() if member.truncated]
        failures = {name: member.failure for name, member in members.items() if member.failure}
        return {
            "logs": [log.to_json() for member in members.values() for log in member.logs],
            **coverage(task, answers, truncated, "Ask for less, or raise max_pods or max_bytes.", failures),
        }
