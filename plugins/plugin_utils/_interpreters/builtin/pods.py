"""Reads a pod template's resource and node requirements, and the objects that it depends on."""

from collections.abc import Iterator

from ..._api.objects import Object, dig
from ..._api.patches import sparse
from ..interpreter import Dependency
from .requests import resource_request

_DEPENDENCY_KINDS = ("ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim")

# Where a name may stand, in a volume, a projected source, an `env` entry or an `envFrom` entry.
_SECRET_DRIVERS = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
_IN_VOLUME = (
    ("ConfigMap", ("configMap", "name")),
    ("Secret", ("secret", "secretName")),
    ("Secret", ("azureFile", "secretName")),
    ("Secret", ("csi", "nodePublishSecretRef", "name")),
    *(("Secret", (driver, "secretRef", "name")) for driver in _SECRET_DRIVERS),
    ("PersistentVolumeClaim", ("persistentVolumeClaim", "claimName")),
)
_IN_PROJECTION = (("ConfigMap", ("configMap", "name")), ("Secret", ("secret", "name")))
_IN_ENV = (("ConfigMap", ("valueFrom", "configMapKeyRef", "name")), ("Secret", ("valueFrom", "secretKeyRef", "name")))
_IN_ENV_FROM = (("ConfigMap", ("configMapRef", "name")), ("Secret", ("secretRef", "name")))


def pod_requirements(pod_template: Object) -> Object | None:
    """A binding's `replicaRequirements`, or None for a pod that asks for nothing."""
    spec = pod_template.get("spec") or {}
    needs = {"nodeClaim": _node_claim(spec), "resourceRequest": resource_request(pod_template)}
    return sparse({**needs, "priorityClassName": spec.get("priorityClassName")}) or None


def pod_dependencies(pod_template: Object, namespace: str) -> list[Dependency]:
    """Each object once, ordered by kind and name."""
    named = {(kind, name) for kind, name in _references(pod_template.get("spec") or {}) if name}
    named.discard(("ServiceAccount", "default"))
    ordered = sorted(named, key=lambda reference: (_DEPENDENCY_KINDS.index(reference[0]), reference[1]))
    return [Dependency("v1", kind, namespace, name) for kind, name in ordered]


def _node_claim(spec: Object) -> Object:
    claim = {
        "hardNodeAffinity": dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"),
        "nodeSelector": spec.get("nodeSelector"),
        "tolerations": spec.get("tolerations"),
    }
    return {name: part for name, part in claim.items() if part}


def _references(spec: Object) -> Iterator[tuple[str, str | None]]:
    yield "ServiceAccount", spec.get("serviceAccountName") or spec.get("serviceAccount")
    for secret in spec.get("imagePullSecrets") or ():
        yield "Secret", dig(secret, "name")
    for volume in spec.get("volumes") or ():
        yield from ((kind, dig(volume, *path)) for kind, path in _IN_VOLUME if path[0] in volume)
        for source in dig(volume, "projected", "sources", default=()):
            yield from ((kind, dig(source, *path)) for kind, path in _IN_PROJECTION)
    for group in ("initContainers", "containers", "ephemeralContainers"):
        for container in spec.get(group) or ():
            for field, places in (("env", _IN_ENV), ("envFrom", _IN_ENV_FROM)):
                for entry in container.get(field) or ():
                    yield from ((kind, dig(entry, *path)) for kind, path in places)
