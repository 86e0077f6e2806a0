"""Runs the module `sandbox`."""

import asyncio
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..plugin_utils._ansible.action import Action, Constraints, Result, Task
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._sandbox.errors import SandboxError
from ..plugin_utils._sandbox.sandbox import Sandbox, SandboxResult
from ..plugin_utils._sandbox.settings import ClusterRequest, ClusterState, Role


class ActionModule(Action):
    constraints = Constraints(mutually_exclusive=[("kubernetes_version", "binaries")])
    libraries = ("cryptography",)

    async def execute(self, task: Task) -> Result:
        sandbox = Sandbox(_absolute(task.options["path"], "path"))
        try:
            outcome = await asyncio.to_thread(_converge, sandbox, task)
        except OSError as error:
            raise SandboxError(f"The sandbox in {sandbox.folder} cannot use its files: {error}") from error
        return {
            "changed": bool(outcome.changes),
            "changes": outcome.changes,
            "diff": {"prepared": "\n".join(outcome.changes)},
            "path": str(sandbox.folder),
            "kubectl": next((access.kubectl for access in outcome.clusters.values()), None),
            "clusters": {name: asdict(access) for name, access in outcome.clusters.items()},
        }


def _converge(sandbox: Sandbox, task: Task) -> SandboxResult:
    if task.options["state"] == "absent":
        return sandbox.remove(check=task.check_mode)
    requests = [_request(cluster, task.options) for cluster in task.options["clusters"]]
    return sandbox.ensure(requests, check=task.check_mode)


def _request(cluster: Mapping[str, Any], options: Mapping[str, Any]) -> ClusterRequest:
    programs = cluster if cluster["kubernetes_version"] or cluster["binaries"] else options
    capacity = cluster["node_capacity"]
    return ClusterRequest(
        name=cluster["name"],
        state=ClusterState(cluster["state"] or ClusterState.STARTED),
        role=Role(cluster["role"]) if cluster["role"] else None,
        kubernetes_version=programs["kubernetes_version"],
        binaries=str(_absolute(programs["binaries"], "binaries")) if programs["binaries"] else None,
        audit_log=cluster["audit_log"],
        sealed=cluster["sealed"],
        nodes=cluster["nodes"],
        node_capacity=None if capacity is None else {name: str(amount) for name, amount in capacity.items()},
        save_snapshot=cluster["save_snapshot"],
        restore_snapshot=cluster["restore_snapshot"],
    )


def _absolute(path: str, option: str) -> Path:
    """A relative path would name another folder for each directory that the playbook is run from."""
    if not Path(path).is_absolute():
        raise InvalidInput(f"{option} must be an absolute path, and {path!r} is not. Begin it with playbook_dir or ~.")
    return Path(path)
