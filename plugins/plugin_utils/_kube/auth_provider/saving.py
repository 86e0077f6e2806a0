"""Writes refreshed tokens back to the kubeconfig that defines their user."""

import errno
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ..files import replace_file

_TEXT = "tag:yaml.org,2002:str"


def save_tokens(path: Path, user: str, tokens: Mapping[str, str]) -> None:
    """Edits YAML's nodes, so that every other value stays as it was spelt. Raises OSError."""
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    try:
        document: Any = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        entry = next(each for each in _child(document, "users").value if _child(each, "name").value == user)
        config = _child(entry, "user", "auth-provider", "config")
    except (yaml.YAMLError, AttributeError, StopIteration, TypeError, ValueError):
        raise OSError(None, "the user's config is not spelt out in it") from None
    config.value = [(key, value) for key, value in config.value if key.value not in tokens]
    config.value += [(_quoted(name), _quoted(value)) for name, value in tokens.items()]
    replace_file(path, yaml.serialize(document, width=sys.maxsize, allow_unicode=True), like=path.stat())


def _child(node: yaml.Node, *keys: str) -> yaml.Node:
    for wanted in keys:
        node = next(value for key, value in node.value if key.value == wanted)
    return node


def _quoted(text: str) -> yaml.Node:
    """In a way that keeps a JSON file JSON."""
    return yaml.ScalarNode(_TEXT, text, style='"')
