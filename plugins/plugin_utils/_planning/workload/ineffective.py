"""Finds the parts of a workload's policies that have no effect on it, as a rule through a typo."""

from collections.abc import Iterable, Iterator, Mapping

from ..._api.field_errors import did_you_mean
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.placement import ClusterAffinity, Strategy
from ..._api.kinds.policies import OverridePolicy
from ..._api.kinds.policy_spec import PolicySpec
from ..._api.objects import dig
from ..state.claim import Interpretation

_MAX_UNKNOWN_NAMES = 5


def policy_warnings(spec: PolicySpec, interpretation: Interpretation, clusters: Mapping[str, Cluster]) -> Iterator[str]:
    placement = spec.placement
    groups = (each for group in placement.groups for each in (group, *group.overflow))
    suspended = dig(spec.suspension, "dispatchingOnClusters", "clusterNames", default=())
    named = {
        "the cluster affinity": _names(group.affinity for group in groups),
        "staticWeightList": _names(weight.target for weight in placement.weights),
        "replicaBounds": _names(rule.target for rule in placement.bounds),
        "the rollout": _names(stage.clusters for stage in (spec.rollout.stages if spec.rollout else ())),
        "dispatchingOnClusters": set(suspended),
    }
    for field, names in named.items():
        yield from _unknown(field, names, clusters)
    dynamic = dig(spec.raw_placement, "replicaScheduling", "weightPreference", "dynamicWeight")
    if dynamic and placement.strategy is not Strategy.DYNAMIC_WEIGHTS:
        yield f"dynamicWeight is ignored under {placement.strategy.value}"
    if "unclaimedGraceSeconds" in spec.raw_extensions and not spec.unclaimed.removes:
        yield "unclaimedGraceSeconds is ignored without unclaimed: Remove"
    has_replicas = isinstance(dig(interpretation.manifest, "spec", "replicas"), int)
    if placement.divided and has_replicas and interpretation.replicas is None and not interpretation.error:
        yield "spec.replicas is not divided: the kind needs a scale subresource or a GetReplicas script"


def override_warnings(policies: Iterable[OverridePolicy], clusters: Mapping[str, Cluster]) -> Iterator[str]:
    for policy in policies:
        yield from (f"{policy.ref} {warning}" for warning in policy.warnings)
        for rule in policy.rules:
            field = f"{policy.ref} {rule.path}.targetCluster"
            if unknown := list(_unknown(field, _names([rule.clusters]), clusters)):
                yield from unknown
            elif clusters and not any(map(rule.clusters.matches, clusters.values())):
                yield f"{field} matches no member"


def _names(affinities: Iterable[ClusterAffinity]) -> set[str]:
    return {name for affinity in affinities for name in affinity.names | affinity.exclude}


def _unknown(field: str, names: set[str], clusters: Mapping[str, Cluster]) -> Iterator[str]:
    for name in sorted(names - clusters.keys())[:_MAX_UNKNOWN_NAMES]:
        yield f"{field} names {name}, which is no member{did_you_mean(name, clusters.keys() - names)}"
