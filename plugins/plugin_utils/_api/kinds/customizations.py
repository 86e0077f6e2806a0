"""A typed view of a ResourceInterpreterCustomization."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from typing import Self

from ..objects import GroupKind, Object, dig, group_of


class Operation(Enum):
    """An interpreter operation, named as in `karmadactl interpret`, with its script's field and Lua function."""

    Retain = "retention", "Retain"
    InterpretReplica = "replicaResource", "GetReplicas"
    InterpretComponent = "componentResource", "GetComponents"
    ReviseReplica = "replicaRevision", "ReviseReplica"
    InterpretStatus = "statusReflection", "ReflectStatus"
    AggregateStatus = "statusAggregation", "AggregateStatus"
    InterpretHealth = "healthInterpretation", "InterpretHealth"
    InterpretDependency = "dependencyInterpretation", "GetDependencies"

    def __init__(self, field: str, function: str) -> None:
        self.field = field
        self.function = function


@dataclass(frozen=True, slots=True)
class Customization:
    """The Lua scripts that interpret one kind."""

    name: str
    api_version: str
    kind: str
    scripts: Mapping[Operation, str]
    argo_cd_health: str = ""
    """One of Argo CD's `health.lua`. For it alone, `*` in the target stands for any text."""

    @classmethod
    def parse(cls, obj: Object) -> Self:
        rules = dig(obj, "spec", "customizations")
        sources = {operation: dig(rules, operation.field, "luaScript") for operation in Operation}
        return cls(
            name=dig(obj, "metadata", "name", default=""),
            api_version=dig(obj, "spec", "target", "apiVersion", default=""),
            kind=dig(obj, "spec", "target", "kind", default=""),
            scripts={operation: source for operation, source in sources.items() if source and isinstance(source, str)},
            argo_cd_health=str(dig(obj, "spec", "flotilla", "argoCDHealth", "luaScript", default="")),
        )

    @staticmethod
    def argo_cd_spec(api_version: str, kind: str, source: str) -> Object:
        target = {"apiVersion": api_version, "kind": kind}
        return {"target": target, "customizations": {}, "flotilla": {"argoCDHealth": {"luaScript": source}}}

    @property
    def group_kind(self) -> GroupKind:
        return GroupKind(group_of(self.api_version), self.kind)

    def has_argo_cd_health_for(self, api_version: str, kind: str) -> bool:
        return bool(self.argo_cd_health) and fnmatchcase(kind, self.kind) and fnmatchcase(api_version, self.api_version)


def customized_kinds(customizations: Iterable[Object | None], kinds: Iterable[GroupKind]) -> set[GroupKind]:
    """Those of `kinds` that one of the customizations may have a script for, in some version."""
    targets = {Customization.parse(obj).group_kind for obj in customizations if obj}
    return {kind for kind in set(kinds) if any(all(map(fnmatchcase, kind, target)) for target in targets)}
