"""Stores what a named `workload` task does, by the task's own code, but without Ansible's start and without a wait."""

from __future__ import annotations

from collections.abc import Iterable

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.applications import ApplicationName
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.manifests import Manifest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.application import release, removal
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.generated_policy import InlinePlacement

from .stage import Server


async def store(hub: Server, name: ApplicationName, objects: Iterable[Object]) -> None:
    """Places the objects on every member."""
    stored = await release.open_application(hub.client, name)
    manifests = [Manifest(source="the benchmark", body=obj) for obj in objects]
    plan = await release.prepare_release(
        hub.client, stored, manifests, InlinePlacement(), MemberCredentials(), release.ReleaseOptions()
    )
    await plan.store(ChangeRecorder())


async def retire(hub: Server, name: ApplicationName) -> None:
    """Orders the copies away. The objects on the hub are left to the caller."""
    stored = await release.open_application(hub.client, name)
    plan = await removal.RemovalPlan.of(hub.client, stored, prune=True, preserving=False)
    await plan.store(ChangeRecorder())
