"""Plans a quota's standalone Works, which hold its ResourceQuotas, and its status."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ...._api import names
from ...._api.conditions import Condition, ConditionType, stored_conditions
from ...._api.editing import only
from ...._api.field_errors import by_cluster, listing
from ...._api.kinds.bindings import Binding
from ...._api.kinds.hubs import is_reserved_namespace
from ...._api.kinds.works import Work
from ...._api.objects import Object, ObjectKey, annotations_of, dig
from ...._api.ownership import with_metadata
from ...._api.patches import sparse
from ...._api.resources import QUOTA, RESOURCE_QUOTA
from ...placement.filter import why_not_granted
from ...state.quotas import FederatedQuota
from ...state.snapshot import Snapshot
from .overall import counted_as, shown, usage_of

WAITS_FOR_MEMBER = "it waits for the member"


@dataclass(frozen=True, slots=True)
class AssignmentPlan:
    """What each member should hold for one quota."""

    quota: FederatedQuota
    present: Mapping[str, Work]
    wanted: Mapping[str, Work]
    unsent: Mapping[str, str]
    """Why a member that has an assignment gets no Work."""

    @property
    def outdated(self) -> list[Work]:
        """One that is being deleted is made again when it has gone."""
        pairs = ((work, self.present.get(cluster)) for cluster, work in self.wanted.items())
        return [work for work, stored in pairs if stored != work and not (stored and stored.terminating)]

    @property
    def dropped(self) -> list[Work]:
        gone = self.present.keys() - self.quota.assignments.keys()
        return [self.present[cluster] for cluster in sorted(gone) if not self.present[cluster].terminating]

    @property
    def refusals(self) -> dict[str, str]:
        refused = (work for cluster, work in self.present.items() if cluster in self.wanted and work.is_refused)
        return {**self.unsent, **{work.cluster: dig(work.outcome, "message") for work in refused}}

    @property
    def leaving(self) -> list[str]:
        """The members whose ResourceQuota is still to go."""
        return sorted(name for name, work in self.present.items() if work.terminating and name not in self.wanted)

    def applied(self, snapshot: Snapshot) -> dict[str, Work]:
        """On the members that are ready."""
        current = ((name, work) for name, work in sorted(self.present.items()) if work == self.wanted.get(name))
        return {name: work for name, work in current if work.applied and snapshot.is_ready(name)}

    def unapplied(self, snapshot: Snapshot) -> dict[str, str]:
        """Why each member lacks the ResourceQuota that it is assigned, or is not known to have it."""
        return dict.fromkeys(self.wanted.keys() - self.applied(snapshot).keys(), WAITS_FOR_MEMBER) | self.refusals


def quota_of(work: Object) -> ObjectKey | None:
    """The quota that a Work was made for. Its name is the hub's word for that, since an agent can edit the rest."""
    namespace, _slash, name = str(annotations_of(work).get(names.QUOTA_ANNOTATION, "")).partition("/")
    key = ObjectKey(*QUOTA.group_kind, namespace, name)
    return key if name and work["metadata"]["name"] == names.unique_name(key) else None


def local_key(quota: ObjectKey) -> ObjectKey:
    """Of its ResourceQuotas."""
    return ObjectKey(*RESOURCE_QUOTA.group_kind, quota.namespace, quota.name)


def plan_assignments(quota: FederatedQuota, present: Iterable[Work], snapshot: Snapshot) -> AssignmentPlan:
    unsent = {name: why for name in quota.assignments if (why := _why_not_sent(quota.key.namespace, name, snapshot))}
    wanted = {name: _work(quota, name) for name in quota.assignments if name not in unsent}
    return AssignmentPlan(quota, {work.cluster: work for work in present}, wanted, unsent)


def as_stored(work: Work, quota: ObjectKey) -> Object:
    marks = {names.QUOTA_ANNOTATION: f"{quota.namespace}/{quota.name}"}
    return with_metadata(work.to_object(), labels=names.template_labels(quota), annotations=marks)


def quota_status(plan: AssignmentPlan, bindings: Iterable[Binding], snapshot: Snapshot) -> Object:
    """`bindings` are those of its namespace."""
    quota, usage = plan.quota, usage_of(bindings)
    requests = {limit: name for limit in quota.overall if (name := counted_as(limit)) in usage and name}
    reports = {cluster: work.report.status for cluster, work in plan.applied(snapshot).items() if work.report}
    status = {
        "overall": quota.stored["spec"]["overall"],
        "overallUsed": {limit: shown(name, usage[name]) for limit, name in requests.items()},
        "aggregatedStatus": [
            {"clusterName": name, **only(each, "hard", "used")} for name, each in reports.items() if each
        ],
        "conditions": stored_conditions(_conditions(plan, snapshot), quota.stored, snapshot.now),
    }
    return sparse(status)


def quota_warnings(quota: FederatedQuota) -> Iterator[str]:
    assigned = {limit for hard in quota.assignments.values() for limit in hard}
    if idle := [limit for limit in sorted(quota.overall) if not counted_as(limit) and limit not in assigned]:
        yield f"overall counts only pods and their requests, so {listing(idle)} needs staticAssignments"


def _conditions(plan: AssignmentPlan, snapshot: Snapshot) -> Iterator[Condition]:
    generation = plan.quota.stored["metadata"].get("generation")
    waiting = plan.unapplied(snapshot)
    reason = "FullyAppliedFailed" if waiting else "FullyAppliedSuccess"
    yield Condition(ConditionType.FULLY_APPLIED, not waiting, reason, by_cluster(waiting), generation)
    for warning in quota_warnings(plan.quota):
        yield Condition(ConditionType.FIELDS_IGNORED, True, "NoEffect", warning, generation)


def _why_not_sent(namespace: str, cluster: str, snapshot: Snapshot) -> str:
    if is_reserved_namespace(namespace):
        return f"the namespace {namespace} is reserved"
    if cluster not in snapshot.clusters or snapshot.is_leaving(cluster):
        return "the cluster is not a member"
    return why_not_granted(namespace, "this member") if cluster in snapshot.grants.denied_to(namespace) else ""


def _work(quota: FederatedQuota, cluster: str) -> Work:
    key = quota.key
    manifest = RESOURCE_QUOTA.new(key.name, key.namespace) | {"spec": {"hard": quota.assignments[cluster]}}
    return Work(cluster, names.unique_name(key), (manifest,), overwrite=quota.overwrite)
