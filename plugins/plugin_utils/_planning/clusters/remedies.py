"""Finds the actions that Remedies ask for on a member."""

from collections.abc import Iterable

from ..._api.conditions import find_condition
from ..._api.objects import Object, dig, is_terminating


def remedy_actions(cluster: Object, remedies: Iterable[Object]) -> list[str]:
    specs = (remedy["spec"] for remedy in remedies if not is_terminating(remedy))
    return sorted({action for spec in specs if _applies(spec, cluster) for action in spec.get("actions") or ()})


def _applies(spec: Object, cluster: Object) -> bool:
    affinity, matches = spec.get("clusterAffinity"), spec.get("decisionMatches")
    if affinity is not None and cluster["metadata"]["name"] not in dig(affinity, "clusterNames", default=()):
        return False
    return not matches or any(_is_met(match.get("clusterConditionMatch"), cluster) for match in matches)


def _is_met(requirement: Object | None, cluster: Object) -> bool:
    """A condition that the Cluster does not have meets neither operator."""
    if requirement is None:
        return False
    found = find_condition(cluster, requirement["conditionType"])
    wants_equal = requirement["operator"] == "Equal"
    return found is not None and (found["status"] == requirement["conditionStatus"]) == wants_equal
