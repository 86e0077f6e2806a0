"""Rules for the source tree that no linter checks."""

from __future__ import annotations

import ast
import importlib.metadata
import sys
from collections import Counter, defaultdict

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.checkout import CHECKOUT
from support.crd_files import FOLDER, crd_files

MAX_FILES_IN_A_FOLDER = 22
PLUGIN_UTILS = CHECKOUT / "plugins" / "plugin_utils"
# Imported, but installed by a requirement or with Ansible.
INDIRECT = {"ansible", "certifi", "yarl"}
# Required, but loaded by the standard library, on a machine that has no time zones of its own.
IMPLICIT = {"tzdata"}


def nodes_in(path):
    return ast.walk(ast.parse(path.read_text()))


def imported_libraries():
    modules = set()
    for path in CHECKOUT.glob("plugins/**/*.py"):
        for node in nodes_in(path):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - INDIRECT


def test_requirements_txt_lists_exactly_what_the_plugins_import():
    requirements = [Requirement(line) for line in (CHECKOUT / "requirements.txt").read_text().splitlines()]
    required = {canonicalize_name(requirement.name) for requirement in requirements} - IMPLICIT
    providers = importlib.metadata.packages_distributions()
    providers.setdefault("rattler", ["py-rattler"])  # Installed on Linux only.

    assert {canonicalize_name(providers.get(name, [name])[0]) for name in imported_libraries()} == required


def test_no_two_public_classes_share_a_name():
    files = defaultdict(list)
    for path in PLUGIN_UTILS.rglob("*.py"):
        for node in nodes_in(path):
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                files[node.name].append(str(path.relative_to(PLUGIN_UTILS)))

    assert "Client" in files
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}


def test_no_folder_holds_more_than_about_twenty_source_files():
    sizes = Counter(path.parent for path in CHECKOUT.glob("plugins/**/*.py") if path.name != "__init__.py")

    assert PLUGIN_UTILS / "_kube" in sizes
    assert {folder: size for folder, size in sizes.items() if size > MAX_FILES_IN_A_FOLDER} == {}


def test_the_crds_in_docs_are_current():
    committed = {path.name: path.read_text() for path in FOLDER.glob("*.yaml")}
    stale = {name for name, _text in committed.items() ^ crd_files().items()}

    assert stale == set(), "Run `make crds`, and commit the result."
