"""The overriders of containers: image, command and args."""

from collections.abc import Iterator
from typing import Any

from ..._api.kinds.policies import Match
from ..._api.objects import Object, dig
from .images import Image
from .json_patch import Inapplicable, expanded, patched, read
from .skips import Skip

# As in Karmada, a CronJob is not among them, and init containers are never touched.
_POD_SPECS = {
    "Pod": ("spec",),
    **dict.fromkeys(("DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"), ("spec", "template", "spec")),
}
_MAIN_IMAGES = "containers/*/image"
_OTHER_IMAGES = ("initContainers/*/image", "volumes/*/image/reference")


def override_images(manifest: Object, overrider: Object) -> list[Skip]:
    edit = (overrider["component"], overrider["operator"], overrider.get("value") or "")
    pattern = dig(overrider, "predicate", "path")
    if pattern is None:
        paths = [f"{path}/image" for path, _container in _containers(manifest)]
        skips = list(_images_left_out(manifest, edit, paths))
    else:
        paths = expanded(manifest, pattern) if "/*/" in pattern else [pattern]
        skips = [] if paths else [Skip(f"there is nothing at {pattern}", Match.NAME)]
    results = []
    for path in paths:
        if (image := Image.parse(read(manifest, path))) is None:
            raise Inapplicable(f"{path} does not hold a valid image reference")
        if edited := image.edited(*edit):
            patched(manifest, "replace", path, str(edited))
        else:
            skips.append(Skip(f"{path} stays, since the result would be neither a tag nor a digest"))
        results.append(edited == image)
    if overrider["operator"] == "remove" and results and all(results):
        skips.append(Skip(f"no image has a {overrider['component']} to remove", Match.KIND))
    return skips


def _images_left_out(manifest: Object, edit: tuple[str, str, str], reached: list[str]) -> Iterator[Skip]:
    """A registry is meant for all that a pod pulls. A repository or a tag hardly is for its init containers."""
    pods = list(_pod_specs(manifest.get("spec"), "/spec"))
    if not pods:
        yield Skip("the object has no containers, so it needs a predicate", Match.KIND)
    places = (_MAIN_IMAGES, *(_OTHER_IMAGES if edit[0] == "Registry" else ()))
    for pattern in (f"{pod}/{place}" for pod in pods for place in places):
        for path in expanded(manifest, pattern):
            image = Image.parse(read(manifest, path))
            if path not in reached and image and image.edited(*edit) != image:
                yield Skip(f"only a predicate reaches {pattern}", unless_changed=path)


def override_words(field: str, manifest: Object, overrider: Object) -> list[Skip]:
    name, given = overrider["containerName"], overrider.get("value") or []
    named = [(path, container) for path, container in _containers(manifest) if container.get("name") == name]
    skips = [] if named else [_why_not_found(manifest, name)]
    for path, container in named:
        words = container.get(field) or []
        if not isinstance(words, list):
            raise Inapplicable(f"{path}/{field} is not a list")
        if overrider["operator"] == "add":
            words = [*words, *given]
        elif overrider["operator"] == "remove":
            absent = (index for index, word in enumerate(given) if word not in words)
            skips += (Skip(f"value[{index}] is not in the {field} of {name}", Match.KIND) for index in absent)
            words = [word for word in words if word not in given]
        container[field] = words
    return skips


def _why_not_found(manifest: Object, name: str) -> Skip:
    pods = list(_pod_specs(manifest.get("spec"), "/spec"))
    for pattern in (f"{pod}/{place}/*/name" for pod in pods for place in ("containers", "initContainers")):
        for path in expanded(manifest, pattern):
            if read(manifest, path) == name:
                return Skip(f"only plaintext reaches the container {name}, at {path.removesuffix('/name')}")
    return Skip(f"there is no container {name}", Match.NONE if pods else Match.KIND)


def _containers(manifest: Object) -> Iterator[tuple[str, Object]]:
    spec = _POD_SPECS.get(manifest["kind"])
    containers = dig(manifest, *spec, "containers") if spec else None
    if spec and isinstance(containers, list):
        for index, container in enumerate(containers):
            if isinstance(container, dict):
                yield f"/{'/'.join(spec)}/containers/{index}", container


def _pod_specs(value: Any, path: str) -> Iterator[str]:
    """The paths of whatever has containers, in any kind."""
    if isinstance(dig(value, "containers"), list):
        yield path
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _pod_specs(inner, f"{path}/{str(step).replace('~', '~0').replace('/', '~1')}")
