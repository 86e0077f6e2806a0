"""The schema of an Application."""

from .extensions import ROLLOUT
from .fragments import CONDITIONS, engine_state, name
from .schema import boolean, free_form, int64, list_of, map_of, record, required, string, strings
from .state import CONTROLS, PROGRESS

_ENTRY = record(
    apiVersion=required(name()),
    kind=required(name()),
    namespace=string(),
    name=required(name()),
    digest=string(),
    generation=int64(),
    shared=boolean("Another application holds it."),
    retired=boolean("It has left the source, and is pruned."),
)

_STATE = engine_state(
    rollout=required(PROGRESS),
    sequence=int64(),
    staged=boolean(),
    releases=map_of(map_of(string())),
    steps=map_of(record(release=string(), wave=int64(), pruning=int64())),
    location=record(leader=string(), clusters=strings(), occupied=strings(), failed=strings()),
)

APPLICATION = record(
    "The objects of a named workload task, which are released, pruned and moved as one. Change it with that task.",
    spec=required(
        record(
            resources=list_of(_ENTRY, "Only these are ever pruned, and only if their templates name this application."),
            sequence=int64(),
            storing=boolean("A task is storing the objects. No release is made meanwhile."),
            removing=boolean(),
            together=boolean("One placement governs all the objects."),
            dependsOn=strings(),
            rollout=ROLLOUT,
            rendering=free_form(),
            controls=CONTROLS,
            state=_STATE,
        )
    ),
    status=record(
        revision=int64(),
        health=string(),
        clusters=map_of(record(revision=int64(), health=string())),
        conditions=CONDITIONS,
    ),
)
