"""Why a server refused a write, with the cause first.

A server puts the offending value before the cause, and that value can be a whole pod template.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from .._api.objects import Object, dig

_MAX_CAUSES = 5
_MAX_PROBLEM_CHARACTERS = 350
_MAX_VALUE_CHARACTERS = 80

_WITH_VALUE = re.compile(r"(Invalid value|Unsupported value|Too many): ")
# In a value as Go or JSON prints it: a string, a bracket, or what ends the value outside of both.
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{\[(]|[}\])]|: ')
_IMMUTABLE = re.compile(
    r"immutable|(may|must|can) ?not (be )?(chang|modif|updat|add or remove)|updates to .* are forbidden"
    r"|can only be modified",
    re.IGNORECASE,
)


def says_immutable(text: str) -> bool:
    """Kubernetes has no reason code for it, and a dozen wordings."""
    return bool(_IMMUTABLE.search(text))


@dataclass(frozen=True, slots=True)
class FieldCause:
    """One field that failed validation."""

    FORBIDDEN: ClassVar[str] = "FieldValueForbidden"
    DUPLICATE: ClassVar[str] = "FieldValueDuplicate"
    REQUIRED: ClassVar[str] = "FieldValueRequired"

    field: str
    reason: str
    problem: str
    value: str = ""

    @property
    def is_immutable(self) -> bool:
        return says_immutable(self.problem)

    def __str__(self) -> str:
        problem = self.problem.partition("\n")[0]  # A diff may follow.
        if len(problem) > _MAX_PROBLEM_CHARACTERS:
            problem = f"{problem[:_MAX_PROBLEM_CHARACTERS]}..."
        text = f"{self.field}: {problem}" if self.field else problem
        return f"{text} ({self.value})" if 0 < len(self.value) <= _MAX_VALUE_CHARACTERS else text


def field_causes(status: Object, scrub: Callable[[str], str]) -> tuple[FieldCause, ...]:
    """Those of a Status that come from validation. An admission policy's cause has no reason."""
    causes = []
    for cause in dig(status, "details", "causes", default=()):
        if (reason := str(dig(cause, "reason", default=""))).startswith("FieldValue"):
            field = str(cause.get("field") or "").replace("<nil>", "")
            causes.append(FieldCause(field, reason, *_split(scrub(str(cause.get("message", ""))))))
    return tuple(dict.fromkeys(causes))


def cause_first(causes: Sequence[FieldCause]) -> str:
    more = [f"and {len(causes) - _MAX_CAUSES} more"] if len(causes) > _MAX_CAUSES else []
    return "; ".join([*map(str, causes[:_MAX_CAUSES]), *more])


def _split(message: str) -> tuple[str, str]:
    """`Invalid value: {...}: field is immutable` as the problem and the value."""
    if not (prefix := _WITH_VALUE.match(message)):
        return message, ""
    depth = 0
    for token in _TOKEN.finditer(message, prefix.end()):
        if token[0] == ": " and depth == 0:
            return message[token.end() :], message[: token.start()]
        depth += (token[0] in "{[(") - (token[0] in "}])")
    return message, ""
