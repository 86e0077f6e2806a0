"""A typed view of the ConfigMap that makes an API server a hub."""

import re
from dataclasses import dataclass
from typing import Self

from .. import names
from ..errors import FlotillaError
from ..objects import Object
from ..patches import sparse
from ..resources import CONFIG_MAP

FORMAT = 1
"""The version of what is stored on a hub. A release refuses a hub of a later format."""

NATIVE = "native"
WRAPPED = "wrapped"

SYSTEM_LABEL = "flotilla.kube/system"
"""On the namespaces and Secrets that the collection made on the hub for its own use, and so may remove."""

FORM_ANNOTATION = "flotilla.kube/templates"
"""On the CRD of ResourceTemplates: the hub's form, for a hub that has lost its identity."""

HUB_ONLY_ANNOTATION = "flotilla.kube/hub-only"
"""On an object of a native hub that is the hub's own, and no template."""

SYSTEM_NAMESPACES_KEY = "systemNamespaces"
CONVENTIONS_KEY = "karmadaConventions"

CLUSTER_FINALIZER = "flotilla.kube/cluster"

LOCATION = f"ConfigMap {names.SYSTEM_NAMESPACE}/{names.HUB_IDENTITY}"

# An ID is a label's value, and a part of objects' names.
_ID = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class UnusableHub(FlotillaError):
    """The server is no hub, or not one that this release can work on."""


def is_valid_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def is_system_namespace(name: str) -> bool:
    """Reserved by Kubernetes. An administrator can open these to cluster-wide policies."""
    return name.startswith("kube-")


def is_hubs_namespace(name: str) -> bool:
    return name in (names.SYSTEM_NAMESPACE, names.CREDENTIALS_NAMESPACE) or name.startswith(names.EXECUTION_PREFIX)


def is_reserved_namespace(name: str) -> bool:
    return is_system_namespace(name) or is_hubs_namespace(name)


@dataclass(frozen=True, slots=True)
class HubIdentity:
    """A hub's ID, the form in which it stores templates, and its administrator's settings."""

    id: str
    templates: str = NATIVE
    is_karmada: bool = False
    system_namespaces: tuple[str, ...] = ()
    karmada_conventions: bool = False

    @classmethod
    def parse(cls, config_map: Object) -> Self:
        data = config_map.get("data") or {}
        stored_format = data.get("format", "")
        if stored_format.isdecimal() and int(stored_format) > FORMAT:
            raise UnusableHub(
                f"The hub is in format {stored_format}, and this release of flotilla.kube reads only format {FORMAT}. "
                "Upgrade the collection."
            )
        validity = {
            "format": stored_format == str(FORMAT),
            "id": is_valid_id(data.get("id", "")),
            "templates": data.get("templates") in (NATIVE, WRAPPED),
        }
        if damaged := [key for key, valid in validity.items() if not valid]:
            raise UnusableHub(
                f"The hub's {LOCATION} has no valid {' or '.join(damaged)}. Restore it from a backup, "
                "or delete it and run flotilla.kube.hub with the hub's old id."
            )
        allowed = tuple(data.get(SYSTEM_NAMESPACES_KEY, "").replace(",", " ").split())
        conventions = data.get(CONVENTIONS_KEY) == "true"
        return cls(data["id"], data["templates"], system_namespaces=allowed, karmada_conventions=conventions)

    def stored(self) -> Object:
        data = {"id": self.id, "templates": self.templates, "format": str(FORMAT)}
        data |= sparse({SYSTEM_NAMESPACES_KEY: ",".join(self.system_namespaces)})
        data |= {CONVENTIONS_KEY: "true"} if self.karmada_conventions else {}
        return CONFIG_MAP.new(names.HUB_IDENTITY, names.SYSTEM_NAMESPACE) | {"data": data}


KARMADA = HubIdentity("karmada", is_karmada=True)
"""Stands for a control plane of Karmada's, which is only ever read."""
