"""A quick form of the sanity test `import`, which takes minutes.

A plugin that cannot be imported breaks `ansible-doc`, and cannot tell the user which library to install.
"""

from __future__ import annotations

import importlib.metadata
import subprocess
import sys

from support.checkout import CHECKOUT

COME_WITH_ANSIBLE = {
    "ansible-core",
    "cffi",
    "cryptography",
    "jinja2",
    "markupsafe",
    "packaging",
    "pycparser",
    "pyyaml",
    "resolvelib",
}

IMPORT_WITHOUT = """
import importlib, sys

hidden, modules = (argument.split() for argument in sys.argv[1:])
sys.modules.update(dict.fromkeys(hidden))
for module in modules:
    importlib.import_module(module)
"""


def other_libraries():
    return [
        name
        for name, distributions in importlib.metadata.packages_distributions().items()
        if COME_WITH_ANSIBLE.isdisjoint(map(str.lower, distributions)) and name not in sys.stdlib_module_names
    ]


def plugin_modules():
    paths = (path.relative_to(CHECKOUT).with_suffix("") for path in CHECKOUT.glob("plugins/**/*.py"))
    return sorted(
        ".".join(("ansible_collections.flotilla.kube", *path.parts)).removesuffix(".__init__") for path in paths
    )


def test_every_plugin_file_imports_with_only_ansible_installed():
    hidden, modules = other_libraries(), plugin_modules()
    assert "aiohttp" in hidden
    assert "ansible_collections.flotilla.kube.plugins.action.hub" in modules

    command = [sys.executable, "-c", IMPORT_WITHOUT, " ".join(hidden), " ".join(modules)]
    run = subprocess.run(command, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
