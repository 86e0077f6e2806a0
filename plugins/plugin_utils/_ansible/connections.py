"""Turns a task's options into the settings of a connection."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._api.errors import InvalidInput
from .._api.objects import Object
from .._kube.credentials import Connection

_SAME_NAME = (
    *("context", "host", "api_key", "username", "password", "client_cert", "client_key", "ca_cert", "validate_certs"),
    *("proxy", "no_proxy", "proxy_headers", "impersonate_user", "impersonate_groups", "persist_config"),
)


def hub_connection(options: Mapping[str, Any], environment: Mapping[str, str]) -> Connection:
    """For a module with the fragment `flotilla.kube.hub`."""
    settings = Connection(kubeconfig_option(options, "kubeconfig"), environment=environment)
    return replace(settings, **{name: options[name] for name in _SAME_NAME})


def kubeconfig_option(options: Mapping[str, Any], name: str) -> str | Object | None:
    """A kubeconfig's content, or its paths joined as in KUBECONFIG."""
    value = options[name]
    if value is None or isinstance(value, dict):
        return value
    paths = value if isinstance(value, list) else [value]
    # An empty value is most likely an unset variable, and must not fall back to whatever ~/.kube/config leads to.
    if not paths or not all(isinstance(path, str) and path for path in paths):
        raise InvalidInput(f"{name} must be a path, a list of paths or a dictionary, and not be empty.")
    return os.pathsep.join(paths)
