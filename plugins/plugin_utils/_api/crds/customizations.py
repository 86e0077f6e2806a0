"""The CRD schema of ResourceInterpreterCustomization."""

from .fragments import name
from .schema import Schema, record, required, string


def _script(about: str) -> Schema:
    return record(about, luaScript=required(string()))


_SCRIPTS = record(
    retention=_script("Retain: keeps the fields that belong to the member."),
    replicaResource=_script("GetReplicas: reads the replicas, and what each needs."),
    componentResource=_script("GetComponents: reads the parts of a workload with several pod templates."),
    replicaRevision=_script("ReviseReplica: sets a member's share of the replicas."),
    statusReflection=_script("ReflectStatus: picks the status that a member reports."),
    statusAggregation=_script("AggregateStatus: merges the members' statuses."),
    healthInterpretation=_script("InterpretHealth: says whether a copy is healthy."),
    dependencyInterpretation=_script("GetDependencies: names the objects that a workload needs."),
)

CUSTOMIZATION = record(
    "Lua scripts that say how a kind is read.",
    spec=required(
        record(
            target=required(record("The kind.", apiVersion=required(name()), kind=required(name()))),
            customizations=required(_SCRIPTS),
            flotilla=record(
                "What flotilla.kube adds.",
                argoCDHealth=_script("A health.lua of Argo CD's. For it, * in the target stands for any text."),
            ),
        )
    ),
)
