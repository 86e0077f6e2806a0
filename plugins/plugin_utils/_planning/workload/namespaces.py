"""Plans the labels and annotations of namespaces that members make on demand.

A new Work carries them, so whichever comes first can make its namespace whole. A later edit is written to one Work for
each member, under a higher version.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..._api.editing import without
from ..._api.kinds.namespaces import NamespaceMetadata
from ..._api.kinds.works import Work
from ..._api.objects import Object, ObjectKey, annotations_of, canonical, dig, is_terminating, labels_of
from ..._api.resources import NAMESPACE
from ..._interpreters.builtin.foundations import Namespace
from ..member.local_metadata import without_local_metadata
from ..overrides import OverrideError, apply_overrides
from ..state.namespace_index import NamespaceIndex
from ..state.snapshot import Snapshot
from .notices import Notice

_NAME_LABEL = "kubernetes.io/metadata.name"
_HUB_DOMAINS = (".karmada.io", ".flotilla.kube")
# A Work's annotations may have 256 KiB, in which these are escaped once more.
_MAX_BYTES = 100_000


@dataclass(frozen=True, slots=True)
class NamespacePlan:
    """What one namespace is to carry on some members."""

    name: str
    wanted: Mapping[str, NamespaceMetadata]
    notices: Sequence[Notice]

    def writes(self, index: NamespaceIndex, now: float) -> list[tuple[Work, NamespaceMetadata]]:
        """The Works that are to pass a change on, each with what it then carries."""
        writes = []
        for cluster, wanted in self.wanted.items():
            if wanted != (present := index.newest(self.name, cluster)):
                carriers = _carriers(index.works(self.name, cluster), all_refused=bool(present.error))
                writes += [(work, succeeding(present, wanted, now)) for work in carriers]
        return writes


def succeeding(present: NamespaceMetadata, wanted: NamespaceMetadata, now: float) -> NamespaceMetadata:
    """Versions follow the hub's clock, since a member's namespace remembers one longer than Works do."""
    return present if wanted == present else replace(wanted, version=max(int(1000 * now), present.version + 1))


def source_of(template: Object | None, real: Object | None) -> Object | None:
    """A wrapped template outranks the hub's real Namespace. A native one is the same, without its `managedFields`."""
    is_another = template is not None and dig(template, "metadata", "uid", default="") != dig(real, "metadata", "uid")
    source = template if is_another else real
    return None if source is None or is_terminating(source) else source


def plan_namespace(source: Object, clusters: Iterable[str], snapshot: Snapshot) -> NamespacePlan:
    key, manifest = ObjectKey.of(source), _portable(source)
    policies = snapshot.overrides.matching(manifest)
    wanted: dict[str, NamespaceMetadata] = {}
    warnings: set[str] = set()
    for cluster in snapshot.clusters.keys() & set(clusters):
        try:
            # A policy for everything that reaches into a spec was not written with namespaces in mind.
            overridden = apply_overrides(manifest, policies, snapshot.clusters[cluster], by_default="/metadata/")
        except OverrideError as error:
            wanted[cluster] = NamespaceMetadata(error=str(error))
        else:
            wanted[cluster] = _metadata_of(overridden.manifest)
            warnings.update(overridden.warnings)
        if wanted[cluster].error:
            warnings.add(f"it is neither made nor updated on {cluster}: {wanted[cluster].error}")
    concerned = frozenset(policy.ref.key for policy in policies)
    return NamespacePlan(key.name, wanted, [Notice(key, text, concerned) for text in sorted(warnings)])


def _portable(source: Object) -> Object:
    """With both maps and the label of its name, as a policy's selectors and paths find them on a real Namespace."""
    name, pruned = source["metadata"]["name"], without_local_metadata(Namespace().prune(source), source)
    labels, annotations = (
        {key: value for key, value in entries.items() if not f".{key.partition('/')[0]}".endswith(_HUB_DOMAINS)}
        for entries in (labels_of(pruned), annotations_of(pruned))
    )
    return NAMESPACE.new(name, labels=labels | {_NAME_LABEL: name}, annotations=annotations)


def _metadata_of(manifest: Object) -> NamespaceMetadata:
    labels, annotations = (
        {key: value for key, value in entries.items() if value is not None}
        for entries in (without(labels_of(manifest), _NAME_LABEL), annotations_of(manifest))
    )
    if len(canonical([labels, annotations])) > _MAX_BYTES:
        return NamespaceMetadata(error="its metadata is too large for a Work to bring along. Let a policy select it.")
    return NamespaceMetadata(labels, annotations)


def _carriers(works: Iterable[Work], *, all_refused: bool) -> list[Work]:
    """One is enough. But those that failed for want of the namespace should try again at once."""
    staying = [work for work in works if not (work.withdrawal or work.terminating)]
    refused = [work for work in staying if work.is_refused] if all_refused else []
    return refused or sorted(staying, key=lambda work: (work.suspended, work.name))[:1]
