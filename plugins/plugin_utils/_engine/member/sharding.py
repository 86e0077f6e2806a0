"""Shards the members among reconcilers. Pure, so all that see the same Leases come to the same answer."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Peer:
    """A long-running reconciler to which members can be assigned."""

    identity: str
    clusters: frozenset[str] | None = None
    """The members that it may serve; None for all."""
    steady: bool = True
    """A newcomer takes what is free at once, but nothing is given up for it until it has stayed a while."""

    def may_serve(self, member: str) -> bool:
        return self.clusters is None or member in self.clusters


def assign_members(holders: Mapping[str, str], peers: Collection[Peer]) -> dict[str, str]:
    """From who holds each member ("" for nobody) to who should, with as few moves as even shares allow.

    A member that is held by someone who is no peer, such as a task, is left out until it is free.
    """
    identities = {peer.identity for peer in peers}
    owners = {member: holder for member, holder in holders.items() if holder in identities}
    load = Counter(owners.values())

    def lightest(member: str, candidates: Collection[Peer]) -> str | None:
        able = (peer.identity for peer in candidates if peer.may_serve(member))
        return min(able, key=lambda identity: (load[identity], identity), default=None)

    for member in sorted(member for member, holder in holders.items() if not holder):
        if taker := lightest(member, peers):
            owners[member] = taker
            load[taker] += 1

    steady = [peer for peer in peers if peer.steady]
    # Each move narrows a gap of two or more, so moves end, and none is ever undone.
    while True:
        for member in sorted(owners, key=lambda member: (-load[owners[member]], bool(holders[member]), member)):
            owner, taker = owners[member], lightest(member, steady)
            if taker and load[owner] - load[taker] > 1:
                owners[member] = taker
                load.update({owner: -1, taker: 1})
                break
        else:
            return owners
