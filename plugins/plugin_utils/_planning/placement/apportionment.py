"""Divides a whole number in proportion to weights, by the Webster (Sainte-Laguë) method."""

import hashlib
import heapq
from collections.abc import Callable, Mapping

from ..._api.kinds.placement import Bounds
from ..._api.objects import ObjectKey


def lottery(key: ObjectKey) -> Callable[[str], bytes]:
    """Gives each name a lot that breaks ties: always the same for one workload, and unrelated between two."""
    workload = "/".join(key)
    return lambda name: hashlib.sha256(f"{workload}/{name}".encode()).digest()


def split(total: int, weights: Mapping[str, int], key: ObjectKey) -> dict[str, int]:
    """A share for every name in `weights`. The shares add up to `total`, unless every weight is 0.

    Each unit goes to the highest `weight / (2 * share + 1)`, then to the smaller share, then by lot.
    """
    shares = dict.fromkeys(weights, 0)
    contenders = _contenders(total, weights)
    if not contenders:
        return shares
    shares.update(_certain_shares(total, contenders))

    lot = lottery(key)
    # Large enough that two different quotients never round down to the same integer.
    scale = (2 * total + 1) ** 2

    def claim(name: str) -> tuple[int, int, bytes, str]:
        quotient = weights[name] * scale // (2 * shares[name] + 1)
        return -quotient, shares[name], lot(name), name

    claims = [claim(name) for name in contenders]
    heapq.heapify(claims)
    for _unit in range(total - sum(shares.values())):
        winner = claims[0][-1]
        shares[winner] += 1
        heapq.heapreplace(claims, claim(winner))
    return shares


def split_within(
    total: int, weights: Mapping[str, int], bounds: Mapping[str, Bounds], key: ObjectKey
) -> dict[str, int]:
    """As `split`, for a `total` that the bounds allow. Shares that meet no bound stay in proportion to each other.

    Where shares fall short by more than others exceed, the rest can only shrink, so the short ones are certain to end
    at their least; and the other way round. Each round settles those, and splits what remains again.
    """
    settled: dict[str, int] = {}
    while True:
        shares = split(total - sum(settled.values()), weights, key)
        corrections = {name: bounds[name].clamp(shares[name]) - shares[name] for name in bounds if name in shares}
        direction = 1 if sum(corrections.values()) >= 0 else -1
        certain = {name: shares[name] + change for name, change in corrections.items() if change * direction > 0}
        if not certain:
            return settled | shares
        settled |= certain
        weights = {name: weight for name, weight in weights.items() if name not in certain}


def _contenders(total: int, weights: Mapping[str, int]) -> dict[str, int]:
    """Leaves out whoever cannot get a unit, because at least `total` others weigh more."""
    if total <= 0:
        return {}
    lightest = sorted(weights.values())[-total] if total < len(weights) else 0
    return {name: weight for name, weight in weights.items() if weight > 0 and weight >= lightest}


def _certain_shares(total: int, weights: Mapping[str, int]) -> dict[str, int]:
    """A head start, so that the time taken does not grow with `total`.

    Rounding adds at most half a unit to each share, so the rounded shares of a smaller total never overshoot.
    """
    smaller = max(total - len(weights), 0)
    whole = sum(weights.values())
    return {name: (2 * weight * smaller + whole) // (2 * whole) for name, weight in weights.items()}
