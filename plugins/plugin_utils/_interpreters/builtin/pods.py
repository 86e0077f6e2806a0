"""Reads a pod template's resource and node requirements, and the objects that it depends on."""

import math
from collections.abc import Iterator
from fractions import Fraction

from ..._api.objects import Object, dig
from ..._api.patches import sparse
from ..._api.quantities import format_quantity, parse_quantity
from ..interpreter import Dependency

_BYTES = ("memory", "ephemeral-storage")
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
    return sparse({"nodeClaim": _node_claim(spec), "resourceRequest": _resource_request(spec)}) or None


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


def _resource_request(spec: Object) -> dict[str, str]:
    """The containers together or the largest init container, whichever is more, plus the runtime's overhead."""
    needed: dict[str, Fraction] = {}
    for container in spec.get("containers") or ():
        for name, amount in _requests(container).items():
            needed[name] = needed.get(name, 0) + amount
    for container in spec.get("initContainers") or ():
        for name, amount in _requests(container).items():
            needed[name] = max(needed.get(name, amount), amount)
    for name, amount in _amounts(spec.get("overhead") or {}).items():
        needed[name] = needed.get(name, 0) + amount
    return {
        name: format_quantity(amount, binary=name in _BYTES or name.startswith("hugepages-"))
        for name, amount in sorted(needed.items())
        if amount > 0
    }


def _requests(container: Object) -> dict[str, Fraction]:
    limits, requests = (dig(container, "resources", part, default={}) for part in ("limits", "requests"))
    return _amounts({**limits, **requests})


def _amounts(quantities: Object) -> dict[str, Fraction]:
    """Rounded up as a scheduler counts them: CPU in thousandths, all else in whole units."""
    amounts = {}
    for name, quantity in quantities.items():
        if quantity is not None and _is_schedulable(name):
            steps = 1000 if name == "cpu" else 1
            amounts[name] = Fraction(math.ceil(parse_quantity(quantity) * steps), steps)
    return amounts


def _is_schedulable(resource: str) -> bool:
    if "/" in resource:
        return not resource.startswith("requests.")
    return resource in ("cpu", "pods", *_BYTES) or resource.startswith(("hugepages-", "attachable-volumes-"))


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
