"""Decides when a copy's pods are worth reading, and turns what was read into its causes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..._api.kinds.causes import Cause
from ..._api.kinds.works import Health, Report
from ..._api.objects import GroupKind, Object, annotations_of, dig, is_terminating, labels_of
from ..._api.resources import JOB
from ..._api.selectors import selector_text
from ..._api.times import format_time, parse_time
from ..._interpreters.builtin.pod_trouble import creation_cause, is_being_set_up, pod_causes, setup_cause
from ..._interpreters.conventions import condition_with

_MAX_CAUSES = 3
_REVISION = "deployment.kubernetes.io/revision"
_DEPLOYMENT = GroupKind("apps", "Deployment")
_BUILT_IN_GROUPS = ("", "apps", "batch")


def pod_selector(live: Object) -> str:
    """For the pods of this object, in its own namespace; "" if it has none."""
    if not live["metadata"].get("namespace"):
        return ""
    # A Service or a claim has a selector too, but no template.
    if dig(live, "spec", "template") and dig(live, "spec", "selector"):
        return selector_text(live)
    of_scale = dig(live, "status", "selector")
    return of_scale if isinstance(of_scale, str) else ""


def is_in_trouble(report: Report, live: Object) -> bool:
    """A Job is healthy until it fails, even while its pods cannot start."""
    if report.health is Health.HEALTHY and GroupKind.of(live) == JOB.group_kind:
        is_idle = report.finished or dig(live, "spec", "suspend") or dig(live, "spec", "parallelism") == 0
        wanted = dig(report.status, "active") or (0 if dig(report.status, "succeeded") else 1)
        return not is_idle and dig(report.status, "ready", default=0) < wanted
    return report.health is Health.UNHEALTHY and bool(pod_selector(live))


@dataclass(frozen=True, slots=True)
class PodEvidence:
    """What was read for one copy. Its properties say what else is worth a request."""

    live: Object
    selected: Sequence[Object]
    now: float
    """By the member's clock."""
    replica_sets: Sequence[Object] = ()
    events: Sequence[Object] = ()

    @property
    def needs_replica_sets(self) -> bool:
        """They tell whose a Deployment's pods are, and of which version."""
        unwell = (pod for pod in self.selected if not condition_with(pod, "Ready", "True"))
        return GroupKind.of(self.live) == _DEPLOYMENT and any(map(_controller_of, unwell))

    @property
    def event_subject(self) -> Object | None:
        """The object whose Events may say what no status does."""
        if starting := [pod for pod in self._pods if is_being_set_up(pod)]:
            return starting[0]
        # A Deployment's controller, alone among the usual ones, copies a refusal into a condition.
        return None if GroupKind.of(self.live) == _DEPLOYMENT or self._has_pod_on_its_way else self.live

    def causes(self) -> Iterator[Cause]:
        """One for each trouble of each pod."""
        events = sorted(self.events, key=_time_of, reverse=True)
        if refusal := condition_with(self.live, "ReplicaFailure", "True") or self._refusal_among(events):
            yield creation_cause(refusal.get("message", ""))
        for pod in self._pods:
            own = (event for event in events if dig(event, "involvedObject", "uid") == pod["metadata"].get("uid"))
            setup = next(filter(None, map(setup_cause, own)), None)
            for cause in [setup] if setup else pod_causes(pod, self.now):
                yield replace(cause, outdated=self._is_outdated(pod), pods=1, pod=pod["metadata"]["name"])

    @property
    def _pods(self) -> list[Object]:
        """The present version's come first."""
        pods = (pod for pod in self.selected if self._is_own(pod) and not is_terminating(pod) and not _is_replaced(pod))
        return sorted(pods, key=lambda pod: (self._is_outdated(pod), pod["metadata"]["name"]))

    @property
    def _has_pod_on_its_way(self) -> bool:
        phases = (dig(pod, "status", "phase") for pod in self._pods if not condition_with(pod, "Ready", "True"))
        return any(phase not in ("Succeeded", "Failed") for phase in phases)

    def _refusal_among(self, events: Iterable[Object]) -> Object | None:
        """An Event stays for an hour, but a refusal is over once a pod has been created since."""
        created = max((parse_time(pod["metadata"].get("creationTimestamp")) or 0 for pod in self._pods), default=0)
        refusals = (event for event in events if event.get("reason") == "FailedCreate")
        return next((event for event in refusals if _time_of(event) >= created), None)

    def _is_own(self, pod: Object) -> bool:
        """Selectors can overlap. What stands between a custom kind and its pods is unknown, so those all count."""
        owner, uid = _controller_of(pod), self.live["metadata"].get("uid")
        if not owner or GroupKind.of(self.live).group not in _BUILT_IN_GROUPS:
            return True
        return uid in (owner, _controller_of(self._replica_set_of(pod)))

    def _replica_set_of(self, pod: Object) -> Object | None:
        return next((each for each in self.replica_sets if each["metadata"]["uid"] == _controller_of(pod)), None)

    def _is_outdated(self, pod: Object) -> bool:
        marks, labels, replica_set = annotations_of(self.live), labels_of(pod), self._replica_set_of(pod)
        versions = (
            (marks.get(_REVISION), annotations_of(replica_set).get(_REVISION) if replica_set else None),
            (dig(self.live, "status", "updateRevision"), labels.get("controller-revision-hash")),
            (marks.get("deprecated.daemonset.template.generation"), labels.get("pod-template-generation")),
        )
        return any(wanted and found and wanted != found for wanted, found in versions)


def _controller_of(obj: Object | None) -> str | None:
    owners = dig(obj, "metadata", "ownerReferences", default=())
    return next((owner["uid"] for owner in owners if owner.get("controller")), None)


def _is_replaced(pod: Object) -> bool:
    """An evicted pod stays for a long time beside its replacement. A Job's failed pod is the reason that it failed."""
    return (dig(pod, "status", "phase"), dig(pod, "spec", "restartPolicy", default="Always")) == ("Failed", "Always")


def _time_of(event: Object) -> float:
    seen = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return parse_time(seen or event["metadata"].get("creationTimestamp")) or 0


def updated_causes(report: Report, live: Object, found: Sequence[Cause], now: float) -> tuple[Cause, ...]:
    """A Job that fails deletes its running pods, and so the evidence."""
    is_cleaned_up = report.failed and not found and GroupKind.of(live) == JOB.group_kind
    return report.causes if is_cleaned_up else grouped(found, report.causes, now)


def grouped(found: Sequence[Cause], previous: Collection[Cause], now: float) -> tuple[Cause, ...]:
    """Equal causes as one, the most widespread first. One that persists keeps its words, and so costs no write."""
    # A kubelet gives the detail in only some of the states that it cycles through.
    details = {cause.headline: cause.detail for cause in (*previous, *found) if cause.detail}
    groups: dict[tuple[object, ...], list[Cause]] = {}
    for cause in found:
        detailed = replace(cause, detail=cause.detail or details.get(cause.headline, ""))
        groups.setdefault(detailed.identity, []).append(detailed)
    known = {cause.identity: cause for cause in previous}
    began = {cause.headline: cause.since for cause in previous}
    causes = [
        replace(
            first,
            detail=known.get(identity, first).detail,
            pods=first.pods + sum(other.pods for other in others),
            since=began.get(first.headline) or format_time(now),
        )
        for identity, (first, *others) in groups.items()
    ]
    return tuple(sorted(causes, key=lambda cause: (cause.outdated, bool(cause.pods), -cause.pods))[:_MAX_CAUSES])
