"""Finds a kind's interpreter. For each operation: the user's Lua, a well-known or built-in rule, or the defaults."""

import copy
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Self

from .._api.kinds.customizations import Customization, Operation
from .._api.objects import GroupKind, Object, group_of
from .builtin import builtin_interpreter
from .interpreter import Interpreter
from .lua import LuaPool
from .lua.argo_cd import ArgoScript
from .lua.script import Script
from .lua.scripted import ScriptedInterpreter
from .well_known import well_known_interpreter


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

    def using(self, lua: LuaPool) -> Self:
        """The same, for after their own pool has been closed."""
        other = copy.copy(self)
        other._lua, other._found = lua, {}  # noqa: SLF001
        return other

    def of(self, api_version: str, kind: str) -> Interpreter:
        if (api_version, kind) not in self._found:
            unscripted = self._unscripted(GroupKind(group_of(api_version), kind))
            scripts, argo_health = self.scripts(api_version, kind), self.argo_health(api_version, kind)
            self._found[api_version, kind] = (
                ScriptedInterpreter(scripts, unscripted, argo_health) if scripts or argo_health else unscripted
            )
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

    def argo_health(self, api_version: str, kind: str) -> ArgoScript | None:
        """An exact target comes first, then the wildcard with the most text, then the first by name."""
        matching = [each for each in self._customizations if each.has_argo_cd_health_for(api_version, kind)]
        best = max(matching, key=_specificity, default=None)
        return ArgoScript.of(best, self._lua) if best else None

    def _unscripted(self, group_kind: GroupKind) -> Interpreter:
        paths = (
            tuple(path.removeprefix(".").split(".")) if path else None for path in self._scales.get(group_kind, ())
        )
        default = Interpreter(*paths)
        return well_known_interpreter(group_kind, default) or builtin_interpreter(group_kind) or default


def _specificity(customization: Customization) -> tuple[bool, int]:
    target = "".join(customization.group_kind)
    return "*" not in target, len(target.replace("*", ""))
