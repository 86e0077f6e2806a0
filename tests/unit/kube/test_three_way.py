"""The merge that stands in for a server-side apply."""

import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.managed_fields import FieldSet
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.applying.three_way import ThreeWayMerge


def items(*names):
    return [{"name": name} for name in names]


def owning(*names, **fields):
    return {f"k:{json.dumps({'name': name})}": fields or {".": {}, "f:name": {}} for name in names}


def merged(wanted, live, ours, theirs=None):
    sets = (FieldSet({} if fields is None else {"f:x": fields}) for fields in (ours, theirs))
    return ThreeWayMerge({} if wanted is None else {"x": wanted}, {"x": live}, *sets, frozenset()).result.get("x")


@pytest.mark.parametrize(
    ("wanted", "live", "ours", "theirs", "expected"),
    [
        ({"a": 2}, {"a": 1, "b": 1, "c": 1, "d": 1}, {"f:a": {}, "f:b": {}}, {"f:c": {}}, {"a": 2, "c": 1, "d": 1}),
        ({"a": 2}, {"a": 1, "b": 1}, {}, None, {"a": 2}),
        (None, {"a": 1, "b": 1}, {"f:a": {}}, {"f:b": {}}, {"b": 1}),
        (None, {"a": 1, "default": 1}, {"f:a": {}}, None, None),
        (
            items("b", "a"),
            items("x", "a", "old", "b", "y"),
            owning("a", "b", "old"),
            owning("x", "y"),
            items("x", "b", "a", "y"),
        ),
        (items("a", "a"), items("a", "x"), owning("a"), owning("x"), items("a", "a", "x")),
        (items("a"), items("a", "old"), owning("a", "old"), owning("old", **{"f:image": {}}), items("a")),
        (items("a"), items("injected"), None, None, items("a", "injected")),
        (["b"], ["a", "x"], {'v:"a"': {}}, {'v:"x"': {}}, ["b", "x"]),
        (["b"], ["a", "x"], None, {}, ["b"]),
    ],
    ids=[
        "map",
        "atomic map",
        "shared map",
        "our map",
        "order",
        "twice",
        "edited item",
        "admitted",
        "set",
        "atomic list",
    ],
)
def test_only_what_was_ours_alone_goes(wanted, live, ours, theirs, expected):
    assert merged(wanted, live, ours, theirs) == expected


def test_a_port_without_a_protocol_is_the_tcp_one():
    tcp, udp = ({"port": 53, "protocol": protocol} for protocol in ("TCP", "UDP"))
    ours, theirs = ({f"k:{json.dumps(port)}": {".": {}, "f:port": {}}} for port in (tcp, udp))
    assert merged([{"port": 53, "name": "a"}], [udp, tcp], ours, theirs) == [udp, tcp | {"name": "a"}]
    assert FieldSet(theirs | ours).covering([{"port": 53}]) == FieldSet(ours)
