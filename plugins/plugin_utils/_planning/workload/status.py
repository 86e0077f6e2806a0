"""Step four of a plan: the status of the binding and of the template, rebuilt from the present targets alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..._api.conditions import Condition, ConditionType, stored_conditions
from ..._api.editing import only, without, without_at
from ..._api.errors import MISREAD
from ..._api.field_errors import by_cluster
from ..._api.kinds.accounts import ACCOUNT
from ..._api.kinds.bindings import Binding
from ..._api.kinds.drift import DRIFTED
from ..._api.kinds.incarnation import Incarnation
from ..._api.kinds.works import Health, HealthState, Withdrawal, Work
from ..._api.managed_fields import FieldSet, has_keys
from ..._api.objects import Object, dig, digest
from ..._api.ownership import others_status_fields
from ..._api.patches import sparse
from ..._api.resources import JOB
from ..._api.times import format_time
from ..._interpreters.builtin.jobs import Job
from ..._interpreters.interpreter import InterpreterError, StatusItem
from ..features.application.membership import PRUNED
from ..features.grants import grant_conditions
from ..features.rollout.revisions import has_failed
from ..member.drift import pause_condition
from ..removal.gate import RemovalDecision
from ..state.incarnations import incarnation_of
from ..state.member_status import MemberStatus, member_status, overall_state, why_not_healthy
from ..state.snapshot import Snapshot, Workload
from .bind import BindResult
from .karmada_reasons import as_stored, reported_reason
from .render import Rendering

_FINISHED = "Finished"
_FLEET = "clusterLabels"
_WORDING = ("message", "state", "reason", "causes")


@dataclass(frozen=True, slots=True)
class AggregatedStatus:
    """A workload's status over all its clusters: each copy, the binding's conditions, and the template's status."""

    copies: tuple[MemberStatus, ...]
    leaving: Mapping[str, str]
    """Clusters that are no targets and may still run a copy, with the reason."""
    conditions: tuple[Condition, ...]
    template_status: Object | None
    """None leaves the template's status alone."""

    def condition(self, condition_type: ConditionType) -> Condition | None:
        return next((found for found in self.conditions if found.type == condition_type), None)

    def holds(self, condition_type: ConditionType) -> bool:
        condition = self.condition(condition_type)
        return condition is not None and condition.holds is True

    @property
    def state(self) -> HealthState:
        if self.holds(ConditionType.HEALTHY):
            return HealthState.HEALTHY
        health = self.condition(ConditionType.HEALTHY)
        has_ended_badly = health is not None and health.reason == _FINISHED
        if has_ended_badly or has_failed(self.condition(ConditionType.ROLLED_OUT)):
            return HealthState.FAILED
        return overall_state([HealthState.UNKNOWN, *(copy.state for copy in self.copies)])


def summarize(
    workload: Workload, bound: BindResult, rendering: Rendering, template_digest: str, snapshot: Snapshot
) -> AggregatedStatus:
    """May run Lua."""
    unwritten = {work.cluster: "its Work is not written yet" for work in rendering.outdated(workload)}
    obstacles = {**unwritten, **rendering.obstacles}
    targets = bound.binding.targets
    copies = tuple(
        member_status(
            name,
            workload,
            snapshot,
            None if name in bound.rollout_state.behind else template_digest,
            obstacles.get(name, ""),
        )
        for name in sorted(targets)
    )
    leaving = {
        name: _why_still_there(work, rendering.removals[name], snapshot)
        for name, work in workload.works.items()
        if name not in targets
    }

    conditions = {found.type: found for found in _conditions(bound, copies, leaving)}
    if rendering.surplus_waits_for:
        conditions[ConditionType.SCALE_DOWN_HELD] = _scale_down_held(bound.binding, rendering.surplus_waits_for)
    conditions |= {found.type: found for found in _members_edits(workload, copies)}
    conditions |= {found.type: found for found in grant_conditions(bound.binding, workload.works, snapshot)}
    template_status, script_error = None, rendering.script_error
    if workload.template is not None:
        try:
            template_status = _template_status(workload, workload.template, copies, snapshot)
        except InterpreterError as error:
            script_error = script_error or str(error)
        except MISREAD:  # A pull member's agent can report anything, which must not keep changes from other members.
            script_error = script_error or "the status of a copy does not fit the schema of its kind"
    if script_error:
        conditions.setdefault(
            ConditionType.INTERPRETED, Condition(ConditionType.INTERPRETED, False, "InterpreterFailed", script_error)
        )
    return AggregatedStatus(copies, leaving, tuple(conditions.values()), template_status)


def _why_still_there(work: Work, decision: RemovalDecision, snapshot: Snapshot) -> str:
    if not decision.allowed:
        return f"it stays until {decision.waits_for}"
    is_kept = decision.order is Withdrawal.KEEP
    if not snapshot.is_ready(work.cluster):
        fate = "is released, not deleted," if is_kept else "goes"
        return f"it may still be running, and {fate} when the member is back"
    usual = "it is being released" if is_kept else "it is being removed"
    return str((work.withdrawal and dig(work.outcome, "message")) or usual)


