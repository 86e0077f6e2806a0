"""The manifests of a standalone Work, and the record of every object that it may have put on its member.

The record is written before anything is applied. So a manifest that is dropped is still removed, however quickly
the Work was edited and wherever the engine was killed.
"""

import json
from collections.abc import Iterable

from ..._api import names
from ..._api.errors import InvalidInput
from ..._api.kind_order import CONTAINER_KINDS
from ..._api.kinds.works import Work, has_identity
from ..._api.objects import Object, ObjectKey, annotations_of


def listed_keys(work: Work) -> list[ObjectKey]:
    for ordinal, manifest in enumerate(work.manifests):
        if not has_identity(manifest):
            raise InvalidInput(f"spec.workload.manifests[{ordinal}] needs apiVersion, kind and metadata.name")
    keys = [ObjectKey.of(manifest) for manifest in work.manifests]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise InvalidInput(f"spec.workload.manifests has {repeated} twice")
    return keys


def in_order(manifests: Iterable[Object]) -> list[tuple[int, Object]]:
    """With their ordinals; Namespaces and CRDs first."""
    return sorted(enumerate(manifests), key=lambda entry: ObjectKey.of(entry[1]).group_kind not in CONTAINER_KINDS)


def inventory(work: Work) -> set[ObjectKey]:
    recorded = annotations_of(work.stored).get(names.INVENTORY_ANNOTATION, "[]")
    try:
        keys = {ObjectKey(*entry) for entry in json.loads(recorded)}
    except (RecursionError, TypeError, ValueError):
        keys = None
    if keys is None or not all(isinstance(part, str) for key in keys for part in key):
        raise InvalidInput(f"the annotation {names.INVENTORY_ANNOTATION} is damaged; remove it")
    return keys


def inventory_annotation(keys: Iterable[ObjectKey]) -> dict[str, str]:
    return {names.INVENTORY_ANNOTATION: json.dumps(sorted(keys), separators=(",", ":"))}
