"""Runs the module `cluster_info`."""

from __future__ import annotations

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.labels import label_texts
from ..plugin_utils._operations.cluster_reports import cluster_report, find_clusters


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        clusters = await find_clusters(task.hub, task.options["name"], label_texts(task.options["labels"] or {}))
        now = task.hub.now()
        return {"clusters": [cluster_report(cluster, now) for cluster in clusters]}
