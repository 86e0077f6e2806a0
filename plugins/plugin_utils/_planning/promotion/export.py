"""Exports an object on a member as a template, without the fields that are specific to that member."""

from collections.abc import Iterable

from ..._api import names
from ..._api.editing import with_list, without_at
from ..._api.managed_fields import entries_owning, field_entries
from ..._api.objects import GroupKind, Object, ObjectKey, annotations_of, dig, group_of, labels_of
from ..._api.ownership import with_metadata
from ..._api.resources import CLAIM, SERVICE_ACCOUNT
from ..._interpreters.builtin.access import is_registry_secret
from ..._interpreters.interpreter import Interpreter
from ..member.adoption import is_controllers

_CLAIM = CLAIM.group_kind
# Even where a person chose them, they mean nothing on another member, or would clash there.
_LOCAL_FIELDS = {
    GroupKind("", "Service"): ("clusterIP", "clusterIPs", "externalIPs", "loadBalancerIP"),
    GroupKind("", "Pod"): ("nodeName",),
    _CLAIM: ("volumeName",),
}
_OUR_METADATA = (
    names.HUB_LABEL,
    names.OWNER_ANNOTATION,
    names.DIGEST_ANNOTATION,
    names.ADOPTABLE_ANNOTATION,
    names.PAUSE_ANNOTATION,
    names.PULL_SECRETS_ANNOTATION,
    names.WITHHELD_TTL_ANNOTATION,
    names.INCARNATION_ANNOTATION,
    names.TEMPLATE_GENERATION_ANNOTATION,
)
# OpenShift and Rancher give these other values on each cluster.
_PLATFORM_METADATA = (
    "openshift.io/sa.scc.",
    "openshift.io/scc",
    "openshift.io/internal-registry-pull-secret-ref",
    "service.alpha.openshift.io/serving-cert-signed-by",
    "service.beta.openshift.io/serving-cert-signed-by",
    "cattle.io/status",
    "field.cattle.io/projectId",
    "field.cattle.io/publicEndpoints",
    "lifecycle.cattle.io/",
)
_INSTALLERS = {
    "meta.helm.sh/": "Helm",
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "helm.toolkit.fluxcd.io/": "Flux",
    "kustomize.toolkit.fluxcd.io/": "Flux",
}


def export_template(live: Object, interpreter: Interpreter, *, autoscaled: bool) -> Object:
    """The member's defaults stay in it, so no other server's can change a pod template."""
    template = without_marks(without_at(interpreter.prune(live), ("spec",), *_local_fields(live)))
    for part in ("labels", "annotations"):
        local = (
            name
            for name in dig(template, "metadata", part, default=())
            if name.startswith((*_INSTALLERS, *_PLATFORM_METADATA)) or _set_by_controllers(live, "metadata", part, name)
        )
        template = without_at(template, ("metadata", part), *local)
    if GroupKind.of(live) == SERVICE_ACCOUNT.group_kind:
        template = _without_registry_secrets(template)
    return with_metadata(template, labels={names.RETAIN_REPLICAS_LABEL: "true"}) if autoscaled else template


def _without_registry_secrets(account: Object) -> Object:
    for field in ("secrets", "imagePullSecrets"):
        chosen = [
            secret for secret in account.get(field, ()) if not is_registry_secret(secret.get("name", ""), account)
        ]
        account = with_list(account, field, chosen)
    return account


def without_marks(obj: Object) -> Object:
    for part in ("labels", "annotations"):
        obj = without_at(obj, ("metadata", part), *_OUR_METADATA)
    return obj


def installer_of(live: Object) -> str | None:
    """A tool that may write to the object again."""
    marks = (*labels_of(live), *annotations_of(live))
    return next((tool for prefix, tool in _INSTALLERS.items() if any(mark.startswith(prefix) for mark in marks)), None)


def is_autoscaled(key: ObjectKey, autoscalers: Iterable[Object]) -> bool:
    """`autoscalers` are those of the object's namespace."""
    targets = (autoscaler["spec"]["scaleTargetRef"] for autoscaler in autoscalers)
    named = ((group_of(target.get("apiVersion") or ""), target["kind"], target["name"]) for target in targets)
    return (key.group, key.kind, key.name) in named


def _local_fields(live: Object) -> tuple[str, ...]:
    kind = GroupKind.of(live)
    fields = _LOCAL_FIELDS.get(kind, ())
    if (
        kind == _CLAIM
        and field_entries(live)
        and all(map(is_controllers, entries_owning(live, "spec", "storageClassName")))
    ):
        return (*fields, "storageClassName")  # It is the member's default class.
    # "None" is no address: it makes a Service headless.
    return tuple(name for name in fields if (name, dig(live, "spec", name)) != ("clusterIP", "None"))


def _set_by_controllers(live: Object, *path: str) -> bool:
    setters = entries_owning(live, *path)
    return bool(setters) and all(map(is_controllers, setters))
