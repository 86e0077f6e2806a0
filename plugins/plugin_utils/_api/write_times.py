"""Reads when a field was written, from the time that the API server stamps on each entry of `managedFields`."""

from .editing import with_list
from .managed_fields import FieldSet, entries_owning, with_fields
from .objects import Object
from .times import parse_time

RENEWAL = ("spec", "renewTime")
PROBE = ("status", "flotilla", "lastProbeTime")


def written_by(obj: Object, field: tuple[str, ...]) -> float | None:
    """A time by which the field had its present value. A stamp is rounded down, so this is the end of its second."""
    stamps = (parse_time(entry.get("time")) for entry in entries_owning(obj, *field))
    return min((stamp + 1 for stamp in stamps if stamp is not None), default=None)


def with_stamp_only(obj: Object, field: tuple[str, ...]) -> Object:
    """`obj` with no more of its `managedFields` than `written_by` needs."""
    entries = [
        with_fields({"time": entry.get("time")}, FieldSet().under(*field)) for entry in entries_owning(obj, *field)
    ]
    return {**obj, "metadata": with_list(obj["metadata"], "managedFields", entries)}
