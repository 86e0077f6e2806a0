"""Publications: the parts of the cluster-wide objects that a namespace's workloads are planned with.

Every authenticated user can read a ClusterPublication, so each kind lists the fields that it gives away. What a policy
says of one namespace is in a Publication there, which counts in place of the ClusterPublication of the same name.
"""

from collections.abc import Callable

from .. import resources
from ..conditions import find_condition
from ..definitions import scale_paths
from ..editing import only, without, without_at
from ..names import GENERATED_LABEL, MAX_CAPACITY_ANNOTATION, unique_name
from ..objects import GroupKind, Object, ObjectKey, annotations_of, dig, labels_of
from ..patches import sparse, without_nulls
from ..resources import CLUSTER_PUBLICATION, PUBLICATION, Resource
from ..scopes import cluster_scoped_kinds
from ..times import format_micro_time, parse_time
from .clusters import MAX_CAPACITY, Observations
from .hubs import is_reserved_namespace

COMPLETE = "complete"
"""The ClusterPublication that is written last. Until it is there, the others are only a part of the truth."""
EVERYONE = ""

_PROBE_TIMES = ("lastProbeTime", "lastSeenTime", "lastSyncTime", "lastCapacityTime")
_MAX_LAG_SECONDS = 60
_CLUSTER_SCOPED = cluster_scoped_kinds(())


def _cluster(cluster: Object) -> dict[str, Object]:
    """Without its address, its credentials' name, its workloads' names, and messages, which may quote those."""
    status, ready = cluster.get("status") or {}, find_condition(cluster, "Ready")
    observations = Observations.parse(cluster)
    synced = min(each or 0 for each in (observations.synced, *observations.stale_works.values()))
    ours = only(status.get("flotilla") or {}, *_PROBE_TIMES, "changingSince", MAX_CAPACITY)
    metadata = {"labels": labels_of(cluster), "annotations": only(annotations_of(cluster), MAX_CAPACITY_ANNOTATION)}
    part = {
        "metadata": sparse(metadata),
        "spec": only(cluster["spec"], "syncMode", "provider", "region", "zone", "zones", "taints"),
        "status": {
            **only(status, "kubernetesVersion", "apiEnablements", "nodeSummary", "resourceSummary"),
            "conditions": [{**ready, "message": ""}] if ready else [],
            "flotilla": {**ours, "lastSyncTime": format_micro_time(synced) if synced else None},
        },
    }
    return {EVERYONE: part}


def _spec(obj: Object) -> dict[str, Object]:
    return {EVERYONE: {"spec": obj["spec"]}}


def _propagation(policy: Object) -> dict[str, Object]:
    """One that `placement` generated is for a template that is in no team's namespace."""
    return {} if GENERATED_LABEL in labels_of(policy) else _by_selected_namespace(policy["spec"])


def _override(policy: Object) -> dict[str, Object]:
    """Its rules may hold secrets. Without selectors, it applies to everything."""
    spec = only(policy["spec"], "resourceSelectors")
    return _by_selected_namespace(spec) if spec.get("resourceSelectors") else {EVERYONE: {"spec": {}}}


def _by_selected_namespace(spec: Object) -> dict[str, Object]:
    """Nobody learns the names of another namespace's objects, or of cluster-scoped ones."""
    selectors = [each for each in spec["resourceSelectors"] if GroupKind.of(each) not in _CLUSTER_SCOPED]

    def seen_from(namespace: str) -> Object:
        own = [each for each in selectors if (each.get("namespace") or EVERYONE) in (EVERYONE, namespace)]
        return {"spec": {**spec, "resourceSelectors": own}}

    namespaces = {each.get("namespace") or EVERYONE for each in selectors}
    return {name: seen_from(name) for name in namespaces if not is_reserved_namespace(name)}


def _scale(crd: Object) -> dict[str, Object]:
    """API discovery tells the rest."""
    versions = [only(version, "name", "served", "storage", "subresources") for version in crd["spec"]["versions"]]
    part = {"spec": {**only(crd["spec"], "group", "names", "scope"), "versions": versions}}
    return {EVERYONE: part} if scale_paths(crd) else {}


_PARTS: dict[Resource, Callable[[Object], dict[str, Object]]] = {
    resources.CLUSTER: _cluster,
    resources.CLUSTER_PROPAGATION_POLICY: _propagation,
    resources.CLUSTER_OVERRIDE_POLICY: _override,
    resources.CLUSTER_TAINT_POLICY: _spec,
    resources.CUSTOMIZATION: _spec,
    resources.CRD: _scale,
}
PUBLISHED = {resource.group_kind: resource for resource in _PARTS}


def publication_resource(namespace: str) -> Resource:
    return PUBLICATION if namespace else CLUSTER_PUBLICATION


def publish(obj: Object) -> dict[str, Object]:
    """Its publications by namespace, or for `EVERYONE`. There is none where nobody needs to know of it."""
    name = unique_name(ObjectKey.of(obj))
    identity = only(obj["metadata"], "name", "creationTimestamp", "deletionTimestamp")

    def publication(namespace: str, part: Object) -> Object:
        shown = {**only(obj, "apiVersion", "kind"), **part, "metadata": identity | part.get("metadata", {})}
        return publication_resource(namespace).new(name, namespace) | {"spec": {"object": without_nulls(shown)}}

    parts = _PARTS[PUBLISHED[GroupKind.of(obj)]](obj)
    return {namespace: publication(namespace, part) for namespace, part in parts.items()}


def completion() -> Object:
    return CLUSTER_PUBLICATION.new(COMPLETE) | {"spec": {"object": {}}}


def published_in(publication: Object | None) -> Object | None:
    """The object, in the version of its publication. None for a kind that a later release has published.

    Whoever has all rights in a namespace can write anything into one there.
    """
    obj = dig(publication, "spec", "object")
    is_named = all(isinstance(dig(obj, *path), str) for path in (["apiVersion"], ["kind"], ["metadata", "name"]))
    if publication is None or not is_named or GroupKind.of(obj) not in PUBLISHED:
        return None
    stamps = only(publication["metadata"], "uid", "resourceVersion")
    return {**obj, "metadata": without(obj["metadata"], "namespace") | stamps}


def is_up_to_date(stored: Object, wanted: Object) -> bool:
    """A probe that found nothing new is worth a write only now and then. Until then a status just looks older."""
    old, new = stored["spec"]["object"], wanted["spec"]["object"]
    if "status" not in new:
        return bool(old == new)
    if without_at(old, ("status", "flotilla"), *_PROBE_TIMES) != without_at(new, ("status", "flotilla"), *_PROBE_TIMES):
        return False
    before, after = (dig(each, "status", "flotilla", default={}) for each in (old, new))
    lags = ((parse_time(after.get(name)) or 0) - (parse_time(before.get(name)) or 0) for name in _PROBE_TIMES)
    return all(abs(lag) < _MAX_LAG_SECONDS for lag in lags)
