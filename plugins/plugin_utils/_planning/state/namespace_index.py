"""The Works of each namespace on each member, by the metadata that they carry for that namespace."""

from collections.abc import Iterator, KeysView
from functools import lru_cache
from typing import NamedTuple

from ..._api import names
from ..._api.kinds.namespaces import NamespaceMetadata
from ..._api.kinds.works import Work
from ..._api.objects import Object, annotations_of, dig
from .admission import admit_work

# Every cluster has these, so they are never made.
_BUILT_IN = frozenset({"default", "kube-node-lease", "kube-public", "kube-system"})

_parse = lru_cache(maxsize=256)(NamespaceMetadata.parse)


class NamespaceEntry(NamedTuple):
    """Where a Work stands in the index."""

    namespace: str
    cluster: str
    annotation: str


def may_be_made(namespace: str) -> bool:
    return bool(namespace) and namespace not in _BUILT_IN


def entry_of(work: Object | None) -> NamespaceEntry | None:
    namespace = dig(work, "spec", "flotilla", "template", "namespace")
    if not (work and isinstance(namespace, str) and may_be_made(namespace)):
        return None
    home = dig(work, "metadata", "namespace", default="")
    if not home.startswith(names.EXECUTION_PREFIX):
        return None
    return NamespaceEntry(namespace, names.cluster_of(home), annotations_of(work).get(names.NAMESPACE_ANNOTATION, ""))


class NamespaceIndex:
    def __init__(self) -> None:
        # By namespace, cluster, annotation and name. Thousands of Works share an annotation.
        self._works: dict[str, dict[str, dict[str, dict[str, Object]]]] = {}

    def record(self, old: Object | None, new: Object | None) -> None:
        if old and (entry := entry_of(old)):
            self._remove(entry, old["metadata"]["name"])
        if new and (entry := entry_of(new)):
            by_annotation = self._works.setdefault(entry.namespace, {}).setdefault(entry.cluster, {})
            by_annotation.setdefault(entry.annotation, {})[new["metadata"]["name"]] = new

    def _remove(self, entry: NamespaceEntry, name: str) -> None:
        by_cluster = self._works[entry.namespace]
        by_annotation = by_cluster[entry.cluster]
        del by_annotation[entry.annotation][name]
        if not by_annotation[entry.annotation]:
            del by_annotation[entry.annotation]
        if not by_annotation:
            del by_cluster[entry.cluster]
        if not by_cluster:
            del self._works[entry.namespace]

    @property
    def namespaces(self) -> KeysView[str]:
        return self._works.keys()

    def clusters(self, namespace: str) -> KeysView[str]:
        return self._works.get(namespace, {}).keys()

    def newest(self, namespace: str, cluster: str) -> NamespaceMetadata:
        carried = map(_parse, sorted(self._works.get(namespace, {}).get(cluster, ())))
        return max(carried, key=lambda metadata: metadata.version, default=NamespaceMetadata())

    def works(self, namespace: str, cluster: str) -> Iterator[Work]:
        for by_name in self._works.get(namespace, {}).get(cluster, {}).values():
            yield from filter(None, (admit_work(work).record for work in by_name.values()))
