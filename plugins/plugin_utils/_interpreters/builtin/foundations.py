"""Interpreters for Namespaces and CRDs. The hub serves them too, so their status there is the hub's own."""

from collections.abc import Sequence

from ..._api.conditions import condition_holds
from ..._api.editing import without_at
from ..._api.objects import Object, dig
from ..conventions import condition_with
from ..interpreter import Interpreter, StatusItem
from ..verdict import Verdict, described, failed, healthy, progressing


class Namespace(Interpreter):
    def prune(self, obj: Object) -> Object:
        namespace = without_at(super().prune(obj), ("spec",), "finalizers")
        return without_at(namespace, ("metadata", "labels"), "kubernetes.io/metadata.name")

    def health(self, observed: Object) -> Verdict:
        return progressing("it is terminating") if dig(observed, "status", "phase") == "Terminating" else healthy()

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> None:
        return None


class CustomResourceDefinition(Interpreter):
    def health(self, observed: Object) -> Verdict:
        if conflict := condition_with(observed, "NamesAccepted", "False"):
            return failed(described(conflict))
        return healthy() if condition_holds(observed, "Established") else progressing("it is not established yet")

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> None:
        return None
