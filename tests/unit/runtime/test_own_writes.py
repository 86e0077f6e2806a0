"""Which changes a writer of status may pass over."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.own_writes import OwnStatusWrites

SENT = {"ready": 2, "note": None}
OLD = {"metadata": {"uid": "a", "resourceVersion": "1"}, "spec": {"paused": 1}, "status": {"ready": 1}}


def stored(status=None, spec=None, **metadata):
    metadata = {"uid": "a", "resourceVersion": "2", **metadata}
    return {"metadata": metadata, "spec": spec or OLD["spec"], "status": status or {"ready": 2}}


def test_a_status_write_counts_as_ours_only_while_it_is_being_written():
    own_writes = OwnStatusWrites()
    with own_writes.awaiting(OLD, SENT):
        assert own_writes.is_echo(OLD, stored())
    assert not own_writes.is_echo(OLD, stored())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (OLD, stored({"ready": 3})),
        (OLD, stored({"ready": 2, "theirs": True})),
        (OLD, stored(spec={"paused": True})),
        (OLD, stored(annotations={"edited": "meanwhile"})),
        (OLD, stored(deletionTimestamp="2026-01-31T12:00:00Z")),
        (OLD, stored(uid="b")),
        (OLD, None),
        (None, stored()),
    ],
)
def test_anything_else_that_comes_during_the_write_is_news(old, new):
    own_writes = OwnStatusWrites()
    with own_writes.awaiting(OLD, SENT):
        assert not own_writes.is_echo(old, new)
