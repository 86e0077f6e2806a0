"""Tells which templates would act on a native hub that stored them as themselves."""

from enum import IntEnum

from ..._api.objects import GroupKind, Object, annotations_of, dig, labels_of

_GOVERNING_GROUPS = ("admissionregistration.k8s.io", "apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io")
_RBAC = "rbac.authorization.k8s.io"
_DEFAULT_CLASS_ANNOTATIONS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
    "ingressclass.kubernetes.io/is-default-class",
)


class Effect(IntEnum):
    """How far an object reaches on the server that holds it."""

    NONE = 0
    ON_ITSELF = 1
    """The server would delete it, or never let it go."""
    ON_OTHERS = 2
    """It limits, defaults or authorizes other objects."""
    ON_REQUESTS = 3
    """It takes part in serving requests, which can then fail or hang."""


def effect_of(obj: Object) -> Effect:
    """The object may be malformed: its dry run will say how."""
    if GroupKind.of(obj).group in _GOVERNING_GROUPS or _has_conversion_webhook(obj):
        return Effect.ON_REQUESTS
    if _configures_server(obj):
        return Effect.ON_OTHERS
    return Effect.ON_ITSELF if _sets_own_lifetime(obj) else Effect.NONE


def _has_conversion_webhook(obj: Object) -> bool:
    is_definition = GroupKind.of(obj) == ("apiextensions.k8s.io", "CustomResourceDefinition")
    return is_definition and dig(obj, "spec", "conversion", "strategy") == "Webhook"


def _configures_server(obj: Object) -> bool:
    match GroupKind.of(obj):
        case ("", "ResourceQuota" | "LimitRange") | ("networking.k8s.io", "ServiceCIDR"):
            return True
        case ("storagemigration.k8s.io" | "internal.apiserver.k8s.io", _):
            return True
        case ("storage.k8s.io", "StorageClass") | ("networking.k8s.io", "IngressClass"):
            return any(annotations_of(obj).get(name) == "true" for name in _DEFAULT_CLASS_ANNOTATIONS)
        case ("scheduling.k8s.io", "PriorityClass"):
            return bool(obj.get("globalDefault"))
        case ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding"):
            return bool(obj.get("subjects"))
        case ("rbac.authorization.k8s.io", "ClusterRole"):
            return any(label.startswith(f"{_RBAC}/aggregate-to-") for label in labels_of(obj))
        case ("", "Secret"):  # The token controller would put a credential for the hub in it.
            return obj.get("type") == "kubernetes.io/service-account-token"
    return False


def _sets_own_lifetime(obj: Object) -> bool:
    if dig(obj, "metadata", "finalizers"):
        return True
    match GroupKind.of(obj):
        case ("", "Namespace"):
            return dig(obj, "spec", "finalizers", default=[]) not in ([], ["kubernetes"])
        case ("batch", "Job"):
            return dig(obj, "spec", "ttlSecondsAfterFinished") is not None
        case ("certificates.k8s.io", "CertificateSigningRequest" | "PodCertificateRequest"):
            return True  # The hub would sign it, and later clean it up.
    return False
