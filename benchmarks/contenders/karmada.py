"""Karmada's own programs, with their rate limits lifted.

It gets only the webhooks that these measurements reach, and our Cluster CRD in place of its aggregated API server.
Both spare it work.
"""

from __future__ import annotations

import base64
import contextlib
import shutil
import socket
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import yaml
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.crds import definitions
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import Object
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import (
    BINDING,
    CLUSTER,
    CRD,
    NAMESPACE,
    PROPAGATION_POLICY,
    SECRET,
    WORK,
    Resource,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Discovery
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.ports import free_ports

from ..shop import named
from ..stage import Failed, Server, Stage, until
from ..tunnel import tunnel
from .flotilla import members_ready

_PROGRAMS = ("controller-manager", "scheduler", "webhook")
_WORKERS = 30
_NO_LIMIT = 10_000
_API_LIMITS = ("kube-api-qps", "kube-api-burst")
_CONTROLLER_LIMITS = ("cluster-api-qps", "cluster-api-burst", "rate-limiter-qps", "rate-limiter-bucket-size")
_HOOKS = {
    "Mutating": {PROPAGATION_POLICY: ["CREATE", "UPDATE"], BINDING: ["CREATE"], WORK: ["CREATE", "UPDATE"]},
    "Validating": {PROPAGATION_POLICY: ["CREATE", "UPDATE"], BINDING: ["CREATE", "UPDATE"]},
}


class Karmada:
    def __init__(self, folder: Path) -> None:
        self._programs = {name: _program(folder, name) for name in _PROGRAMS}
        documents = (yaml.safe_load(path.read_text()) for path in sorted(folder.glob("crds/bases/**/*.yaml")))
        self._definitions = [document for document in documents if document.get("kind") == CRD.kind]
        if not self._definitions:
            raise Failed(f"{folder}/crds/bases holds no CRD. Unpack the release's crds.tar.gz in {folder}.")

    @contextlib.asynccontextmanager
    async def __call__(self, stage: Stage, flags: Sequence[str] = ()) -> AsyncIterator[list[int]]:
        """`flags` are for the controller manager."""
        hub, port = stage.hub, next(free_ports(taken=set()))
        await self._install(hub)
        for member in stage.members:
            await _join(hub, member)
        for source, target in (("server.crt", "tls.crt"), ("server.key", "tls.key")):
            shutil.copy(hub.folder / source, stage.folder / target)
        unlimited = [f"--{flag}={_NO_LIMIT}" for flag in _API_LIMITS]
        async with contextlib.AsyncExitStack() as programs:
            await programs.enter_async_context(tunnel(hub.folder, port))

            def start(name: str, *arguments: str) -> int:
                unserved = ("--metrics-bind-address=0", "--health-probe-bind-address=127.0.0.1:0")
                command = (self._programs[name], f"--kubeconfig={hub.kubeconfig}", *unserved, *arguments)
                return programs.enter_context(stage.running(name, *command))

            hook = start("webhook", "--bind-address=127.0.0.1", f"--secure-port={port}", f"--cert-dir={stage.folder}")
            await until(lambda: _is_listening(port), "Karmada's webhook listened", 60)
            await _register_hooks(hub, port)
            scheduler = start("scheduler", "--leader-elect=false", *unlimited)
            controllers = start(
                "controller-manager",
                "--leader-elect=false",
                *unlimited,
                *(f"--{flag}={_NO_LIMIT}" for flag in _CONTROLLER_LIMITS),
                *(f"--concurrent-{kind}-syncs={_WORKERS}" for kind in ("resource-template", "resourcebinding", "work")),
                *flags,
            )
            await members_ready(stage)
            yield [hook, scheduler, controllers]

    async def _install(self, hub: Server) -> None:
        for name in (names.SYSTEM_NAMESPACE, names.CREDENTIALS_NAMESPACE):
            await hub.client.create(NAMESPACE, named(NAMESPACE, name))
        for definition in (*self._definitions, *definitions([CLUSTER])):
            await hub.client.create(CRD, definition)

        async def is_served() -> object:
            return (await Discovery(hub.client).refresh()).find(CLUSTER.api_version, CLUSTER.kind)

        await until(is_served, "the hub served Karmada's API", 60)


def _program(folder: Path, name: str) -> Path:
    found = next((path for path in (folder / f"karmada-{name}", folder / name) if path.is_file()), None)
    if found is None:
        raise Failed(f"{folder} holds no karmada-{name}.")
    return found.resolve()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _authority(server: Server) -> str:
    return base64.b64encode((server.folder / "ca.crt").read_bytes()).decode()


async def _join(hub: Server, member: Server) -> None:
    login = {"data": {"caBundle": _authority(member)}, "stringData": {"token": member.token}}
    secret = named(SECRET, member.name, names.CREDENTIALS_NAMESPACE, **login)
    spec = {"id": member.name, "syncMode": "Push", "apiEndpoint": member.url, "secretRef": secret["metadata"]}
    await hub.client.create(SECRET, secret)
    await hub.client.create(CLUSTER, named(CLUSTER, member.name, spec=spec))


async def _register_hooks(hub: Server, port: int) -> None:
    def hook(verb: str, resource: Resource, operations: list[str]) -> Object:
        kind, groups = resource.kind.lower(), [resource.group_kind.group]
        return {
            "name": f"{kind}.karmada.io",
            "clientConfig": {"url": f"https://127.0.0.1:{port}/{verb}-{kind}", "caBundle": _authority(hub)},
            "rules": [
                {"apiGroups": groups, "apiVersions": ["*"], "resources": [resource.plural], "operations": operations}
            ],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 30,
        }

    for phase, verb in (("Mutating", "mutate"), ("Validating", "validate")):
        kind = f"{phase}WebhookConfiguration"
        configuration = Resource("admissionregistration.k8s.io/v1", kind, f"{kind.lower()}s", False)
        hooks = [hook(verb, *entry) for entry in _HOOKS[phase].items()]
        await hub.client.create(configuration, named(configuration, "karmada", webhooks=hooks))
