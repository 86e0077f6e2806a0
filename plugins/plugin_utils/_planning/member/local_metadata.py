"""The labels and annotations that mean something only on the cluster where they were set."""

from ..._api import names
from ..._api.editing import without_at
from ..._api.managed_fields import entries_owning
from ..._api.objects import Object, annotations_of, dig, labels_of
from .adoption import is_controllers

_OUR_METADATA = (
    names.HUB_LABEL,
    names.OWNER_ANNOTATION,
    names.DIGEST_ANNOTATION,
    names.ADOPTABLE_ANNOTATION,
    names.NAMESPACE_VERSION_ANNOTATION,
    names.PAUSE_ANNOTATION,
    names.PULL_SECRETS_ANNOTATION,
    names.WITHHELD_TTL_ANNOTATION,
    names.INCARNATION_ANNOTATION,
    names.TEMPLATE_GENERATION_ANNOTATION,
)
# OpenShift, its operators and Rancher give these other values on each cluster.
_PLATFORM_METADATA = (
    "openshift.io/sa.scc.",
    "openshift.io/scc",
    "openshift.io/internal-registry-pull-secret-ref",
    "service.alpha.openshift.io/serving-cert-signed-by",
    "service.beta.openshift.io/serving-cert-signed-by",
    "olm.operatorgroup.uid/",
    "cattle.io/status",
    "field.cattle.io/projectId",
    "field.cattle.io/publicEndpoints",
    "lifecycle.cattle.io/",
    "objectset.rio.cattle.io/",
)
_INSTALLERS = {
    "meta.helm.sh/": "Helm",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "helm.toolkit.fluxcd.io/": "Flux",
    "kustomize.toolkit.fluxcd.io/": "Flux",
}


def without_local_metadata(pruned: Object, live: Object) -> Object:
    """`live` is the same object with its `managedFields`, which say what the cluster's own controllers have set."""
    portable = without_marks(pruned)
    for part in ("labels", "annotations"):
        local = (
            name
            for name in dig(portable, "metadata", part, default=())
            if name.startswith((*_INSTALLERS, *_PLATFORM_METADATA)) or _set_by_controllers(live, "metadata", part, name)
        )
        portable = without_at(portable, ("metadata", part), *local)
    return portable


def without_marks(obj: Object) -> Object:
    for part in ("labels", "annotations"):
        obj = without_at(obj, ("metadata", part), *_OUR_METADATA)
    return obj


def installer_of(live: Object) -> str | None:
    """A tool that may write to the object again."""
    marks = (*labels_of(live), *annotations_of(live))
    return next((tool for prefix, tool in _INSTALLERS.items() if any(mark.startswith(prefix) for mark in marks)), None)


def _set_by_controllers(live: Object, *path: str) -> bool:
    setters = entries_owning(live, *path)
    return bool(setters) and all(map(is_controllers, setters))
