"""The CRD schemas of PropagationPolicy and ClusterPropagationPolicy."""

from ..kinds.policy_spec import DEFAULT_SCHEDULER, FailoverRule
from ..objects import dig
from .extensions import POLICY_EXTENSIONS
from .fragments import RESOURCE_SELECTOR, label_key
from .placement import PLACEMENT
from .schema import RULES, Rule, boolean, choice, filled, int32, list_of, record, required, string, strings

_GRACEFUL = ["Gracefully", "Graciously"]
_DIRECT = ["Directly", "Immediately"]
_PURGE = "When the old copy goes. Graciously and Immediately are older spellings of Gracefully and Directly."

_STATE_PRESERVATION = record(
    "Status fields that are handed to the new copy as labels.",
    rules=required(list_of(record(aliasLabelName=required(label_key()), jsonPath=required(string())))),
)

_FAILOVER = record(
    "When a workload is moved. Without this, it never is.",
    application=record(
        "Moves a workload off a cluster where it stays unhealthy.",
        decisionConditions=required(
            record(
                tolerationSeconds=int32(
                    "How long it may be unhealthy.", minimum=0, default=FailoverRule.toleration_seconds
                )
            )
        ),
        purgeMode=choice([*_GRACEFUL, *_DIRECT, "Never"], _PURGE, default=FailoverRule.purge_mode.value),
        gracePeriodSeconds=int32(
            f"The longest wait for the new copy; {FailoverRule.grace_seconds} when unset.", minimum=1
        ),
        statePreservation=_STATE_PRESERVATION,
        must=[
            Rule(
                "needs purgeMode: Gracefully",
                f"!has(self.gracePeriodSeconds) || self.purgeMode in {_GRACEFUL}",
                lambda failover: "gracePeriodSeconds" not in failover or failover["purgeMode"] in _GRACEFUL,
                field="gracePeriodSeconds",
            )
        ],
    ),
    cluster=record(
        "Moves a workload off a cluster with a NoExecute taint.",
        purgeMode=choice([*_GRACEFUL, *_DIRECT], _PURGE, default=FailoverRule.purge_mode.value),
        statePreservation=_STATE_PRESERVATION,
    ),
)

_SUSPENSION = record(
    "Holds changes back from members.",
    dispatching=boolean("From all of them."),
    dispatchingOnClusters=record("From some of them.", clusterNames=strings()),
    must=[
        Rule(
            "cannot be used together with dispatching: true",
            "!has(self.dispatching) || !self.dispatching || !has(self.dispatchingOnClusters)"
            f" || !{filled('self.dispatchingOnClusters.clusterNames')}",
            lambda hold: not (hold.get("dispatching") and dig(hold, "dispatchingOnClusters", "clusterNames")),
            field="dispatchingOnClusters",
        )
    ],
)

_SPEC = record(
    resourceSelectors=required(list_of(RESOURCE_SELECTOR, "The templates that the policy selects.", minItems=1)),
    placement=PLACEMENT,
    priority=int32("Among the policies that select a template, the highest wins.", default=0),
    preemption=choice(["Always", "Never"], "Whether it takes templates from lower policies.", default="Never"),
    activationPreference=choice(["Lazy"], "Lazy applies a change of the policy only when a template next changes."),
    propagateDeps=boolean("Whether what a workload refers to, such as its ConfigMaps, follows it."),
    association=boolean("Replaced by propagateDeps."),
    dependentOverrides=strings("Override policies that must exist before anything is sent."),
    conflictResolution=choice(
        ["Abort", "Overwrite"], "What to do when a member already has the object.", default="Abort"
    ),
    preserveResourcesOnDeletion=boolean("Whether members keep their copies when a template is deleted."),
    failover=_FAILOVER,
    suspension=_SUSPENSION,
    schedulerName=string("The scheduler that places these workloads.", default=DEFAULT_SCHEDULER)
    | {RULES: [Rule("cannot be changed; delete the policy and make it again", "self == oldSelf", None)]},
    schedulePriority=record(
        "Which workloads are placed first.",
        priorityClassSource=required(choice(["KubePriorityClass"])),
        priorityClassName=required(string()),
    ),
    flotilla=POLICY_EXTENSIONS,
    must=[
        Rule(
            "must be true when failover.application is set",
            "!has(self.failover) || !has(self.failover.application) || has(self.propagateDeps) && self.propagateDeps",
            lambda spec: dig(spec, "failover", "application") is None or spec.get("propagateDeps"),
            field="propagateDeps",
        ),
        Rule(
            "each needs a name when preemption is Always",
            f"self.preemption != 'Always' || self.resourceSelectors.all(s, {filled('s.name')})",
            lambda spec: spec["preemption"] != "Always" or all(each.get("name") for each in spec["resourceSelectors"]),
            field="resourceSelectors",
        ),
    ],
)

PROPAGATION_POLICY = record("Selects templates, and says which clusters run them.", spec=required(_SPEC))
