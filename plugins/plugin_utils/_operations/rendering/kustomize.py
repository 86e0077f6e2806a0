"""Builds a kustomization with `kustomize`, or with the copy of it in `kubectl`."""

import re
from collections.abc import Mapping
from pathlib import Path

from ..._api.errors import InvalidInput
from ..._api.manifests import Manifest, read_manifests
from ..._api.redaction import MASK
from .programs import Program, one_line

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

# From here on, a message of kustomize quotes a generator's literals, a patch or a whole object.
_QUOTED_INPUT = re.compile(
    r'(?<=literal source)s? .*|(map\[|\{"|\[patch: |apiVersion: |\bdata:|stringData).*', re.DOTALL
)


async def build(path: Path, environment: Mapping[str, str]) -> tuple[list[Manifest], list[str]]:
    """The objects, and what the program warned of. `path` is the folder, or the kustomization in it."""
    folder = _folder_of(path)
    about = f"kustomize {folder}"
    if program := Program.find("kustomize", environment):
        output = await program.run("build", str(folder), about=about)
    elif program := Program.find("kubectl", environment):
        output = await program.run("kustomize", str(folder), about=about)
    else:
        raise InvalidInput(
            f"{about}: neither kustomize nor kubectl is on the control node's PATH. "
            "Install one of them there, or set PATH in the task's environment."
        )
    said = one_line(_QUOTED_INPUT.sub(f" {MASK}", output.stderr))
    if output.failed and "--enable-helm" in output.stderr:
        raise InvalidInput(f"{about}: helmCharts is not supported. Give the chart as the option helm.")
    if output.failed:
        raise InvalidInput(f"{about}: cannot be built: {said or 'no reason was given'}.")
    return read_manifests(output.stdout, about), [f"{about}: {said.removeprefix('# Warning: ')}."] if said else []


def _folder_of(path: Path) -> Path:
    folder = (path.parent if path.name in KUSTOMIZATION_FILES and path.is_file() else path).absolute()
    if not any((folder / name).is_file() for name in KUSTOMIZATION_FILES):
        raise InvalidInput(f"kustomize {folder}: is no folder with a kustomization.yaml. Give plain manifests as src.")
    return folder
