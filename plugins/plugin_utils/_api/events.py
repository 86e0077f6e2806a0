"""What a Kubernetes Event says, apart from the object that it is about."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Event:
    reason: str
    message: str
    is_warning: bool = True
