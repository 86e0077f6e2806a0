"""Reads what `helm template` prints."""

import re

import yaml

from ..._api.errors import InvalidInput
from ..._api.manifests import Manifest, read_manifests

_SOURCE = re.compile(rb"^---\n# Source: (.*)\n", re.MULTILINE)
_FROM_CRDS_FOLDER = re.compile(r"chart [^/]+(/charts/[^/]+)*/crds/")


def rendered_manifests(output: bytes) -> list[Manifest]:
    """Each has the chart's file as its source."""
    head, *rest = _SOURCE.split(output)
    files = [(b"output", head), *zip(rest[::2], rest[1::2], strict=True)]
    return [manifest for name, text in files for manifest in _read(text, f"chart {name.decode(errors='replace')}")]


def is_from_crds_folder(manifest: Manifest) -> bool:
    return bool(_FROM_CRDS_FOLDER.match(manifest.source))


def _read(text: bytes, source: str) -> list[Manifest]:
    try:
        return read_manifests(text, source)
    except InvalidInput as error:
        try:
            return read_manifests(_without_repeated_keys(text), source)
        except (InvalidInput, RecursionError, yaml.YAMLError):
            raise error from None


def _without_repeated_keys(text: bytes) -> str:
    """Many charts write a label twice. Helm keeps the last, and their users cannot correct them.

    A repeated key at the top stays an error: there it means that a `---` is missing, and an object would be lost.
    """
    roots = list(yaml.compose_all(text, Loader=yaml.SafeLoader))
    pending, seen = [inner for root in roots for inner in _children(root)], set()
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            if isinstance(node, yaml.MappingNode):
                node.value = list({str(key.value): (key, value) for key, value in node.value}.values())
            pending += _children(node)
    rewritten: str = yaml.serialize_all(roots, Dumper=yaml.SafeDumper)
    return rewritten


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [value for _key, value in node.value]
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []
