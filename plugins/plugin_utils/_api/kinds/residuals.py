"""The residuals that a member's reconciler has found, as it records them in the Cluster's status."""

from ..objects import Object, dig

RESIDUALS = "residuals"
"""A list of references, under `status.flotilla`."""
MAX_RECORDED = 100


def recorded_residuals(cluster: Object | None) -> list[Object]:
    """No schema checks the list, so an entry that is no reference is passed over."""
    entries = dig(cluster, "status", "flotilla", RESIDUALS)
    return list(filter(_is_reference, entries[:MAX_RECORDED])) if isinstance(entries, list) else []


def _is_reference(entry: object) -> bool:
    required = (dig(entry, part) for part in ("apiVersion", "kind", "name"))
    return all(isinstance(part, str) and part for part in required) and isinstance(
        dig(entry, "namespace", default=""), str
    )
