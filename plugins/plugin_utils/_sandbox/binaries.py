"""Provides the Kubernetes binaries: the user's folder, or conda-forge by way of a cache that all sandboxes share."""

import asyncio
import os
from pathlib import Path

from .._kube.files import locked
from .errors import SandboxError
from .settings import ClusterSettings

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
_ADVICE = "set binaries to a folder that holds " + ", ".join(PROGRAMS)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flotilla-kube"


def folder_for(settings: ClusterSettings) -> Path:
    if settings.binaries:
        return Path(settings.binaries)
    return cache_folder() / f"kubernetes-{settings.kubernetes_version}" / "bin"


def check_own_folder(folder: Path) -> None:
    missing = [program for program in PROGRAMS if not os.access(folder / program, os.X_OK)]
    if missing:
        raise SandboxError(f"The folder {folder} has no executable {', '.join(missing)}; {_ADVICE}.")


def provide(settings: ClusterSettings) -> None:
    """Downloads the programs, unless they are the user's own or in the cache."""
    prefix = folder_for(settings).parent
    marker = prefix / ".complete"
    if settings.binaries or marker.exists():
        return
    prefix.mkdir(parents=True, exist_ok=True)
    with locked(prefix):
        if not marker.exists():
            asyncio.run(_install(settings.kubernetes_version, prefix))
            marker.touch()


async def _install(version: str, prefix: Path) -> None:
    try:
        import rattler  # Only now: it is Linux-only for us, and a sandbox with its own binaries does without.
    except ImportError as error:
        raise SandboxError(
            f"Downloading Kubernetes needs the Python library py-rattler. Install it, or {_ADVICE}."
        ) from error

    packages = [f"kubernetes-server {version}.*", f"kubernetes-client {version}.*", "etcd"]
    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors have no base class of their own.
        raise SandboxError(
            f"Kubernetes {version} could not be installed from conda-forge: {str(error).strip()}\n"
            f"Check the network and kubernetes_version, or {_ADVICE}."
        ) from error
