"""Objects of well-known custom kinds, which are named here by their kind alone."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.registry import Interpreters
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.well_known.catalog import CATALOG
from support.api import ref

GROUPS = {kind: group for group, kind in CATALOG}


def custom(kind, spec=None, status=None, namespace="shop", **metadata):
    obj = ref(f"{GROUPS[kind]}/v1", kind, "web", namespace)
    obj["metadata"] |= {"generation": 2, **metadata}
    return obj | {"spec": spec or {}} | ({} if status is None else {"status": status})


def interpreter_of(obj, scale=None):
    scales = {(GROUPS[obj["kind"]], obj["kind"]): (scale, ".status.replicas")} if scale else {}
    return Interpreters([], LuaPool(), scales).of(obj["apiVersion"], obj["kind"])


def pod(cpu="1", **spec):
    return {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}], **spec}}


def conditions(**states):
    """Each is a status, with a reason after a colon."""
    parts = {name: state.partition(":") for name, state in states.items()}
    return {"conditions": [{"type": name, "status": each[0], "reason": each[2]} for name, each in parts.items()]}
