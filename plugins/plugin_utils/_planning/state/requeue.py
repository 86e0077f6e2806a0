"""Collects the timers and probes to requeue on. No step is taken on a timer alone, without a status from this run."""

from collections.abc import Mapping

from ..._api.kinds.works import Work
from ..._api.objects import Object, dig
from .snapshot import Snapshot

# A probe comes well within this time, and a wait that is no longer is not worth a write.
_USUAL_WAIT_SECONDS = 15.0
_AWAITED = "it waits for a fresh observation of"


class RequeueHints:
    """Answers questions about time and freshness. Each "no" records the timer or probe to requeue on."""

    def __init__(self, snapshot: Snapshot, *works: Mapping[str, Work]) -> None:
        """Each of `works` is one workload's, by cluster. Without any, each stale Work on a member counts against it."""
        self.timers: dict[float, str] = {}
        self.probes: set[str] = set()
        self._snapshot = snapshot
        self._works = works
        # The clusters that were missed in this step, and from when that is worth telling.
        self._missed: dict[str, float] = {}

    def has_passed(self, time: float, event: str) -> bool:
        """`event` tells the user what happens at that time."""
        if time > self._snapshot.now:
            self.timers[time] = event
        return time <= self._snapshot.now

    def is_fresh(self, cluster: str, observed: float | None, since: float = 0) -> bool:
        snapshot = self._snapshot
        fresh = (observed or 0) >= max(since, snapshot.fresh_from(cluster))
        if not fresh:
            self.probes.add(cluster)
            due = 0 if cluster in snapshot.without_agent else max(since, snapshot.fresh_since) + _USUAL_WAIT_SECONDS
            self._missed[cluster] = min(due, self._missed.get(cluster, due))
        return fresh

    def are_seen(self, clusters: list[str], since: float = 0) -> bool:
        """Whether a probe of each has succeeded since then."""
        known = self._snapshot.clusters
        return not [name for name in clusters if not self.is_fresh(name, known[name].observations.seen, since)]

    def are_synced(self, clusters: list[str], since: float = 0) -> bool:
        """Whether the workload's Work on each has been compared with the member since then."""
        return not [name for name in clusters if not self._is_synced(name, since)]

    def begin_step(self) -> None:
        """What was missed so far is no part of the next explanation."""
        self._missed = {}

    def explanation(self, stored: Object | None) -> str:
        """The observations that were missed in this step, once they are overdue; otherwise "".

        What the `stored` condition tells already stays told, so that a new run does not take it back.
        """
        missed = self._missed
        if not missed:
            return ""
        due = min(missed.values())
        is_told = due == 0 or _AWAITED in dig(stored, "message", default="")
        if not (is_told or (self._snapshot.fresh_on is not None and self.has_passed(due, "a status falls overdue"))):
            return ""
        return f"{_AWAITED} {', '.join(map(self._named, sorted(missed)))}"

    def _is_synced(self, cluster: str, since: float) -> bool:
        if self._is_failing(cluster):
            self._missed[cluster] = 0  # No probe would help.
            return False
        times = self._snapshot.clusters[cluster].observations
        synced = [times.synced, *map(times.synced_for, self._work_names(cluster))]
        return self.is_fresh(cluster, min(each or 0 for each in synced), since)

    def _work_names(self, cluster: str) -> list[str]:
        if not self._works:
            return list(self._snapshot.clusters[cluster].observations.stale_works)
        return [works[cluster].name for works in self._works if cluster in works]

    def _is_failing(self, cluster: str) -> bool:
        return not self._snapshot.clusters[cluster].observations.failing_works.isdisjoint(self._work_names(cluster))

    def _named(self, cluster: str) -> str:
        if self._is_failing(cluster):
            return f"{cluster} (its Work's status cannot be brought up to date)"
        return f"{cluster} (its agent is not running)" if cluster in self._snapshot.without_agent else cluster
