"""Converts times, which are seconds since the epoch in memory and RFC 3339 in objects."""

from datetime import UTC, datetime


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def format_micro_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def parse_time(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None
