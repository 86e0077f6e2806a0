"""Measures a member's resources, in total and node by node. Only one page of Pods is in memory at a time."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from .._api.conditions import condition_holds
from .._api.editing import only
from .._api.kinds.clusters import ROOM, Amounts, format_amounts, parse_amounts
from .._api.objects import Object, dig
from .._api.resources import NODE, POD, RESOURCE_QUOTA
from .._interpreters.builtin.requests import resource_request
from .._kube.client import Client
from .._kube.errors import Forbidden
from .._planning.placement.room.millis import to_millis
from .._planning.placement.room.summary import NodeRoom, count_grades, summarize_nodes, summarize_quotas

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


async def measure(client: Client, models: Sequence[Object] = ()) -> Object:
    """The `nodeSummary`, `resourceSummary` and `room` of a Cluster's status. `models` are its `resourceModels`.

    A Node that is not ready, or is cordoned, offers nothing, so the Pods on it take nothing either.
    """
    allocatable, allocated, allocating = Counter[str](), Counter[str](), Counter[str]()
    nodes = {"totalNum": 0, "readyNum": 0}
    usable: dict[str, NodeRoom] = {}
    async for page in client.pages(NODE):
        for node in page:
            ready = condition_holds(node, "Ready")
            nodes["totalNum"] += 1
            nodes["readyNum"] += ready
            if ready and not dig(node, "spec", "unschedulable"):
                usable[node["metadata"]["name"]] = NodeRoom.of(node)
                allocatable.update(parse_amounts(dig(node, "status", "allocatable")))
    async for page in client.pages(POD, fields=_UNFINISHED):
        for pod in page:
            node_name, demand = dig(pod, "spec", "nodeName"), _demand(pod)
            if not node_name:
                allocating.update(demand)
            elif node_name in usable:
                allocated.update(demand)
                usable[node_name].free.subtract(to_millis(demand))
    totals = {"allocatable": allocatable, "allocated": allocated, "allocating": allocating}
    resources: Object = {part: format_amounts(total) for part, total in totals.items()}
    if models:
        resources["allocatableModelings"] = count_grades(usable.values(), models)
    room = await _quotas(client) | await asyncio.to_thread(summarize_nodes, usable.values())
    return {"nodeSummary": nodes, "resourceSummary": resources, ROOM: room}


async def _quotas(client: Client) -> Object:
    quotas = []
    try:
        async for page in client.pages(RESOURCE_QUOTA):
            quotas += [{**each, "metadata": only(each["metadata"], "namespace", "name")} for each in page]
    except Forbidden:
        return {"quotasOmitted": "the member's credentials may not list ResourceQuotas"}
    return await asyncio.to_thread(summarize_quotas, quotas)


def _demand(pod: Object) -> Amounts:
    return {**parse_amounts(resource_request(pod)), "pods": Fraction(1)}
