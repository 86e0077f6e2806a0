"""The module `audit` in the test's own process, which saves the start of a playbook for each look."""

from __future__ import annotations

import asyncio
import json

from ansible_collections.flotilla.kube.plugins.action.audit import ActionModule
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.masking import CredentialMask
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.options import Constraints, validated_options
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.task import Task

_MODULE = "ansible_collections.flotilla.kube.plugins.modules.audit"


def audit(hub, *, check_mode=False, on_progress=print, **options):
    class WatchedTask(Task):
        def progress(self, line):
            on_progress(line)

    arguments = {"kubeconfig": hub.kubeconfig, "probe_interval": 1, "failure_threshold": 0, **options}
    validated = validated_options(_MODULE, arguments, {}, Constraints())
    task = WatchedTask(validated, {}, check_mode, diff=True, no_log=False, files=None, mask=CredentialMask({}))

    async def run():
        try:
            return await ActionModule.execute(None, task)
        finally:
            await task.close()

    return {"changed": False, "failed": False, **json.loads(json.dumps(asyncio.run(run())))}


def of_test(hub, findings):
    """Without what earlier tests have left on the shared members."""
    return [found for found in findings if found["object"]["namespace"] == hub.namespace]


def found(hub, result=None, key="findings"):
    """`(type, cluster, name)` for each of this test's findings."""
    findings = of_test(hub, (result or audit(hub))[key])
    return {(finding["type"], finding["cluster"], finding["object"]["name"]) for finding in findings}
