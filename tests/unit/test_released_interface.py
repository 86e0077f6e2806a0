"""The collection offers all that each release did. The metrics need a hub, so test_released_hubs.py has those."""

from __future__ import annotations

import pytest
from support.checkout import CHECKOUT
from support.releases import DATA, RELEASES, interface

OPTION = "module hub: option state"


@pytest.fixture(scope="module")
def present(tmp_path_factory):
    return interface.offered_by(CHECKOUT, tmp_path_factory.mktemp("home"))


@pytest.mark.parametrize("release", RELEASES)
def test_all_that_was_released_is_still_offered(release, present):
    assert interface.breaches(interface.load(DATA / release / "interface.jsonl"), present) == []


@pytest.mark.parametrize(
    ("was", "now", "breaks"),
    [
        ({"choices": ["a"]}, {"choices": ["a", "b"]}, False),
        ({"choices": ["a"]}, {}, False),
        ({"choices": ["a", "b"]}, {"choices": ["a"]}, True),
        ({}, {"choices": ["a"]}, True),
        ({}, {"aliases": ["a"]}, False),
        ({"aliases": ["a"]}, {}, True),
        ({"required": True}, {}, False),
        ({}, {"required": True}, True),
        ({"default": 1}, {"default": 2}, True),
        ({"default": False}, {}, True),
        ({}, {"default": 1}, True),
        ({"type": "str"}, {"type": "int"}, True),
        ({}, None, True),
    ],
)
def test_an_option_may_only_come_to_accept_more(was, now, breaks):
    assert bool(interface.breaches({OPTION: was}, {} if now is None else {OPTION: now})) == breaks


@pytest.mark.parametrize(
    ("name", "breaks"),
    [
        ("module hub: option new", True),
        (f"{OPTION}.new", True),
        ("module hub: option new.part", False),
        ("module new: option name", False),
    ],
)
def test_a_new_option_may_be_required_only_in_something_new(name, breaks):
    released = {"module hub": {}, OPTION: {}}
    assert bool(interface.breaches(released, released | {name: {"required": True}})) == breaks