def _scale_down_held(binding: Binding, waits_for: str) -> Condition:
    kept = ", ".join(f"{name} keeps {binding.share_of(name)}" for name in sorted(binding.surplus))
    return Condition(
        ConditionType.SCALE_DOWN_HELD, True, "AwaitingSuccessors", f"{kept} of its replicas until {waits_for}"
    )


def _conditions(bound: BindResult, copies: Sequence[MemberStatus], leaving: Mapping[str, str]) -> Iterator[Condition]:
    scheduled = bound.schedule.condition or _scheduled_as_before(bound)
    yield scheduled
    unapplied = {copy.cluster: copy.message for copy in copies if not copy.applied}
    if scheduled.reason == PRUNED and not copies:
        yield from (replace(scheduled, type=each) for each in (ConditionType.FULLY_APPLIED, ConditionType.HEALTHY))
        yield from _old_copies(leaving)
        return
    # A Job that has finished on members which have left the fleet is as healthy as it ended.
    ended = {run["health"] for run in bound.binding.finished.values()} if not copies and scheduled.holds else set()
    if not (copies or ended) or scheduled.holds is False:
        yield Condition(ConditionType.FULLY_APPLIED, False, "NotScheduled", scheduled.message)
    elif unapplied:
        yield Condition(ConditionType.FULLY_APPLIED, False, "FullyAppliedFailed", by_cluster(unapplied))
    else:
        yield Condition(ConditionType.FULLY_APPLIED, True, "FullyAppliedSuccess")
    if ended:
        yield Condition(ConditionType.HEALTHY, ended == {Health.HEALTHY}, _FINISHED, scheduled.message)
    else:
        yield _health(copies, scheduled)
    yield from bound.conditions
    yield from filter(None, (bound.schedule.blocked, bound.rollout_state.condition))
    yield from _old_copies(leaving)


def _old_copies(leaving: Mapping[str, str]) -> Iterator[Condition]:
    if leaving:
        yield Condition(ConditionType.CLEANED_UP, False, "OldCopiesRemain", by_cluster(leaving))


def _members_edits(workload: Workload, copies: Sequence[MemberStatus]) -> Iterator[Condition]:
    """Those that are left alone, on purpose."""
    reports = {copy.cluster: copy.report for copy in copies if copy.report}
    outcomes = {name: workload.works[name].outcome for name in reports}
    if drifted := {
        name: found["message"] for name, found in outcomes.items() if found and found.get("reason") == DRIFTED
    }:
        yield Condition(ConditionType.DRIFTED, True, "ChangedOnMember", by_cluster(drifted))
    if pauses := {name: report.pause for name, report in reports.items() if report.pause}:
        yield pause_condition(pauses.values(), by_cluster({name: str(pause) for name, pause in pauses.items()}))


def _scheduled_as_before(bound: BindResult) -> Condition:
    binding = bound.binding
    if binding.template_deleted:
        return Condition(ConditionType.SCHEDULED, False, "TemplateDeleted", "the template is deleted")
    if binding.targets:
        return Condition(ConditionType.SCHEDULED, True, "Success" if binding.clusters else "Dependency")
    return Condition(
        ConditionType.SCHEDULED, False, "NotScheduled", "; ".join(found.message for found in bound.conditions)
    )


def _health(copies: Sequence[MemberStatus], scheduled: Condition) -> Condition:
    if not copies or scheduled.holds is False:
        return Condition(ConditionType.HEALTHY, None, "NotScheduled", scheduled.message)
    unhealthy = {copy.cluster: why_not_healthy(copy) for copy in copies if not copy.healthy}
    if not unhealthy:
        return Condition(ConditionType.HEALTHY, True, "Healthy")
    if any(copy.health is Health.UNHEALTHY for copy in copies):
        return Condition(ConditionType.HEALTHY, False, "Unhealthy", by_cluster(unhealthy))
    return Condition(ConditionType.HEALTHY, None, "Unknown", by_cluster(unhealthy))


def _template_status(
    workload: Workload, template: Object, copies: Sequence[MemberStatus], snapshot: Snapshot
) -> Object | None:
    items = [
        StatusItem(
            cluster=copy.cluster,
            status=copy.report.status if copy.report else None,
            applied=copy.applied,
            message=copy.message,
            health=copy.health.value,
            current=copy.current,
        )
        for copy in copies
    ]
    status = workload.interpreter(snapshot).aggregate(_without_earlier_verdict(workload, template), items)
    if status is None:
        return None
    for theirs in others_status_fields(template):
        status = _with_others_fields(status, template.get("status") or {}, theirs)
    return status


def _without_earlier_verdict(workload: Workload, template: Object) -> Object:
    """A Job's verdict is final. But a wrapped one can be edited to run something else, and then has none yet."""
    if workload.key.group_kind != JOB.group_kind or workload.binding is None:
        return template
    reported = Incarnation.parse(dig(workload.binding.stored, "status", "flotilla", "incarnation"))
    is_outdated = reported.run != incarnation_of(workload).run and Job().finished(template.get("status"))
    return {**template, "status": None} if is_outdated else template


