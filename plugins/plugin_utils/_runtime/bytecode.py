"""Has Python load our private modules, and so keep their bytecode. Ansible would compile them for each playbook."""

import gc
import sys
from collections.abc import Sequence
from functools import cache
from importlib.abc import MetaPathFinder
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader
from types import ModuleType

_PRIVATE = __name__.removesuffix("runtime.bytecode")


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        """What a module defines lasts, so to search it for garbage, now or as the playbook exits, is in vain."""
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            super().exec_module(module)
        finally:
            if was_enabled:
                gc.freeze()
                gc.enable()


class _Finder(MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return _finder_in(path[0]).find_spec(fullname) if path and fullname.startswith(_PRIVATE) else None


@cache
def _finder_in(folder: str) -> FileFinder:
    return FileFinder(folder, (_Loader, SOURCE_SUFFIXES))


def keep_bytecode() -> None:
    """Under plain Python, as in the service, there is nothing to do."""
    if not isinstance(__spec__.loader, SourceFileLoader):
        sys.meta_path.insert(0, _Finder())
