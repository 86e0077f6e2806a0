"""Measures a member's allocatable and allocated resources. Only one page of Pods is in memory at a time."""

from collections import Counter
from fractions import Fraction

from .._api.conditions import condition_holds
from .._api.kinds.clusters import Amounts, format_amounts, parse_amounts
from .._api.objects import Object, dig
from .._api.resources import NODE, POD
from .._interpreters.builtin.requests import resource_request
from .._kube.client import Client

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


async def measure(client: Client) -> Object:
    """The `nodeSummary` and `resourceSummary` of a Cluster's status.

    A Node that is not ready, or is cordoned, offers nothing, so the Pods on it take nothing either.
    """
    allocatable, allocated, allocating = Counter[str](), Counter[str](), Counter[str]()
    nodes = {"totalNum": 0, "readyNum": 0}
    usable = set()
    async for page in client.pages(NODE):
        for node in page:
            ready = condition_holds(node, "Ready")
            nodes["totalNum"] += 1
            nodes["readyNum"] += ready
            if ready and not dig(node, "spec", "unschedulable"):
                usable.add(node["metadata"]["name"])
                allocatable.update(parse_amounts(dig(node, "status", "allocatable")))
    async for page in client.pages(POD, fields=_UNFINISHED):
        for pod in page:
            node_name = dig(pod, "spec", "nodeName")
            if not node_name:
                allocating.update(_demand(pod))
            elif node_name in usable:
                allocated.update(_demand(pod))
    totals = {"allocatable": allocatable, "allocated": allocated, "allocating": allocating}
    return {"nodeSummary": nodes, "resourceSummary": {part: format_amounts(total) for part, total in totals.items()}}


def _demand(pod: Object) -> Amounts:
    return {**parse_amounts(resource_request(pod)), "pods": Fraction(1)}
