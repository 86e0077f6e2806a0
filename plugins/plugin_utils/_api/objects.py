"""Kubernetes objects as parsed JSON, and their identities.

Objects are shared between caches, snapshots and plans, so nobody changes one in place: `clone` it first.
"""

import contextlib
import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

with contextlib.suppress(ImportError):
    import orjson

Object: TypeAlias = dict[str, Any]
_Json = TypeVar("_Json")


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


class GroupKind(NamedTuple):
    """A kind, whichever version it is read in."""

    group: str
    kind: str

    @classmethod
    def of(cls, typed: Mapping[str, Any]) -> Self:
        """The kind of an object, or of anything else that has `apiVersion` and `kind`."""
        return cls(group_of(typed["apiVersion"]), typed["kind"])

    def __str__(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind


class ObjectKey(NamedTuple):
    """An object's identity, the same on the hub and on every member. A cluster-scoped one has the namespace ""."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object) -> Self:
        metadata = obj["metadata"]
        return cls(group_of(obj["apiVersion"]), obj["kind"], metadata.get("namespace") or "", metadata["name"])

    @classmethod
    def from_reference(cls, reference: Mapping[str, Any]) -> Self:
        return cls(*GroupKind.of(reference), reference.get("namespace") or "", reference["name"])

    @property
    def group_kind(self) -> GroupKind:
        return GroupKind(self.group, self.kind)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def reference_to(obj: Object) -> Object:
    """`{apiVersion, kind, namespace, name}`, without the namespace where there is none."""
    metadata = obj["metadata"]
    scope = {"namespace": metadata["namespace"]} if metadata.get("namespace") else {}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **scope, "name": metadata["name"]}


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at `path`, or `default` where the path ends early or in null."""
    for key in path:
        if not isinstance(value, dict):
            return default
        value = value.get(key)
    return default if value is None else value


def labels_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def is_terminating(obj: Object) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def clone(value: _Json) -> _Json:
    """A deep copy, several times faster than `copy.deepcopy`."""
    copied: _Json = orjson.loads(orjson.dumps(value))
    return copied


def canonical(value: Any) -> bytes:
    """JSON that is equal exactly when the values are. Python's `==` takes `True` for `1`."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def digest(value: Any) -> str:
    """A short fingerprint. Digests are stored on the hub and on members, so the method must not change."""
    return hashlib.sha256(canonical(value)).hexdigest()[:16]
