"""Finds a kind's interpreter. For each operation: the user's Lua, else the built-in rule, else the defaults."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from .._api.kinds.customizations import Customization, Operation
from .._api.objects import GroupKind, Object, group_of
from .builtin import builtin_interpreter
from .interpreter import Interpreter
from .lua import LuaPool
from .lua.script import Script
from .lua.scripted import ScriptedInterpreter


class Interpreters:
    """The interpreters of all kinds. Build another when a customization or a CRD changes. That runs no script."""

    def __init__(
        self,
        customizations: Iterable[Object],
        lua: LuaPool,
        scales: Mapping[GroupKind, tuple[str, str]] = MappingProxyType({}),
    ) -> None:
        """`scales` holds a CRD's `specReplicasPath` and `statusReplicasPath`, such as `.spec.replicas`."""
        self._customizations = sorted(map(Customization.parse, customizations), key=lambda found: found.name)
        self._lua = lua
        self._scales = dict(scales)
        self._found: dict[tuple[str, str], Interpreter] = {}

    def of(self, api_version: str, kind: str) -> Interpreter:
        if (api_version, kind) not in self._found:
            unscripted = self._unscripted(GroupKind(group_of(api_version), kind))
            scripts = self.scripts(api_version, kind)
            self._found[api_version, kind] = ScriptedInterpreter(scripts, unscripted) if scripts else unscripted
        return self._found[api_version, kind]

    def retains_by_script(self, api_version: str, kind: str) -> bool:
        return Operation.Retain in self.scripts(api_version, kind)

    def scripts(self, api_version: str, kind: str) -> dict[Operation, list[Script]]:
        """Those for exactly this version of the kind, in the order of their customizations' names."""
        scripts: dict[Operation, list[Script]] = {}
        for customization in self._customizations:
            if (customization.api_version, customization.kind) == (api_version, kind):
                for operation, source in customization.scripts.items():
                    scripts.setdefault(operation, []).append(Script(customization.name, operation, source, self._lua))
        return scripts

    def _unscripted(self, group_kind: GroupKind) -> Interpreter:
        paths = (
            tuple(path.removeprefix(".").split(".")) if path else None for path in self._scales.get(group_kind, ())
        )
        return builtin_interpreter(group_kind) or Interpreter(*paths)
