"""Validation errors for single fields. They never repeat the value, which may be a secret."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from .errors import InvalidInput

FieldPath: TypeAlias = tuple[str | int, ...]

_MAX_ERRORS = 10
_MAX_ENTRIES = 20
_MAX_STEPS = 16
_MAX_STEP_LENGTH = 80
_TYPE_NAMES = {
    dict: "a mapping",
    list: "a list",
    str: "a string",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    type(None): "null",
}


class FieldError(NamedTuple):
    path: FieldPath
    problem: str

    def __str__(self) -> str:
        steps = "".join(map(_step, self.path[:_MAX_STEPS])).removeprefix(".")
        more = "..." if len(self.path) > _MAX_STEPS else ""
        return f"{steps}{more}: {self.problem}" if steps else self.problem


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    short = step[:_MAX_STEP_LENGTH]
    return f".{short}" if re.fullmatch(r"[-\w]+", short) else f"[{short!r}]"


def refusal(subject: str, errors: Sequence[FieldError]) -> InvalidInput:
    if len(errors) == 1:
        return InvalidInput(f"{subject}: {errors[0]}")
    return InvalidInput("\n  ".join([f"{subject}:", *first_of(errors, _MAX_ERRORS)]))


def wrong_type(path: FieldPath, wanted: str, value: object) -> FieldError:
    advice = "; put it in quotes" if wanted == "a string" and isinstance(value, int | float) else ""
    return FieldError(path, f"must be {wanted}, not {_TYPE_NAMES.get(type(value), 'this')}{advice}")


def unknown_field(path: FieldPath, known: Iterable[str]) -> FieldError:
    return FieldError(path, f"unknown field{did_you_mean(str(path[-1]), known)}")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause to end a message with, or "" where nothing is close."""
    by_lower_case = {each.lower(): each for each in known}
    closest = difflib.get_close_matches(word[:_MAX_STEP_LENGTH].lower(), by_lower_case, n=1, cutoff=0.7)
    return f"; did you mean {by_lower_case[closest[0]]}?" if closest else ""


def explain(entries: Sequence[object]) -> str:
    """A list for a message, one entry to a line."""
    return "\n".join(f"- {line}" for line in first_of(entries, _MAX_ENTRIES))


def by_cluster(messages: Mapping[str, str]) -> str:
    """One line, naming together the clusters that have the same thing to say."""
    clusters: dict[str, list[str]] = {}
    for name in sorted(messages):
        clusters.setdefault(messages[name], []).append(name)
    return "; ".join(f"{', '.join(group)}: {message}" for message, group in clusters.items())


def listing(entries: Sequence[object], most: int = 3) -> str:
    return ", ".join(first_of(entries, most))


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 workload" or "2 workloads"."""
    return f"{count} {noun if count == 1 else plural or f'{noun}s'}"


def first_of(entries: Sequence[object], most: int) -> list[str]:
    lines = [str(entry) for entry in entries[:most]]
    return [*lines, f"and {len(entries) - most} more"] if len(entries) > most else lines


def refuse(errors: Sequence[str], outcome: str = "Nothing was written.") -> None:
    """Raises if there is any error."""
    if errors:
        raise InvalidInput(f"The input is not valid. {outcome}\n{explain(errors)}")
