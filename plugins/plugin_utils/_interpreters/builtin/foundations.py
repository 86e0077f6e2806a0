"""Interpreters for Namespaces and CRDs. The hub serves them too, so their status there is the hub's own."""

from collections.abc import Sequence

from ..._api.conditions import condition_holds
from ..._api.editing import without_at
from ..._api.objects import Object, dig
from ..interpreter import Interpreter, StatusItem


class Namespace(Interpreter):
    def prune(self, obj: Object) -> Object:
        namespace = without_at(super().prune(obj), ("spec",), "finalizers")
        return without_at(namespace, ("metadata", "labels"), "kubernetes.io/metadata.name")

    def healthy(self, observed: Object) -> bool:
        return bool(dig(observed, "status", "phase") != "Terminating")

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> None:
        return None


class CustomResourceDefinition(Interpreter):
    def healthy(self, observed: Object) -> bool:
        return condition_holds(observed, "Established")

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> None:
        return None
