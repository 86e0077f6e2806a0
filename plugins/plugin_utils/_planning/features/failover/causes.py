"""Finds the causes for evicting a workload from a cluster: a taint there, or being unhealthy there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ...._api import names
from ...._api.kinds.clusters import Cluster, Taint
from ...._api.kinds.placement import Placement
from ...._api.kinds.policy_spec import FailoverPolicy, FailoverRule, PolicySpec, PurgeMode
from ...._api.times import parse_time
from ...clusters.readiness import looks_down
from ...clusters.taints import ends_with_outage
from ...state.member_status import MemberStatus
from ...state.snapshot import Snapshot

TAINTED = "TaintUntolerated"
DRAINED = "ClusterDrained"
UNHEALTHY = "ApplicationFailure"


@dataclass(frozen=True, slots=True)
class EvictionCause:
    """A reason to evict a workload from one cluster, and the time from which it applies."""

    cluster: str
    reason: str
    message: str
    due: float
    confirmed: float
    """When it was last seen to hold; infinite where a person or a policy declared it."""
    rule: FailoverRule

    @property
    def noticed(self) -> float:
        """No earlier than the probe that first found it due. `due` may be: a taint's time is rounded down."""
        return self.due if self.confirmed == math.inf else min(self.confirmed, self.due + 1)


def taint_causes(cluster: Cluster, policy_spec: PolicySpec, snapshot: Snapshot) -> Iterator[EvictionCause]:
    for taint in cluster.taints:
        drained = taint.key == names.DRAIN_TAINT
        if taint.effect != "NoExecute" or not (policy_spec.leaves_tainted_clusters or drained):
            continue
        due = (taint.added or 0) + toleration_seconds(taint, policy_spec.placement)
        if due < math.inf:
            is_outage = ends_with_outage(taint, cluster, snapshot.taint_policies)
            yield EvictionCause(
                cluster=cluster.name,
                reason=DRAINED if drained else TAINTED,
                message=f"{cluster.name} has the taint {taint}",
                due=due,
                confirmed=_last_seen_down(cluster) if is_outage else math.inf,
                rule=_taint_rule(policy_spec.failover, drained=drained),
            )


def _taint_rule(failover: FailoverPolicy, *, drained: bool) -> FailoverRule:
    """Without `failover.cluster`, a drain is a move like any other: what must run once does not overlap."""
    return failover.cluster or (
        FailoverRule(PurgeMode.DIRECTLY) if drained and failover.forbids_overlap else FailoverRule()
    )


def toleration_seconds(taint: Taint, placement: Placement) -> float:
    matching = [toleration for toleration in placement.tolerations if toleration.tolerates(taint)]
    limits = [max(toleration.seconds, 0) for toleration in matching if toleration.seconds is not None]
    if limits and taint.added is None:
        return math.inf  # The taint controller is about to stamp the taint with its time.
    return min(limits, default=math.inf if matching else 0)


def _last_seen_down(cluster: Cluster) -> float:
    return (cluster.observations.probed or 0) if looks_down(cluster) else 0


def health_causes(cluster: Cluster, copy: MemberStatus, policy_spec: PolicySpec) -> Iterator[EvictionCause]:
    rule = policy_spec.failover.application
    since = parse_time(copy.report.health_since) if copy.report and copy.failing else None
    if rule is None or since is None:
        return
    yield EvictionCause(
        cluster=cluster.name,
        reason=UNHEALTHY,
        message=f"it is unhealthy on {cluster.name} for more than {rule.toleration_seconds} s",
        due=since + rule.toleration_seconds,
        confirmed=cluster.observations.synced or 0,
        rule=rule,
    )
