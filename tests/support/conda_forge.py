"""`conda_forge.py PREFIX PACKAGE...` installs programs for the tests, from where the sandbox gets Kubernetes."""

from __future__ import annotations

import asyncio
import os
import sys

import rattler


async def install(prefix, *packages):
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    os._exit(0)  # A thread of rattler's may still be in Python, and would crash an orderly shutdown.
