"""The schema of a propagation policy's `placement`."""

from ..objects import Object, dig
from .fragments import AFFINITY_FIELDS, LABEL_KEY, cluster_affinity, label_key
from .schema import (
    Rule,
    choice,
    distinct,
    filled,
    int32,
    int64,
    list_of,
    not_both,
    record,
    required,
    string,
    unique_by,
)

_GROUP_FIELDS = {
    "affinityName": required(string("Names the group.", pattern=LABEL_KEY, maxLength=32))
} | AFFINITY_FIELDS


def _narrows(group: Object) -> bool:
    return bool(
        "labelSelector" in group or "fieldSelector" in group or group.get("clusterNames") or group.get("exclude")
    )


_GROUP = record(
    **_GROUP_FIELDS,
    overflowAffinities=list_of(
        record(must=(), **_GROUP_FIELDS),
        "Further groups that take, in order, the replicas for which this one has no room.",
        maxItems=32,
        rules=[unique_by("affinityName")],
    ),
    must=[
        Rule(
            "needs a group that selects clusters itself",
            "!has(self.overflowAffinities) || has(self.labelSelector) || has(self.fieldSelector)"
            f" || {filled('self.clusterNames')} || {filled('self.exclude')}",
            lambda group: "overflowAffinities" not in group or _narrows(group),
            field="overflowAffinities",
        ),
        Rule(
            "cannot reuse the affinityName of its group",
            "!has(self.overflowAffinities) || self.overflowAffinities.all(o, o.affinityName != self.affinityName)",
            lambda group: all(o["affinityName"] != group["affinityName"] for o in group.get("overflowAffinities", ())),
            field="overflowAffinities",
        ),
    ],
)

_TOLERATION = record(
    key=string("With no key, Exists tolerates every taint."),
    operator=choice(["Equal", "Exists", ""], "Equal when unset."),
    value=string(),
    effect=choice(["NoSchedule", "PreferNoSchedule", "NoExecute", ""], "Every effect when unset."),
    tolerationSeconds=int64("How long a NoExecute taint is borne; for ever when unset."),
)

_SPREAD_FIELDS = ("cluster", "region", "zone", "provider")


def _spread_fields(constraints: list[Object]) -> list[str]:
    return [each.get("spreadByField", "cluster") for each in constraints if not each.get("spreadByLabel")]


def _spreads_by(field: str) -> str:
    """CEL for: the constraint `c` spreads by `field`."""
    by_default = f"!{filled('c.spreadByLabel')}" if field == "cluster" else "false"
    return f"(has(c.spreadByField) ? c.spreadByField == '{field}' : {by_default})"


_SPREAD_CONSTRAINTS = list_of(
    record(
        spreadByField=choice(_SPREAD_FIELDS, "What groups the clusters; cluster when nothing else is named."),
        spreadByLabel=string("A label that groups the clusters."),
        minGroups=int32("The fewest groups to use; 1 when unset or 0.", minimum=0),
        maxGroups=int32("The most groups to use.", minimum=0),
        must=[
            Rule(
                "cannot be used together with spreadByField",
                f"!has(self.spreadByField) || !{filled('self.spreadByLabel')}",
                lambda spread: "spreadByField" not in spread or not spread.get("spreadByLabel"),
                field="spreadByLabel",
            ),
            Rule(
                "cannot be less than minGroups",
                "!has(self.maxGroups) || !has(self.minGroups) || self.maxGroups == 0"
                " || self.maxGroups >= self.minGroups",
                lambda spread: not 0 < spread.get("maxGroups", 0) < spread.get("minGroups", 0),
                field="maxGroups",
            ),
        ],
    ),
    "Over how many clusters, regions, zones or providers a workload spreads.",
    maxItems=16,
    rules=[
        Rule(
            "two entries cannot have the same spreadByField",
            " && ".join(
                f"(!self.exists(c, {match}) || self.exists_one(c, {match}))"
                for match in map(_spreads_by, _SPREAD_FIELDS)
            ),
            lambda constraints: distinct(_spread_fields(constraints)),
        ),
        Rule(
            "spreading by region, zone or provider also needs an entry with spreadByField: cluster",
            f"!self.exists(c, has(c.spreadByField)) || self.exists(c, {_spreads_by('cluster')})",
            lambda constraints: "cluster" in (_spread_fields(constraints) or ["cluster"]),
        ),
    ],
)

