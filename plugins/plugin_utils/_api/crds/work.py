"""The CRD schemas of ResourceBinding, ClusterResourceBinding and Work.

The engine writes these thousands of times, and compares what it reads with what it wants. So they have no defaults,
which would make a stored object differ from the one that was sent, and one CEL rule, which its first term settles.
What has only one writer is atomic, since `managedFields` would otherwise be much of what the server has to handle.
"""

from .fragments import CONDITIONS, ENGINE_STATE, HEALTH, QUANTITY, reference
from .schema import (
    atomic,
    boolean,
    choice,
    filled,
    free_form,
    has_any,
    int32,
    int64,
    keeps_extension,
    list_of,
    map_of,
    record,
    required,
    string,
    strings,
    timestamp,
)
from .state import BINDING_STATE, REPORT_STATE, WORK_STATE

_FROM_POLICY = "Copied from the policy."

_TARGETS = list_of(
    record(
        name=required(string()),
        replicas=int32(),
        components=list_of(record(name=required(string()), replicas=required(int32()))),
    ),
    "The chosen clusters.",
)

_REQUIREMENTS = record(
    "What one replica needs.",
    resourceRequest=map_of(QUANTITY),
    nodeClaim=free_form("The nodes that it can run on."),
    namespace=string(),
    priorityClassName=string(),
)

_EVICTION = record(
    fromCluster=required(string()),
    replicas=int32(),
    reason=string(),
    message=string(),
    producer=string(),
    purgeMode=string(),
    gracePeriodSeconds=int32(),
    suppressDeletion=boolean(),
    preservedLabelState=map_of(string()),
    clustersBeforeFailover=strings(),
    creationTimestamp=timestamp(),
)

# What the engine works out again, or can do without. Any other state is guarded, also one that is added later.
_RECOVERABLE = (
    "placedFor",
    "affinityName",
    "reserved",
    "reservedAt",
    "movedAt",
    "scales",
    "firstRun",
    "seenReplicas",
    "ceilings",
    "descheduledAt",
)
# A binding that was never placed has nothing to lose, and release 0.1.0 removes its `flotilla` when that is empty.
_KEEPS_STATE = keeps_extension(
    has_any("oldSelf.flotilla", (name for name in BINDING_STATE["properties"] if name not in _RECOVERABLE))
    + f" && ({filled('oldSelf.clusters')} || {has_any('oldSelf.flotilla', ('placedFor', 'finished', 'incarnation'))})"
)

_BINDING_SPEC = record(
    resource=required(atomic(reference("The template.", uid=string(), resourceVersion=string()))),
    replicas=int32("The template's replicas."),
    replicaRequirements=atomic(_REQUIREMENTS),
    components=list_of(
        record(name=required(string()), replicas=required(int32()), replicaRequirements=_REQUIREMENTS),
        "The parts of a workload that has several pod templates.",
    ),
    clusters=_TARGETS,
    gracefulEvictionTasks=list_of(_EVICTION, "The clusters that the workload is leaving."),
    requiredBy=list_of(
        record(namespace=string(), name=required(string()), clusters=_TARGETS),
        "The bindings of the workloads that depend on this template.",
    ),
    rescheduleTriggeredAt=timestamp("When a fresh placement was last asked for."),
    workloadAffinityGroups=record(affinityGroup=string(), antiAffinityGroup=string()),
    placement=atomic(free_form(_FROM_POLICY)),
    failover=atomic(free_form(_FROM_POLICY)),
    suspension=free_form(_FROM_POLICY),
    schedulePriority=free_form(_FROM_POLICY),
    schedulerName=string(_FROM_POLICY),
    propagateDeps=boolean(_FROM_POLICY),
    conflictResolution=choice(["Abort", "Overwrite"], _FROM_POLICY),
    preserveResourcesOnDeletion=boolean(_FROM_POLICY),
    flotilla=atomic(BINDING_STATE),
    must=[_KEEPS_STATE],
)

_BINDING_STATUS = record(
    conditions=CONDITIONS,
    aggregatedStatus=list_of(
        record(
            clusterName=required(string()),
            applied=boolean(),
            appliedMessage=string(),
            health=HEALTH,
            status=free_form(),
            flotilla=ENGINE_STATE,
        ),
        "The state of each member's copy.",
    ),
    lastScheduledTime=timestamp(),
    schedulerObservedGeneration=int64(),
    schedulerObservingAffinityName=string("The group of clusterAffinities that is in use."),
    flotilla=ENGINE_STATE,
)

BINDING = record(
    "Where one template is placed, and how it fares.", spec=required(_BINDING_SPEC), status=atomic(_BINDING_STATUS)
)

_IDENTIFIER = record(
    ordinal=required(int64("The manifest's place in the list, from 0.")),
    group=string(),
    version=required(string()),
    kind=required(string()),
    resource=string(),
    namespace=string(),
    name=required(string()),
)

_WORK_STATUS = record(
    conditions=CONDITIONS,
    manifestStatuses=list_of(
        record(identifier=required(_IDENTIFIER), health=HEALTH, status=free_form(), flotilla=REPORT_STATE),
        "The state of each object on the member.",
    ),
    flotilla=ENGINE_STATE,
)

WORK = record(
    "Objects that one member should hold.",
    spec=required(
        record(
            workload=atomic(record(manifests=list_of(free_form(), "The objects, exactly as they are applied."))),
            suspendDispatching=boolean("Whether changes are held back from the member."),
            preserveResourcesOnDeletion=boolean("Whether the member keeps the objects when the Work is deleted."),
            flotilla=atomic(WORK_STATE),
            must=[keeps_extension("has(oldSelf.flotilla.template)")],
        )
    ),
    status=atomic(_WORK_STATUS),
)
