"""Cron schedules, in the syntax of a Kubernetes CronJob."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ..errors import FlotillaError, InvalidInput

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


@dataclass(frozen=True, slots=True)
class CronSchedule:
    """A cron expression in a time zone. Its methods raise InvalidInput if either is wrong."""

    expression: str
    time_zone: str = ""

    def __str__(self) -> str:
        return f"{self.expression} {self.time_zone or 'UTC'}"

    def next_after(self, time: float) -> float:
        try:
            from cronsim import CronSim, CronSimError
        except ImportError:
            raise FlotillaError("Python lacks cronsim. Install the collection's requirements.txt.") from None
        try:
            firings = CronSim(_five_fields(self.expression), datetime.fromtimestamp(time, zone_named(self.time_zone)))
            # In an hour that the clocks repeat, the first may lie in the past.
            return next(seconds for firing in firings if (seconds := firing.timestamp()) > time)
        except CronSimError as error:
            raise InvalidInput(f"{self.expression!r} is not a schedule: {str(error).lower()}") from None
        except StopIteration:
            raise InvalidInput(f"{self.expression!r} never fires") from None

    def last_between(self, start: float, end: float) -> float | None:
        """The latest firing from `start` to `end`. It bisects, since months of firings may lie between."""
        latest, bound = self.next_after(start - 1), end
        if latest > end:
            return None
        while self.next_after(latest) <= end:
            middle = (latest + bound) / 2
            later = self.next_after(middle)
            latest, bound = (later, max(bound, later)) if later <= end else (latest, middle)
        return latest


def zone_named(name: str) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(f"{name!r} is not a time zone, such as Europe/Amsterdam") from None


def _five_fields(expression: str) -> str:
    fields = _MACROS.get(expression.strip(), expression).replace("?", "*").split()
    if len(fields) != 5:
        raise InvalidInput(f"{expression!r} is not a schedule: give five fields, such as '30 8 * * 1-5'")
    minute, hour, day, month, weekday = fields
    # For Kubernetes a day with a step is restricted, so either day field may match. cronsim goes by the star.
    day, weekday = (field.removesuffix("/1") if field == "*/1" else field for field in (day, weekday))
    return " ".join((minute, hour, day.replace("*/", "1-31/"), month, weekday.replace("*/", "0-6/")))
