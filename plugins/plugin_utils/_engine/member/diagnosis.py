"""Keeps the causes of a member's troubled copies up to date.

A pod's trouble changes nothing in its workload, so no event announces it. Watching every pod would cost a healthy
member dearly, so the pods of a copy that stays in trouble are polled instead.
"""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import replace

from ..._api.kinds.works import Report
from ..._api.objects import Object, ObjectKey
from ..._api.times import parse_time
from ..._fleet.causes import read_causes
from ..._kube.client import Client
from ..._kube.errors import Unreachable
from ..._planning.member.causes import is_in_trouble, updated_causes

# Every new copy is progressing for a moment.
_GRACE_SECONDS = 5.0
_MAX_INTERVAL_SECONDS = 15.0
# Among many troubled Works, each waits longer, so that a member is asked about one a second.
_SECONDS_FOR_EACH = 1.0


class Diagnosis:
    """Adds causes to the reports of one member. `requeue_after` takes a Work's name and a delay."""

    def __init__(self, clock: Callable[[], float], requeue_after: Callable[[str, float], None]) -> None:
        self._clock = clock
        self._requeue_after = requeue_after
        # By Work, when the pods of each troubled copy were last read.
        self._last_read: dict[str, dict[ObjectKey, float]] = {}

    def forget(self, work: str) -> None:
        self._last_read.pop(work, None)

    async def explained(self, member: Client, work: str, live: Object, report: Report, previous: Report) -> Report:
        # The pods of a run that has ended are read once, before the member cleans them up.
        if not is_in_trouble(report, live) or (report.finished and previous.finished):
            self._forget_copy(work, report.key)
            return report
        last_read = self._last_read.setdefault(work, {})
        since_read = time.monotonic() - last_read.setdefault(report.key, -math.inf)
        age = self._clock() - (parse_time(report.health_since) or 0)
        interval = max(_GRACE_SECONDS, min(age / 4, _MAX_INTERVAL_SECONDS), len(self._last_read) * _SECONDS_FOR_EACH)
        delay = interval - min(age, since_read)
        # A failure ends waits and rollouts, so it must bring its cause along. And no cause from before is passed off
        # as this run's, or as part of a newer status.
        is_urgent = (report.failed or bool(report.causes)) and (report != previous or since_read == math.inf)
        if is_urgent or delay <= 0:
            with contextlib.suppress(Unreachable):  # The probe reports that, and no cause counts meanwhile.
                found = await read_causes(member, live)
                report = replace(report, causes=updated_causes(report, live, found, self._clock()))
            last_read[report.key], delay = time.monotonic(), interval
        self._requeue_after(work, delay)
        return report

    def _forget_copy(self, work: str, key: ObjectKey) -> None:
        copies = self._last_read.get(work, {})
        copies.pop(key, None)
        if not copies:
            self.forget(work)
