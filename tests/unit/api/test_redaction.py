"""Secret data never shows, but which keys changed does."""

from __future__ import annotations

import json

from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.redaction import (
    CHANGED_MASK,
    MASK,
    redact,
    redact_change,
    redact_live,
)


def secret(name="db", **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}


def work(*manifests):
    return {"kind": "Work", "metadata": {"name": "w"}, "spec": {"workload": {"manifests": list(manifests)}}}


def test_secrets_are_masked_at_any_depth_and_other_data_is_not():
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": "plain"}}
    original = [work(secret(a="hidden") | {"stringData": {"b": "hidden"}}, config_map)]
    shown = json.dumps(redact(original))
    assert "hidden" not in shown and "plain" in shown
    assert "hidden" in json.dumps(original)


def test_copies_and_hashes_in_annotations_are_masked():
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "hidden", names.DIGEST_ANNOTATION: "hidden"}
    holder = work(secret(a="hidden"))
    holder["metadata"]["annotations"] = annotations
    assert "hidden" not in json.dumps(redact(holder))


def test_data_of_the_wrong_type_is_masked_too():
    assert redact(secret() | {"stringData": "hidden"})["stringData"] == MASK


def test_a_diff_differs_exactly_where_values_do_even_if_manifests_move():
    before, after = redact_change(
        work(secret(same="1", edited="2", dropped="3"), secret("other", same="9")),
        work(secret("other", same="9"), secret(same="1", edited="4", added="5")),
    )
    assert before == work(secret(same=MASK, edited=MASK, dropped=MASK), secret("other", same=MASK))
    assert after == work(secret("other", same=MASK), secret(same=MASK, edited=CHANGED_MASK, added=MASK))


def test_a_live_secret_keeps_only_the_annotations_that_are_known_to_hold_no_copy():
    annotations = {"kapp.k14s.io/original": "hidden", "checksum": "hidden", "meta.helm.sh/release-name": "shop"}
    expected = {"kapp.k14s.io/original": MASK, "checksum": MASK, "meta.helm.sh/release-name": "shop"}
    for obj, shown in ((secret(), expected), (work(secret(a="hidden")), expected), (work(), annotations)):
        obj["metadata"]["annotations"] = dict(annotations)
        assert redact_live(obj)["metadata"]["annotations"] == shown
        assert obj["metadata"]["annotations"] == annotations
