"""The reason, message and type of a Kubernetes Event, without the object that it is about."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Event:
    reason: str
    message: str
    is_warning: bool = True
