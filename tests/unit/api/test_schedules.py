"""Cron schedules mean what they do in a CronJob."""

from __future__ import annotations

import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.autoscaling.schedules import CronSchedule
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time, parse_time

AMSTERDAM = "Europe/Amsterdam"


@pytest.mark.parametrize(
    ("expression", "zone", "after", "firing"),
    [
        ("*/1 * * * *", "", "2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z"),
        ("30 8 * * MON-FRI", "", "2026-01-03T00:00:00Z", "2026-01-05T08:30:00Z"),
        ("30 8 ? * *", AMSTERDAM, "2026-07-01T00:00:00Z", "2026-07-01T06:30:00Z"),
        ("@weekly", "", "2026-01-01T00:00:00Z", "2026-01-04T00:00:00Z"),
        # Either day field may match, unless one is a plain star.
        ("0 0 */10 * 5", "", "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"),
        ("0 0 */1 * 6", "", "2026-01-01T00:00:00Z", "2026-01-03T00:00:00Z"),
        # A time that the clocks skip fires at the jump, and one that they repeat fires once.
        ("30 2 * * *", AMSTERDAM, "2026-03-29T00:00:00Z", "2026-03-29T01:00:00Z"),
        ("30 2 * * *", AMSTERDAM, "2026-10-25T00:00:00Z", "2026-10-25T00:30:00Z"),
        ("30 2 * * *", AMSTERDAM, "2026-10-25T01:10:00Z", "2026-10-26T01:30:00Z"),
    ],
)
def test_the_next_firing(expression, zone, after, firing):
    assert format_time(CronSchedule(expression, zone).next_after(parse_time(after))) == firing


@pytest.mark.parametrize(
    ("expression", "zone"),
    [
        *((each, "") for each in ("* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *", "@every 1m", "TZ=UTC @daily")),
        *(("@daily", zone) for zone in ("Mars/Olympus", "Europe", "../UTC")),
    ],
)
def test_what_is_no_schedule_is_refused(expression, zone):
    with pytest.raises(InvalidInput):
        CronSchedule(expression, zone).next_after(0)


@pytest.mark.parametrize("expression", ["*/20 * * * *", "30 2 * * *", "0 9-17 * * 1-5", "0 0 1 * *"])
def test_the_latest_firing_is_the_one_that_stepping_finds(expression):
    schedule, chance = CronSchedule(expression, AMSTERDAM), random.Random(1)
    for change in ("2026-03-29T01:00:00Z", "2026-10-25T01:00:00Z") * 5:
        start = parse_time(change) - chance.randrange(200_000)
        end, latest, time = start + chance.randrange(400_000), None, start - 1
        while (time := schedule.next_after(time)) <= end:
            latest = time
        assert schedule.last_between(start, end) == latest
