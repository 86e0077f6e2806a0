"""The tests `healthy`, `applied` and `ready`."""

from __future__ import annotations

import pytest
from ansible.errors import AnsibleTemplateError
from ansible_collections.flotilla.kube.plugins.test import states

TESTS = states.TestModule().tests()
GOOD = {"applied": True, "healthy": True, "age": 5.0, "clusters": {"a": {"healthy": True, "age": 5.0}}}
UNHEALTHY = {**GOOD, "healthy": False}
MEMBER = {"name": "a", "ready": True, "age": 5.0}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (GOOD, True),
        (GOOD["clusters"], True),
        ([GOOD, GOOD], True),
        ({"changed": False, "workloads": [GOOD], "unreadable": {}}, True),
        ({"changed": False, "works": [{"cluster": "a", "healthy": True}]}, True),
        ({"changed": False, "results": [{"changed": False, "workloads": [GOOD]}]}, True),
        ({"changed": False, "workloads": [GOOD, UNHEALTHY]}, False),
        ({"changed": False, "workloads": [GOOD], "unreadable": {"Secret": "forbidden"}}, False),
        ({"changed": False, "workloads": []}, False),
        ({"failed": True, "workloads": [GOOD]}, False),
        ({"changed": False, "workloads": [GOOD], "workload_count": 2}, False),
        ({"skipped": True}, False),
        ({"changed": True}, False),
        ({"healthy": "Unknown"}, False),
        ([], False),
        ({}, False),
        (None, False),
    ],
)
def test_only_what_is_known_to_be_healthy_is(value, expected):
    assert TESTS["healthy"](value) is expected


def test_each_test_asks_for_its_own_state():
    assert TESTS["applied"](UNHEALTHY)
    assert TESTS["ready"]({"changed": False, "clusters": [MEMBER]})
    assert TESTS["ready"]({"changed": False, "cluster": MEMBER})
    assert not TESTS["ready"]({"changed": False, "clusters": [MEMBER, {**MEMBER, "ready": False}]})


def test_an_old_or_undated_report_fails_a_maximum_age():
    assert TESTS["healthy"](GOOD, max_age=5)
    assert not TESTS["healthy"](GOOD, max_age=4)
    assert not TESTS["healthy"]({**GOOD, "age": None}, max_age=60)


def test_a_name_in_place_of_a_result_is_an_error():
    with pytest.raises(AnsibleTemplateError, match="not str"):
        TESTS["healthy"]("web")
