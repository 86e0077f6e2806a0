"""How long-running reconcilers share the members."""

from __future__ import annotations

import random
from collections import Counter

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.member.sharding import Peer, assign_members

A, B = Peer("a"), Peer("b")


@pytest.mark.parametrize(
    ("holders", "peers", "owners"),
    [
        pytest.param("aab", [A, B], "aab", id="even shares stay"),
        pytest.param("aaaa", [A, B], "bbaa", id="a newcomer gets half"),
        pytest.param("aaaa", [A, Peer("b", steady=False)], "aaaa", id="but not at once"),
        pytest.param("aa-", [A, Peer("b", steady=False)], "aab", id="what is free goes to the lightest"),
        pytest.param("abt", [A, B], "ab-", id="a task keeps what it has, and moves nothing"),
        pytest.param("aaaa", [A, Peer("b", frozenset("3"))], "aaab", id="a peer gets only its own clusters"),
        pytest.param("--", [Peer("b", frozenset("1"))], "-b", id="even if nobody else would serve them"),
    ],
)
def test_members_are_shared(holders, peers, owners):
    shared = assign_members({str(number): holder.strip("-") for number, holder in enumerate(holders)}, peers)
    assert "".join(shared.get(str(number), "-") for number in range(len(holders))) == owners


@pytest.mark.parametrize("seed", range(50))
def test_peers_that_act_in_any_order_reach_even_shares_and_no_member_is_given_up_twice(seed):
    chance = random.Random(seed)
    peers = [Peer(f"peer{number}") for number in range(chance.randint(1, 5))]
    earlier = ["", *(peer.identity for peer in peers[: chance.randint(1, 5)])]
    holders = {f"member{number}": chance.choice(earlier) for number in range(chance.randint(1, 30))}
    given_up = Counter()

    while moves := [
        (member, owner) for member, owner in assign_members(holders, peers).items() if holders[member] != owner
    ]:
        member, owner = chance.choice(moves)
        given_up[member] += bool(holders[member])
        assert given_up[member] <= 1
        holders[member] = "" if holders[member] else owner

    loads = [list(holders.values()).count(peer.identity) for peer in peers]
    assert (sum(loads), max(loads) - min(loads) <= 1) == (len(holders), True)
