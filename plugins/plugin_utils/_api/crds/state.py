"""The schemas of the engine's own state: `spec.flotilla` of bindings and Works, and `flotilla` in a Work's reports.

Each part stays open to unknown fields, so that a hub keeps what a later release stores.
"""

from ..kinds.rollouts import Phase
from .fragments import HEALTH, engine_state, reference
from .schema import (
    FREE_FORM,
    Schema,
    boolean,
    choice,
    free_form,
    int64,
    list_of,
    map_of,
    record,
    required,
    string,
    strings,
    timestamp,
)


def _open(**fields: Schema) -> Schema:
    return record(must=(), **fields) | {FREE_FORM: True}


_PHASE = choice(phase.value for phase in Phase)

_SELECTOR = _open(
    matchLabels=map_of(string()),
    matchExpressions=list_of(_open(key=required(string()), operator=required(string()), values=strings())),
)

DEPENDENCY = _open(
    apiVersion=required(string()), kind=required(string()), namespace=string(), name=string(), labelSelector=_SELECTOR
)

PROGRESS = _open(
    target=required(string()),
    stable=string(),
    phase=required(_PHASE),
    running=map_of(string()),
    passed=strings(),
    started=string(),
    progressedAt=timestamp(),
    soaking=boolean(),
    failure=string(),
    history=list_of(
        _open(
            number=required(int64()), revision=required(string()), began=required(timestamp()), outcome=required(_PHASE)
        )
    ),
    handled=string(),
)

CONTROLS = _open(
    paused=boolean(),
    approvedRevision=string(),
    approvedStages=strings(),
    request=string(),
    requestTarget=string(),
    backTo=string(),
    rejects=boolean(),
)

BINDING_STATE = engine_state(
    policy=free_form(),
    placedFor=string(),
    affinityName=string(),
    rebalancedAt=string(),
    reserved=map_of(int64()),
    reservedAt=timestamp(),
    dependencies=list_of(DEPENDENCY),
    knownAs=string(),
    scales=_open(apiVersion=required(string()), kind=required(string()), namespace=string(), name=required(string())),
    activatedFor=string(),
    failedOn=map_of(string()),
    preservedLabels=map_of(map_of(string())),
    displacedFrom=strings(),
    failbackSince=timestamp(),
    ceilings=map_of(int64()),
    descheduledAt=timestamp(),
    surplus=map_of(int64()),
    movedAt=timestamp(),
    incarnation=string(),
    firstRun=string(),
    seenReplicas=int64(),
    finished=map_of(_open(health=required(HEALTH), status=free_form())),
    rollout=PROGRESS,
    rolloutControls=CONTROLS,
    omitted=strings(),
    unclaimedSince=timestamp(),
    templateDeleted=boolean(),
)

WORK_STATE = engine_state(
    template=reference(),
    templateDigest=string(),
    revision=string(),
    bindingUID=string(),
    replicas=int64(),
    retainReplicas=boolean(),
    drift=record(policy=string(), ignorePaths=strings()),
    dependency=boolean(),
    withdrawal=string(),
    successors=strings(),
    evicted=boolean(),
)

REPORT_STATE = engine_state(
    message=string(),
    failed=boolean(),
    reason=string(),
    inheritedStatus=string(),
    templateGeneration=int64(),
    replicas=int64(),
    receipt=string(),
    digest=string(),
    healthSince=timestamp(),
    finished=boolean(),
    refusedForGood=boolean(),
    incarnation=string(),
    pause=record(until=timestamp(), invalid=boolean()),
    causes=list_of(
        _open(
            reason=string(),
            message=string(),
            detail=string(),
            outdated=boolean(),
            pods=int64(),
            pod=string(),
            since=timestamp(),
        )
    ),
)
