"""A cause: what a member's pods or Events say about why a copy does not run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ..objects import Object
from .stored_fields import read_fields, stored_as, write_fields

_NUMBER = re.compile(r"[0-9]+")


@dataclass(frozen=True, slots=True)
class Cause:
    """One kind of trouble, however many pods have it."""

    reason: str = stored_as("reason", "")
    """Kubernetes' own word, such as `ImagePullBackOff`."""
    message: str = stored_as("message", "")
    detail: str = stored_as("detail", "")
    """What the member said, where that cannot hold a Secret's value."""
    outdated: bool = stored_as("outdated", False)
    """The pods are of an earlier version of the copy."""
    pods: int = stored_as("pods", 0)
    pod: str = stored_as("pod", "")
    """The name of one of them."""
    since: str = stored_as("since", "")
    """When it was first seen in this version of the copy."""

    @classmethod
    def parse(cls, stored: Object) -> Self:
        return cls(**read_fields(cls, stored))

    def to_json(self) -> Object:
        return write_fields(self)

    @property
    def headline(self) -> tuple[bool, str, str]:
        return self.outdated, self.reason, self.message

    @property
    def identity(self) -> tuple[object, ...]:
        """The same for causes that differ only in their pods, or in a detail's counts and addresses."""
        return *self.headline, _NUMBER.sub("", self.detail)

    def __str__(self) -> str:
        reason = f"{self.reason} in an earlier version" if self.outdated else self.reason
        return ": ".join(filter(None, (reason, self.message, self.detail)))


def with_causes(state: str, causes: Iterable[Cause]) -> str:
    """It names no pod, so that members with the same trouble have the same words."""
    unsaid = "; ".join(str(cause) for cause in causes if not (cause.detail and cause.detail in state))
    return f"{state} ({unsaid})" if state and unsaid else state or unsaid
