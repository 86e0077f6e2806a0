"""Short ways to write clusters, policies and requests for the tests of placement."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Cluster, parse_amounts
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.placement import Placement
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.placement import Fleet, PlacementRequest, place
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.placement.room import Room

DUPLICATED = {}
EVEN = {"replicaScheduling": {}}
DYNAMIC = {"replicaScheduling": {"weightPreference": {"dynamicWeight": "AvailableReplicas"}}}
AGGREGATED = {"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}}


def cluster(name, room=None, **fields):
    """A cluster with room for `room` pods; None is never measured."""
    return Cluster(name, free=None if room is None else parse_amounts({"pods": room}), **fields)


def weighted(**weights):
    rules = [{"targetCluster": {"clusterNames": [name]}, "weight": weight} for name, weight in weights.items()]
    return {"replicaScheduling": {"weightPreference": {"staticWeightList": rules}}}


def spread(**bounds):
    """`spread(region=(2, 3))` asks for two to three regions."""
    constraints = [
        {"spreadByField": field, "minGroups": least, "maxGroups": most} for field, (least, most) in bounds.items()
    ]
    return {"spreadConstraints": constraints}


def groups(**members):
    return {"clusterAffinities": [{"affinityName": name, "clusterNames": names} for name, names in members.items()]}


def workload(name="web"):
    return ObjectKey("apps", "Deployment", "shop", name)


def decide(clusters, policy, replicas, present=None, *, name="web", requirements=None, bounds=None, **options):
    fleet = Fleet(clusters)
    placement = Placement.parse(policy, {"replicaBounds": bounds})
    request = PlacementRequest(workload(name), "apps/v1", placement, replicas, requirements, present or {}, **options)
    return place(request, fleet, lambda member: Room.of(fleet.clusters[member]))


def placed(*args, **options):
    return decide(*args, **options).clusters
