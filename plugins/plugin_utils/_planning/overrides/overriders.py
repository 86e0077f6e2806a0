"""Karmada's seven overriders, and ours. Each changes, in place, a manifest that is already a private copy."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..._api.expressions import Evaluator, ExpressionError
from ..._api.objects import Object, canonical, dig
from .embedded import dump_json, dump_yaml, load_json, load_yaml
from .images import override_image
from .json_patch import Inapplicable, patched, read

# As in Karmada, a CronJob is not among them, and init containers are never touched.
_POD_SPECS = {
    "Pod": ("spec",),
    **dict.fromkeys(("DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"), ("spec", "template", "spec")),
}


def _image(manifest: Object, overrider: Object) -> None:
    edit = (overrider["component"], overrider["operator"], overrider.get("value") or "")
    if overrider.get("predicate") is not None:
        paths = [overrider["predicate"]["path"]]
    else:
        paths = [f"{path}/image" for path, container in _containers(manifest)]
    for path in paths:
        patched(manifest, "replace", path, override_image(read(manifest, path), path, *edit))


def _words(field: str, manifest: Object, overrider: Object) -> None:
    given = overrider.get("value") or []
    for path, container in _containers(manifest):
        if container.get("name") != overrider["containerName"]:
            continue
        words = container.get(field) or []
        if not isinstance(words, list):
            raise Inapplicable(f"{path}/{field} is not a list")
        if overrider["operator"] == "add":
            words = [*words, *given]
        elif overrider["operator"] == "remove":
            words = [word for word in words if word not in given]
        container[field] = words


def _metadata(field: str, manifest: Object, overrider: Object) -> None:
    """Replacing or removing a key that is not there does nothing."""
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


def _containers(manifest: Object) -> Iterator[tuple[str, Object]]:
    spec = _POD_SPECS.get(manifest["kind"])
    containers = dig(manifest, *spec, "containers") if spec else None
    if spec and isinstance(containers, list):
        for index, container in enumerate(containers):
            if isinstance(container, dict):
                yield f"/{'/'.join(spec)}/containers/{index}", container


OVERRIDERS: dict[str, Callable[[Object, Object], None]] = {
    "imageOverrider": _image,
    "commandOverrider": partial(_words, "command"),
    "argsOverrider": partial(_words, "args"),
    "labelsOverrider": partial(_metadata, "labels"),
    "annotationsOverrider": partial(_metadata, "annotations"),
    "fieldOverrider": _field,
    "plaintext": _plaintext,
}
"""Karmada's, in the order in which they are applied, whatever their order in the rule."""