def _with_others_fields(wanted: Object, live: Object, theirs: FieldSet) -> Object:
    """`wanted`, plus what another writer owns in `live`. A number that we leave out is a count of zero."""
    merged = dict(wanted)
    for key, value in live.items():
        fields = theirs.child(key)
        if fields is None:
            continue
        granular = bool(fields.raw.keys() - {"."})
        if granular and isinstance(value, dict):
            merged[key] = _with_others_fields(wanted.get(key) or {}, value, fields)
        elif granular and isinstance(value, list):
            ours = wanted.get(key) or []
            merged[key] = ours + _others_items(ours, value, fields)
        elif key not in wanted and not _is_count(key, value):
            merged[key] = value
    return merged


def _is_count(key: str, value: object) -> bool:
    return isinstance(value, int) and key.lower().endswith(("replicas", "active", "ready", "available"))


def _others_items(ours: list[Object], live: list[Object], fields: FieldSet) -> list[Object]:
    theirs = [keys for keys, _owned in fields.items() if not any(has_keys(item, keys) for item in ours)]
    return [item for keys in theirs for item in live if has_keys(item, keys)]


def binding_status(workload: Workload, binding: Binding, summary: AggregatedStatus, snapshot: Snapshot) -> Object:
    stored = binding.stored
    generation = dig(stored, "metadata", "generation")
    scheduled = summary.holds(ConditionType.SCHEDULED)
    previously = dig(stored, "status", "lastScheduledTime")
    ours = {
        "clusters": ",".join(_share(binding, name) for name in sorted(binding.targets)),
        "templateGeneration": dig(workload.template, "metadata", "generation"),
        "incarnation": str(binding.incarnation),
        "leaving": [{"clusterName": name, "message": summary.leaving[name]} for name in sorted(summary.leaving)],
    }
    # Karmada says that it has scheduled again after each change of a Cluster's labels.
    if snapshot.conventions and _selects_by_label(binding):
        ours[_FLEET] = digest({name: dict(cluster.labels) for name, cluster in snapshot.clusters.items()})
    is_renewed = generation != dig(stored, "status", "schedulerObservedGeneration") or any(
        ours.get(part, "") != dig(stored, "status", "flotilla", part, default="") for part in ("clusters", _FLEET)
    )
    # With the generation, `kubectl wait` takes no condition of an earlier placement for this one's.
    conditions = (
        replace(as_stored(condition, binding.policy_spec.placement), observed_generation=generation)
        for condition in summary.conditions
    )
    status = {
        "schedulerObservedGeneration": generation,
        "schedulerObservingAffinityName": binding.affinity_name,
        "lastScheduledTime": format_time(snapshot.now) if scheduled and (is_renewed or not previously) else previously,
        "conditions": stored_conditions(conditions, stored, snapshot.now),
        "aggregatedStatus": [_entry(copy, snapshot) for copy in summary.copies],
        "flotilla": sparse(ours),
    }
    return sparse(status)


def _selects_by_label(binding: Binding) -> bool:
    placement = binding.policy_spec.raw_placement
    affinities = (placement.get("clusterAffinity"), *(placement.get("clusterAffinities") or ()))
    return any(dig(affinity, "labelSelector") for affinity in affinities)


def comparable(status: Object) -> Object:
    """A binding's status without its wording and stamps, which differ between looks and between releases."""
    entries = status.get("aggregatedStatus") or ()
    return {
        **without(status, "lastScheduledTime"),
        "conditions": [
            {**only(each, "type", "status"), "reason": reported_reason(each.get("reason", ""))}
            for each in status.get("conditions") or ()
        ],
        "aggregatedStatus": [without_at(without(each, "appliedMessage"), ["flotilla"], *_WORDING) for each in entries],
        "flotilla": without(status.get("flotilla") or {}, "leaving", ACCOUNT, _FLEET),
    }


def _share(binding: Binding, cluster: str) -> str:
    counted = binding.replicas is not None and cluster in binding.clusters
    return f"{cluster}={binding.clusters[cluster]}" if counted else cluster


def _entry(copy: MemberStatus, snapshot: Snapshot) -> Object:
    cluster = snapshot.clusters.get(copy.cluster)
    seen = cluster.observations.seen if cluster and not copy.reachable else None
    ours = {
        "reachable": copy.reachable,
        "current": copy.current,
        "templateGeneration": copy.last_report.template_generation if copy.last_report else None,
        "lastSeenTime": format_time(seen) if seen else None,
        "message": copy.report.message if copy.report else "",
        "state": copy.state.value if copy.health is Health.UNHEALTHY or copy.has_failed else "",
        "reason": copy.report.reason if copy.report else "",
        "causes": [cause.to_json() for cause in copy.causes],
    }
    entry = {
        "clusterName": copy.cluster,
        "applied": copy.applied or None,
        "appliedMessage": copy.message,
        "health": copy.health.value,
        "status": copy.report.status if copy.report else None,
        "flotilla": sparse(ours),
    }
    return sparse(entry)
