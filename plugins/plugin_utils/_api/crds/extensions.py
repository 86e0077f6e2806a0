"""The schemas of a propagation policy's `spec.flotilla`, and of the revisions that a rollout keeps."""

from ..kinds.policy_spec import DeschedulingPolicy, FailbackPolicy, UnclaimedPolicy
from ..kinds.rollouts import RolloutStrategy
from .fragments import SUBDOMAIN, cluster_affinity, name, reference
from .schema import Form, Rule, boolean, choice, free_form, int32, int64, list_of, record, required, string, unique_by

_STAGE = record(
    name=required(string(pattern=SUBDOMAIN, maxLength=63)),
    clusters=required(cluster_affinity("A cluster is in the first stage that matches it.")),
    soakSeconds=int32("How long every member must have been healthy before the stage passes.", minimum=0),
    maxConcurrent=int32("How many members may be changing at once; all of them when unset.", minimum=1),
    approval=choice(["Automatic", "Manual"], "Manual waits for a person before the stage starts."),
)

ROLLOUT = record(
    "Takes a change of a template, or of its overrides, through the clusters stage by stage.",
    stages=required(
        list_of(_STAGE, "Clusters in no stage form a last one.", minItems=1, maxItems=32, rules=[unique_by("name")])
    ),
    progressDeadlineSeconds=int32(
        "How long a member may take to become healthy.", minimum=1, default=RolloutStrategy.deadline
    ),
    onFailure=choice(["Halt", "Rollback"], "What happens when the deadline passes.", default="Halt"),
    revisionHistoryLimit=int32(
        "How many earlier revisions are kept.", minimum=0, maximum=100, default=RolloutStrategy.history_limit
    ),
)

_FAILBACK = record(
    "Brings a workload back to the clusters that its placement prefers.",
    afterSeconds=int32(
        "How long those must have been fit to take it.", minimum=0, default=FailbackPolicy.after_seconds
    ),
)

_DESCHEDULING = record(
    "Moves replicas that a member cannot schedule, under dynamic weights and Aggregated.",
    afterSeconds=int32(
        "How long they must have been unschedulable.", minimum=0, default=DeschedulingPolicy.after_seconds
    ),
    disabled=boolean("Whether they stay where they are."),
)

_BOUNDS = record(
    clusters=cluster_affinity("Every cluster when unset."),
    min=int32("The least replicas for each of them.", minimum=0),
    max=int32("The most replicas for each of them.", minimum=0),
    must=[
        Rule(
            "cannot be less than min",
            "!has(self.min) || !has(self.max) || self.min <= self.max",
            lambda bounds: "max" not in bounds or bounds.get("min", 0) <= bounds["max"],
            field="max",
        )
    ],
)

_FIELD_PATH = Form(r"(/[^/]+)+", "a JSON pointer, such as /spec/replicas")

_DRIFT = record(
    "What is done about edits on a member.",
    policy=choice(["Repair", "Report"], "Report leaves an edit until the manifest next changes.", default="Repair"),
    ignorePaths=list_of(
        string(pattern=_FIELD_PATH, maxLength=512),
        "Fields that are set when a copy is made, and are the member's from then on. * is any key or index.",
        maxItems=64,
    ),
)

POLICY_EXTENSIONS = record(
    "What flotilla.kube adds to Karmada's API.",
    rollout=ROLLOUT,
    failback=_FAILBACK,
    descheduling=_DESCHEDULING,
    replicaBounds=list_of(_BOUNDS, "Limits on divided replicas. A cluster takes its first match.", maxItems=500),
    drift=_DRIFT,
    unclaimed=choice(["Keep", "Remove"], "What becomes of copies that no policy selects any more; Keep when unset."),
    unclaimedGraceSeconds=int32(
        f"How long Remove waits for another policy; {UnclaimedPolicy.grace_seconds} when unset.", minimum=30
    ),
)

REVISION = record(
    "A template and its overrides as they once were. Kept by the engine for rollouts; do not edit.",
    spec=required(
        record(
            digest=required(name()),
            template=required(reference()),
            manifest=required(free_form()),
            templateDigest=required(name()),
            templateGeneration=int64(),
            overrides=list_of(free_form()),
            dependencies=list_of(free_form()),
        )
    ),
)
