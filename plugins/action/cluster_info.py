"""Runs the module `cluster_info`."""

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.labels import label_texts
from ..plugin_utils._operations.info.clusters import cluster_report, find_clusters
from ..plugin_utils._operations.info.reconcilers import add_reconcilers


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        clusters = await find_clusters(task.hub, task.options["name"], label_texts(task.options["labels"] or {}))
        reports = [cluster_report(cluster, task.hub.now()) for cluster in clusters]
        await add_reconcilers(task.hub, ((report["name"], report) for report in reports), task.warn)
        return {"clusters": reports}
