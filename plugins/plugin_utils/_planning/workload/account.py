"""Makes the account that a binding's status gives of its plan. `recorded.py` reads it back."""

from collections.abc import Collection

from ..._api.editing import only, without
from ..._api.kinds.accounts import Account, WorkOutline, status_request
from ..._api.kinds.bindings import Binding
from ..._api.kinds.works import Work
from ..._api.objects import Object, dig, digest
from ..._api.times import format_micro_time, parse_time
from ..state.snapshot import Snapshot
from .plan import Plan

TEMPLATE, OVERRIDES = "template", "overrides"


def inputs_of(template: Object | None, binding: Binding, snapshot: Snapshot) -> dict[str, str]:
    """The same for the reconciler and for a namespace's users, once both have seen the same objects."""
    if template is None:
        return {}
    policy = snapshot.policies.select(template, binding.claim)
    overrides = [each.version for each in snapshot.overrides.matching(template) if each.ref.namespace]
    inputs = {TEMPLATE: _version(template)}
    if policy:
        inputs["policy"] = policy.version
    return inputs | ({OVERRIDES: digest(overrides)} if overrides else {})


def _version(template: Object) -> str:
    """It stays the same when the status is written. It is no digest of a Secret, which could be guessed from that."""
    metadata = template["metadata"]
    if "generation" in metadata:
        return digest(only(metadata, "uid", "generation", "labels", "annotations"))
    if "spec" in template:
        return digest([only(metadata, "uid", "labels", "annotations"), without(template, "metadata", "status")])
    return digest(only(metadata, "uid", "resourceVersion"))


def account_of(plan: Plan, stored: Binding, snapshot: Snapshot, unsent: Collection[str] = ()) -> Account:
    """`unsent` are the clusters whose Works are about to be written. `stored` may be newer than the plan."""
    planned_from, last = plan.workload.binding, Account.of(stored)
    request, since = status_request(planned_from.stored if planned_from else None), snapshot.now
    if request == last.request:
        since = min(parse_time(last.requested_at) or since, since)
    works, unseen = plan.workload.works, set[str]()
    if request:
        unseen = {*unsent, *plan.bound.schedule.awaited_probes}
        unseen |= {name for name, work in works.items() if not _is_seen(work, since, snapshot)}
    return Account(
        inputs=inputs_of(plan.workload.template, plan.binding, snapshot),
        revision=plan.bound.rollout_state.present,
        held=tuple(sorted(plan.bound.held)),
        obstructed=tuple(sorted(plan.rendering.obstacles.keys() - plan.bound.held.keys())),
        request=request,
        requested_at=format_micro_time(since) if request else "",
        unseen=tuple(sorted(filter(snapshot.is_ready, unseen))),
        works={name: _outline(work, plan.template_digest) for name, work in works.items()},
    )


def _is_seen(work: Work, since: float, snapshot: Snapshot) -> bool:
    """The status of one that keeps failing says so, and no probe would change that."""
    cluster = snapshot.clusters.get(work.cluster)
    if cluster is None or work.name in cluster.observations.failing_works:
        return True
    return work.outcome is not None and (cluster.observations.synced_for(work.name) or 0) >= since


def _outline(work: Work, template_digest: str) -> WorkOutline:
    report = work.report
    return WorkOutline(
        revision=work.revision,
        replicas=work.replicas,
        is_outdated=work.template_digest != template_digest,
        applied=None if work.outcome is None else work.applied,
        reason="" if work.applied else dig(work.outcome, "reason", default=""),
        exists=not work.applied and report is not None and bool(report.applied_digest),
        finished=report is not None and report.finished,
        health_since=report.health_since if report and work.revision else "",
        withdrawal=work.withdrawal.value if work.withdrawal else "",
        successors=work.successors,
        evicted=work.evicted,
    )
