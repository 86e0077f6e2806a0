"""Edits that copy only what changes."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.editing import updated
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Report
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.patches import merge_diff

REPORT = Report({"name": "web"}, reason="starting")


def test_a_view_is_copied_only_if_a_field_changes():
    assert updated(REPORT, identifier={"name": "web"}, reason="starting") is REPORT
    assert updated(REPORT, reason="starting", receipt="1") == Report({"name": "web"}, reason="starting", receipt="1")


@pytest.mark.parametrize(
    ("old", "new", "patch"),
    [
        ({"a": {"b": "1"}}, {"a": {"b": "1"}}, {}),
        ({"a": {"b": 1}}, {"a": {"b": True}}, {"a": {"b": True}}),
        ({"a": [0], "b": "x"}, {"a": [False], "b": "x"}, {"a": [False]}),
    ],
)
def test_a_patch_tells_numbers_from_booleans(old, new, patch):
    assert repr(merge_diff(old, new)) == repr(patch)
