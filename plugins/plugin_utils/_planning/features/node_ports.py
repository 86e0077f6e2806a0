"""Under `karmada_conventions`, gives every copy of a Service the node ports that the hub has allocated."""

from ..._api.editing import only, with_value
from ..._api.kinds.works import Work
from ..._api.objects import GroupKind, Object, dig

_SERVICE = GroupKind("", "Service")


def with_hubs_node_ports(manifest: Object, template: Object, stored: Work | None) -> Object:
    """A port that a member has allocated already stays as it is: clients are using it."""
    if not (wanted := _node_ports(manifest)):
        return manifest
    sent = _node_ports(stored.manifests[0]) if stored and stored.manifests else {}
    hubs = {key: port for key, port in _node_ports(template).items() if key in wanted and sent.get(key) != {}}
    ports = [hubs.get(_key(port), {}) | port for port in manifest["spec"]["ports"]]
    return with_value(manifest, ("spec", "ports"), ports)


def _node_ports(obj: Object) -> dict[tuple[object, object], Object]:
    """For each port that gets one, its `nodePort` if that is set."""
    if GroupKind.of(obj) != _SERVICE or dig(obj, "spec", "type") not in ("NodePort", "LoadBalancer"):
        return {}
    return {_key(port): only(port, "nodePort") for port in dig(obj, "spec", "ports", default=())}


def _key(port: Object) -> tuple[object, object]:
    return port.get("port"), port.get("protocol", "TCP")
