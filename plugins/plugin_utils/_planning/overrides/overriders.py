"""Karmada's seven overriders, and ours. Each changes, in place, a manifest that is already a private copy.

One that does not fit raises. Where Karmada goes on in silence, it returns what it has skipped instead.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from ..._api.expressions import Evaluator, ExpressionError
from ..._api.kinds.policies import Match
from ..._api.objects import Object, canonical
from .containers import override_images, override_words
from .embedded import dump_json, dump_yaml, load_json, load_yaml
from .json_patch import Inapplicable, patched, read
from .skips import Skip

Overrider: TypeAlias = Callable[[Object, Object], list[Skip] | None]


def _metadata(field: str, manifest: Object, overrider: Object) -> list[Skip]:
    before = manifest["metadata"].get(field) or {}
    given = overrider.get("value") or {}
    after = dict(before)
    if overrider["operator"] == "add":
        after |= given
    elif overrider["operator"] == "replace":
        after |= {key: value for key, value in given.items() if key in before}
    elif overrider["operator"] == "remove":
        after = {key: value for key, value in before.items() if key not in given}
    if after != before:
        manifest["metadata"][field] = after
    operator = overrider["operator"]
    absent = sorted(given.keys() - before.keys()) if operator != "add" else ()
    needs = Match.KIND if operator == "remove" else Match.NONE
    return [Skip(f"there is no {field.removesuffix('s')} {key} to {operator}", needs) for key in absent]


def _field(manifest: Object, overrider: Object) -> None:
    path = overrider["fieldPath"]
    text = read(manifest, path)
    if not isinstance(text, str):
        raise Inapplicable(f"{path} does not hold a string")
    if bool(overrider.get("json")) == bool(overrider.get("yaml")):
        raise Inapplicable("exactly one of json and yaml must be given")
    load, dump = (load_yaml, dump_yaml) if overrider.get("yaml") else (load_json, dump_json)
    try:
        document = load(text)
        for step in overrider.get("yaml") or overrider["json"]:
            document = patched(document, step["operator"], step["subPath"], _value(step))
        patched(manifest, "replace", path, dump(document))
    except Inapplicable as cause:
        raise Inapplicable(f"in {path}, {cause}") from None
    except RecursionError:
        raise Inapplicable(f"the text in {path} is nested too deeply") from None


def _plaintext(manifest: Object, overrider: Object) -> None:
    result = patched(manifest, overrider["operator"], overrider["path"], _value(overrider))
    if result is not manifest:
        manifest.clear()
        manifest.update(result if isinstance(result, dict) else {})


def jinja(evaluator: Evaluator, manifest: Object, overrider: Object) -> None:
    try:
        value = evaluator.expand(overrider.get("value"))
    except ExpressionError as error:
        raise Inapplicable(f"in the value for {overrider['path']}, {error}") from None
    _plaintext(manifest, {**overrider, "value": value})


def _value(step: Object) -> Any:
    """A copy, with its keys in the order in which a hub stores them, so that a plan from files gives the same text."""
    return json.loads(canonical(step.get("value")))


OVERRIDERS: dict[str, Overrider] = {
    "imageOverrider": override_images,
    "commandOverrider": partial(override_words, "command"),
    "argsOverrider": partial(override_words, "args"),
    "labelsOverrider": partial(_metadata, "labels"),
    "annotationsOverrider": partial(_metadata, "annotations"),
    "fieldOverrider": _field,
    "plaintext": _plaintext,
}
"""Karmada's, in the order in which they are applied, whatever their order in the rule."""
