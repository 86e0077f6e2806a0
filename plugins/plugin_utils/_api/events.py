"""The reason, message and type of a Kubernetes Event, without the object that it is about."""

from dataclasses import dataclass

_WITHHELD = "see its status; the cause is not repeated here, since it is about a Secret"


@dataclass(frozen=True, slots=True)
class Event:
    reason: str
    message: str
    is_warning: bool = True


def cause_to_publish(message: str, about_a_secret: bool) -> str:
    """Far more people may read Events than Works, and a script's error can quote what it was given."""
    return _WITHHELD if about_a_secret else message
