"""A typed view of a FederatedResourceQuota."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Self

from ..._api import names
from ..._api.objects import Object, ObjectKey, annotations_of, is_terminating
from ..._api.quantities import parse_quantity


@dataclass(frozen=True, slots=True)
class FederatedQuota:
    """Two are equal when they ask for the same."""

    key: ObjectKey
    overall: Mapping[str, Fraction]
    assignments: Mapping[str, Object]
    """The `hard` of each member's ResourceQuota."""
    overwrite: bool = False
    stored: Object = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def parse(cls, obj: Object) -> Self:
        """One that is being deleted asks for nothing."""
        spec = {} if is_terminating(obj) else obj["spec"]
        return cls(
            key=ObjectKey.of(obj),
            overall={name: parse_quantity(limit) for name, limit in (spec.get("overall") or {}).items()},
            assignments={each["clusterName"]: each["hard"] for each in spec.get("staticAssignments") or ()},
            overwrite=annotations_of(obj).get(names.CONFLICT_RESOLUTION_ANNOTATION) == "overwrite",
            stored=obj,
        )