_REPLICA_SCHEDULING = record(
    "How replicas are shared out. Without this, every cluster runs all of them.",
    replicaSchedulingType=choice(
        ["Duplicated", "Divided"], "Whether each cluster runs all the replicas, or a share.", default="Divided"
    ),
    replicaDivisionPreference=choice(
        ["Aggregated", "Weighted"], "Aggregated uses as few clusters as it can. Weighted when unset."
    ),
    weightPreference=record(
        "The weights; equal when unset.",
        staticWeightList=list_of(
            record(
                targetCluster=required(cluster_affinity("The clusters that each have this weight.")),
                weight=required(int64(minimum=1)),
            )
        ),
        dynamicWeight=choice(["AvailableReplicas"], "Weighs by free capacity, in place of staticWeightList."),
    ),
)

_WORKLOAD_GROUP = {"groupByLabelKey": required(label_key("Templates with the same value of this label form a group."))}

_WORKLOAD_AFFINITY = record(
    "Places a workload by where others are.",
    affinity=record("Keeps a group on the same clusters.", must=(), **_WORKLOAD_GROUP),
    antiAffinity=record("Keeps a group on different clusters.", must=(), **_WORKLOAD_GROUP),
    must=[
        Rule(
            "cannot use the same groupByLabelKey as affinity",
            "!has(self.affinity) || !has(self.antiAffinity)"
            " || self.affinity.groupByLabelKey != self.antiAffinity.groupByLabelKey",
            lambda terms: "affinity" not in terms or terms["affinity"] != terms.get("antiAffinity"),
            field="antiAffinity",
        )
    ],
)


def _overflow_is_possible(placement: Object) -> bool:
    if not any("overflowAffinities" in group for group in placement.get("clusterAffinities", ())):
        return True
    scheduling = placement.get("replicaScheduling", {})
    aggregated = scheduling.get("replicaDivisionPreference") == "Aggregated"
    dynamic = dig(scheduling, "weightPreference", "dynamicWeight") is not None
    return scheduling.get("replicaSchedulingType") == "Divided" and (aggregated or dynamic)


_OVERFLOW_NEEDS_CAPACITY = Rule(
    "overflowAffinities need replicas that are Divided, either Aggregated or by dynamicWeight",
    "!has(self.clusterAffinities) || !self.clusterAffinities.exists(g, has(g.overflowAffinities))"
    " || has(self.replicaScheduling) && [self.replicaScheduling].all(s, s.replicaSchedulingType == 'Divided' && ("
    "has(s.replicaDivisionPreference) && s.replicaDivisionPreference == 'Aggregated'"
    " || has(s.weightPreference) && has(s.weightPreference.dynamicWeight)))",
    _overflow_is_possible,
    field="clusterAffinities",
)

PLACEMENT = record(
    "Where the selected templates go.",
    clusterAffinity=cluster_affinity("The clusters that may be used; all when unset."),
    clusterAffinities=list_of(
        _GROUP, "Groups of clusters, tried in order.", maxItems=100, rules=[unique_by("affinityName")]
    ),
    clusterTolerations=list_of(_TOLERATION, "The taints that do not keep these workloads away."),
    spreadConstraints=_SPREAD_CONSTRAINTS,
    replicaScheduling=_REPLICA_SCHEDULING,
    workloadAffinity=_WORKLOAD_AFFINITY,
    must=[not_both("clusterAffinity", "clusterAffinities"), _OVERFLOW_NEEDS_CAPACITY],
)
