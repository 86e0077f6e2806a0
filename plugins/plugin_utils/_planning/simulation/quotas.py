"""Simulates the quota controller: the standalone Works as they would be once it has run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..._api.kinds.works import Work
from ..._api.objects import Object, ObjectKey
from ..._api.times import format_time
from ..features.quotas.assignments import as_stored, plan_assignments, quota_of
from ..state.snapshot import Snapshot


def with_assignments(standalone: Iterable[Work], snapshot: Snapshot) -> Iterator[Work]:
    """A Work whose quota is missing stays as it is."""
    by_quota: dict[ObjectKey, list[Work]] = {}
    for work in standalone:
        if key := quota_of(work.stored):
            by_quota.setdefault(key, []).append(work)
        else:
            yield work
    quotas = {quota.key: quota for listed in snapshot.quotas.values() for quota in listed}
    for key in sorted(by_quota.keys() - quotas.keys()):
        yield from by_quota[key]
    for key, quota in sorted(quotas.items()):
        plan = plan_assignments(quota, by_quota.get(key, ()), snapshot)
        edited = {work.cluster: _edited(work, plan.present.get(work.cluster), key) for work in plan.outdated}
        deleted = {work.cluster: _deleted(work, snapshot.now) for work in plan.dropped}
        yield from {**plan.present, **edited, **deleted}.values()


def _edited(wanted: Work, present: Work | None, quota: ObjectKey) -> Work:
    stored: Object = present.stored if present else as_stored(wanted, quota)
    metadata = stored["metadata"] | {"generation": stored["metadata"].get("generation", 0) + 1}
    return replace(wanted, stored={**stored, "metadata": metadata})


def _deleted(work: Work, now: float) -> Work:
    metadata = work.stored["metadata"] | {"deletionTimestamp": format_time(now)}
    return replace(work, stored={**work.stored, "metadata": metadata})
