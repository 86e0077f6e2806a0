"""A typed view of a ResourceInterpreterCustomization."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Self

from ..objects import Object, dig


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

    @classmethod
    def parse(cls, obj: Object) -> Self:
        rules = dig(obj, "spec", "customizations")
        sources = {operation: dig(rules, operation.field, "luaScript") for operation in Operation}
        return cls(
            name=dig(obj, "metadata", "name", default=""),
            api_version=dig(obj, "spec", "target", "apiVersion", default=""),
            kind=dig(obj, "spec", "target", "kind", default=""),
            scripts={operation: source for operation, source in sources.items() if source and isinstance(source, str)},
        )
