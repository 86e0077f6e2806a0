"""`python -m support.ansible_test sanity ...` is `ansible-test`, but needs nothing beyond a Python package index.

ansible-test gives each sanity test a virtual environment without pip, and downloads an installer for pip from a server
of its own. Here the environments get the pip that comes with Python. The tests and their pinned tools are unchanged.
"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from unittest import mock

from ansible_test._internal import main, python_requirements
from ansible_test._internal.commands import sanity

if __name__ == "__main__":
    sys.argv[0] = str(Path(sys.executable).with_name("ansible-test"))
    with_pip = partial(sanity.create_virtual_environment, pip=True)
    # If a release renames either function, patching fails before anything is downloaded.
    with (
        mock.patch.object(python_requirements, "collect_bootstrap", return_value=[]),
        mock.patch.object(sanity, "create_virtual_environment", with_pip),
    ):
        main()
