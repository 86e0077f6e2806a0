"""Runs the module `resource_info`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.members.reads import coverage, fan_out, label_selector
from ..plugin_utils._operations.info.members.resources import ResourceQuery, read_resources


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        options = task.options
        query = ResourceQuery(
            kind=options["kind"],
            api_version=options["api_version"] or None,
            namespace=options["namespace"] or "",
            name=options["name"] or "",
            label_selector=label_selector(options),
            field_selectors=options["field_selectors"] or (),
            fields=options["fields"] or (),
            max_bytes=options["max_bytes"],
        )
        answers = await read_resources(fan_out(task), query)
        truncated = [name for name, listing in answers.answered.items() if listing.truncated]
        return {
            "resources": [entry for listing in answers.answered.values() for entry in listing.entries],
            "not_served": list(answers.absent),
            **coverage(task, answers, truncated, "Ask for fewer objects or fields, or raise max_bytes."),
        }
