"""What a namespace that is made on demand is to carry, as Works bring it to a member's controller or agent."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from ..names import NAMESPACE_ANNOTATION
from ..objects import Object, canonical, digest
from ..patches import sparse

_MAX_VERSION = 2**62


@dataclass(frozen=True, slots=True)
class NamespaceMetadata:
    """A namespace's labels and annotations for one member, after overrides."""

    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    error: str = ""
    """Why they are not known. Such a namespace is not made."""
    version: int = field(default=0, compare=False)
    """Among the Works of one namespace on one member, the highest counts. So an edit has to reach only one of them."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """What cannot be read counts as nothing, and so is replaced."""
        try:
            found = cls(**json.loads(text or "{}"))
            texts = (found.error, *found.labels.values(), *found.annotations.values())
        except (AttributeError, RecursionError, TypeError, ValueError):
            return cls()
        has_version = isinstance(found.version, int) and 0 < found.version < _MAX_VERSION
        return found if has_version and all(isinstance(each, str) for each in texts) else cls()

    @property
    def digest(self) -> str:
        return digest([self.labels, self.annotations])

    def to_annotations(self) -> Object:
        fields = {"labels": self.labels, "annotations": self.annotations, "error": self.error, "version": self.version}
        return {NAMESPACE_ANNOTATION: canonical(sparse(fields)).decode()} if self.version else {}
