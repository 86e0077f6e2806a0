"""The well-known custom kinds, each described from its project's own API."""

from ...._api.objects import GroupKind
from . import (
    argo,
    cert_manager,
    flink,
    flux,
    gateway,
    keda,
    kruise,
    kubeflow,
    kyverno,
    openshift,
    prometheus,
    ray,
    spark,
    volcano,
)

_PROJECTS = (
    argo,
    cert_manager,
    flink,
    flux,
    gateway,
    keda,
    kruise,
    kubeflow,
    kyverno,
    openshift,
    prometheus,
    ray,
    spark,
    volcano,
)

CATALOG = {
    GroupKind(group, name): kind
    for project in _PROJECTS
    for group, kinds in project.KINDS.items()
    for name, kind in kinds.items()
}
