"""Secret data is masked in every spelling that a server gives it."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.redaction import MASK
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.redaction import scrub

SECRET = {"kind": "Secret", "data": {"a": "aHVudGVyMg=="}, "stringData": {"b": 'two\n"<lines>', "c": 4711, "d": "e"}}
WORK = {"kind": "Work", "spec": {"workload": {"manifests": [{"kind": "ConfigMap", "data": {"a": "public"}}, SECRET]}}}


@pytest.mark.parametrize(
    "echo",
    ["aHVudGVyMg==", "hunter2", 'two\n"<lines>', r"two\n\"<lines>", r"two\\n\\\"\\u003clines\\u003e", "4711", "e"],
)
def test_a_secret_inside_a_work_is_masked_and_the_rest_stays(echo):
    assert scrub(f"the value {echo} beside public", WORK) == f"the value {MASK} beside public"


def test_a_quoted_object_is_masked_even_if_the_request_did_not_hold_it():
    said = r'patch: Invalid value: "{\"data\":{\"a\":\"c3RvcmVk\"}}": unknown field "date"'
    assert scrub(said, None) == f'patch: Invalid value: "{MASK}": unknown field "date"'
