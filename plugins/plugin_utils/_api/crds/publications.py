"""The CRD schemas of Publication and ClusterPublication."""

from .schema import atomic, free_form, record, required

_SPEC = required(record(object=required(atomic(free_form("That part of the object.")))))

PUBLICATION = record("What this namespace may know of one cluster-wide object. The reconciler writes it.", spec=_SPEC)
CLUSTER_PUBLICATION = record(
    "What all authenticated users may know of one cluster-wide object. The reconciler writes it.", spec=_SPEC
)
