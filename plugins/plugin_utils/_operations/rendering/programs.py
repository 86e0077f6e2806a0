"""Runs helm, kustomize and kubectl, with limits on their time and output, and with no way to a cluster."""

import asyncio
import contextlib
import os
import shutil
import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE
from typing import Self

from ..._api.errors import InvalidInput
from ..._api.reading.limits import MAX_BYTES
from ..requests.batch import gather_or_cancel

TIMEOUT_SECONDS = 300

_MAX_MESSAGE_CHARACTERS = 1500
# What leads to a cluster, opens a vault, or makes helm print what it has rendered.
_WITHHELD = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DEBUG", "K8S_AUTH_", "KUBERNETES_", "ANSIBLE_VAULT")


@dataclass(frozen=True, slots=True)
class ProgramOutput:
    """What a program that has ended wrote. Either stream may hold secrets."""

    failed: bool
    stdout: bytes = field(repr=False)
    stderr: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Program:
    path: Path
    environment: Mapping[str, str] = field(repr=False)

    @classmethod
    def find(cls, name: str, environment: Mapping[str, str]) -> Self | None:
        """On the PATH of `environment`, which is the task's."""
        found = shutil.which(name, path=environment.get("PATH", os.defpath))
        passed = {variable: value for variable, value in environment.items() if not variable.startswith(_WITHHELD)}
        return cls(Path(found), passed | {"KUBECONFIG": os.devnull}) if found else None

    async def run(self, *arguments: str, about: str, stdin: bytes = b"") -> ProgramOutput:
        """`about` names the input, for messages."""
        subject = f"{about}: {self.path.name}"
        try:
            process = await asyncio.create_subprocess_exec(
                self.path, *arguments, env=self.environment, stdin=PIPE, stdout=PIPE, stderr=PIPE, process_group=0
            )
        except OSError as error:
            raise InvalidInput(f"{subject} cannot be started: {error.strerror}. Check {self.path}.") from None
        except ValueError:
            raise InvalidInput(f"{subject} cannot be given a null character. Check the task's options.") from None
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await _exchange(process, stdin, subject)
        except TimeoutError:
            raise InvalidInput(
                f"{subject} did not end within {TIMEOUT_SECONDS} s. Check that what it downloads can be reached."
            ) from None
        finally:
            if process.returncode is None:
                # The whole group: kustomize starts git, and helm its credential helpers.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.communicate()


async def _exchange(process: asyncio.subprocess.Process, stdin: bytes, subject: str) -> ProgramOutput:
    async def read(stream: asyncio.StreamReader | None) -> bytes:
        data = bytearray()
        while stream and (chunk := await stream.read(2**20)):
            data += chunk
            if len(data) > MAX_BYTES:
                raise InvalidInput(f"{subject} wrote more than {MAX_BYTES // 2**20} MiB. Split it into several tasks.")
        return bytes(data)

    if process.stdin:
        process.stdin.write(stdin)
        process.stdin.close()
    stdout, stderr = await gather_or_cancel(read, (process.stdout, process.stderr))
    return ProgramOutput(await process.wait() != 0, stdout, stderr.decode(errors="replace"))


def one_line(message: str) -> str:
    """A program's message, fit to be part of ours. Take secrets out first, since this may cut one in half."""
    line = " ".join(message.split()).removeprefix("Error: ").removeprefix("error: ").rstrip(".")
    return f"{line[:_MAX_MESSAGE_CHARACTERS]}..." if len(line) > _MAX_MESSAGE_CHARACTERS else line
