"""Checks the annotations that direct a release. One that is misspelt or ignored could delete data, or spread it."""

import difflib
from collections.abc import Collection, Iterator, Sequence

from ..._api import names
from ..._api.field_errors import did_you_mean, listing, refuse
from ..._api.kinds.applications import only_on, wave_of
from ..._api.objects import Object, annotations_of, labels_of
from ..admission.checks import ApplyItem

_MAX_WAVE = 2**31 - 1
_DIRECTIVES = (names.ONLY_ON_ANNOTATION, names.PRUNE_ANNOTATION, names.RECREATE_ANNOTATION, names.WAVE_ANNOTATION)


def annotation_problems(template: Object, members: Collection[str]) -> Iterator[str]:
    """For a task with a name."""
    annotations = annotations_of(template)
    for name in annotations:
        if name not in _DIRECTIVES and (meant := _directive_like(name)):
            yield f"the annotation {name} is unknown; did you mean {meant}?"
    for name in labels_of(template):
        if meant := _directive_like(name):
            yield f"the label {name} has no effect; give the annotation {meant}"
    if not _has_valid_wave(template):
        yield f'its wave must be a whole number in quotes, such as {names.WAVE_ANNOTATION}: "-1"'
    if annotations.get(names.PRUNE_ANNOTATION, "true") not in ("true", "false"):
        yield f'the annotation {names.PRUNE_ANNOTATION} must be "true" or "false", in quotes'
    for name in sorted(only_on(template) or ()):
        if not name:
            yield f"the annotation {names.ONLY_ON_ANNOTATION} must name members, with commas between them"
        elif name not in members:
            yield f"{names.ONLY_ON_ANNOTATION}: no member is named {name}{did_you_mean(name, members)}"


def check_unnamed(items: Sequence[ApplyItem]) -> list[str]:
    """Refuses a limit to some members, which only an application keeps. Returns the warnings."""
    advice = f"{names.ONLY_ON_ANNOTATION} counts only in an application; give the task a name, or remove it"
    refuse([f"{item}: {advice}" for item in items if only_on(item.body) is not None])
    waved = [item.key for item in items if names.WAVE_ANNOTATION in annotations_of(item.body)]
    return [f"{names.WAVE_ANNOTATION} has no effect in a task without a name: {listing(waved)}."] if waved else []


def _directive_like(name: str) -> str:
    """The prefix and the word must each be close, so that no other name of ours, or of another tool, counts."""

    def is_close(given: str, wanted: str) -> bool:
        return bool(difflib.get_close_matches(given.lower(), [wanted], cutoff=0.75))

    parts = name.split("/")
    alike = (each for each in _DIRECTIVES if len(parts) == 2 and all(map(is_close, parts, each.split("/"))))
    return next(alike, "")


def _has_valid_wave(template: Object) -> bool:
    try:
        return abs(wave_of(template)) <= _MAX_WAVE
    except ValueError:
        return False
