"""A custom object against a CRD that no server has yet."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.openapi import structural_errors
from support.api import ref

SPEC = {
    "type": "object",
    "required": ["size", "mode"],
    "properties": {
        "size": {"type": "integer"},
        "mode": {"type": "string", "enum": ["fast", "safe"], "default": "safe"},
        "port": {"x-kubernetes-int-or-string": True},
        "parts": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}}}},
        "tags": {"type": "object", "additionalProperties": {"type": "string"}},
        "extra": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    },
}
SCHEMA = {"openAPIV3Schema": {"type": "object", "properties": {"spec": SPEC}}}
CRD = {"spec": {"versions": [{"name": "v0"}, {"name": "v1", "schema": SCHEMA}]}}


@pytest.mark.parametrize(
    ("spec", "errors"),
    [
        ({"size": 1, "port": "http", "tags": {"a": "b"}, "extra": {"any": [1]}, "parts": None}, []),
        ({"sise": 1}, ["spec.sise: unknown field; did you mean size?", "spec.size: is required"]),
        ({"size": True}, ["spec.size: must be a number, not a boolean"]),
        ({"size": 1, "mode": "slow"}, ["spec.mode: must be one of fast, safe"]),
        ({"size": 1, "parts": [{}, {"colour": "x"}]}, ["spec.parts[1].colour: unknown field"]),
        ({"size": 1, "tags": {"a": []}}, ["spec.tags.a: must be a string, not a list"]),
    ],
)
def test_errors_are_found_and_what_the_schema_leaves_open_passes(spec, errors):
    widget = ref("example.com/v1", "Widget", "a") | {"spec": spec}
    assert list(map(str, structural_errors(widget, CRD))) == errors
