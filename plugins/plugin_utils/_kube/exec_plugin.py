"""Runs a kubeconfig's credential plugin (`client.authentication.k8s.io`)."""

import asyncio
import contextlib
import json
import os
import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from subprocess import DEVNULL, PIPE

from .._api.objects import Object
from .._api.times import parse_time
from .credentials import Endpoint
from .errors import CredentialsError
from .kubeconfig import Profile

_TIMEOUT_SECONDS = 60
_MAX_STDERR_CHARACTERS = 500


@dataclass(frozen=True, slots=True)
class Identity:
    """The token or client certificate that a request authenticates with, and when it expires."""

    token: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    expires: float | None = None


async def run_plugin(profile: Profile, environment: Mapping[str, str]) -> Identity:
    plugin = profile.user["exec"]
    try:
        command = [str(plugin["command"]), *map(str, plugin.get("args") or [])]
        variables = {str(entry["name"]): str(entry["value"]) for entry in plugin.get("env") or []}
        variables["KUBERNETES_EXEC_INFO"] = json.dumps(_exec_info(plugin, profile))
    except (AttributeError, KeyError, TypeError):
        raise CredentialsError(
            "the kubeconfig's exec needs command and apiVersion, and a name and a value in each entry of env."
        ) from None

    label = f"the credential plugin {command[0]}"
    if plugin.get("interactiveMode") == "Always":
        raise CredentialsError(f"{label} needs a terminal, and there is none. Set interactiveMode: IfAvailable.")
    try:
        code, stdout, stderr = await run_program(command, {**environment, **variables})
    except TimeoutError:
        raise CredentialsError(f"{label} did not end within {_TIMEOUT_SECONDS} s. Does it wait for a login?") from None
    except OSError as error:
        hint = plugin.get("installHint") or "Install it, or correct the kubeconfig."
        raise CredentialsError(f"{label} cannot be started: {error.strerror}. {hint}") from None
    if code:
        said = stderr.decode(errors="replace").strip()[-_MAX_STDERR_CHARACTERS:]
        raise CredentialsError(f"{label} failed with exit code {code}: {said or 'it gave no reason'}")
    return _parse(stdout, label)


async def run_program(
    command: list[str], environment: Mapping[str, str], stdin: bytes | None = None
) -> tuple[int | None, bytes, bytes]:
    """The exit code, output and error output. Raises TimeoutError, or OSError if it cannot be started."""
    source = DEVNULL if stdin is None else PIPE
    starting = asyncio.create_task(
        asyncio.create_subprocess_exec(
            *command, env=environment, stdin=source, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
    )
    try:
        # Cancelled while it starts, asyncio would kill only the first process, and then wait for the others.
        process = await asyncio.shield(starting)
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            stdout, stderr = await process.communicate(stdin)
    except BaseException:
        process = await starting
        # The whole group, since a plugin is often a script around the program that hangs.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    return process.returncode, stdout, stderr


def _exec_info(plugin: Object, profile: Profile) -> Object:
    spec: Object = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        extensions = {entry.get("name"): entry.get("extension") for entry in profile.cluster.get("extensions", [])}
        spec["cluster"] = Endpoint.of(profile).to_json()
        if config := extensions.get("client.authentication.k8s.io/exec"):
            spec["cluster"]["config"] = config
    return {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}


def _parse(output: bytes, label: str) -> Identity:
    try:
        status = json.loads(output)["status"]
        identity = Identity(
            token=(status.get("token") or "").strip(),
            certificate=(status.get("clientCertificateData") or "").encode(),
            key=(status.get("clientKeyData") or "").encode(),
            expires=parse_time(status.get("expirationTimestamp")),
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        raise CredentialsError(f"{label} printed something other than an ExecCredential.") from None
    if not (identity.token or identity.certificate):
        raise CredentialsError(f"{label} gave neither a token nor a client certificate.")
    return identity
