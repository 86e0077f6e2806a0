"""Finds the few policies that could match an object, without looking at the thousands that cannot."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeAlias, TypeVar

from ..._api.kinds.policies import OverridePolicy, PropagationPolicy, ResourceSelector
from ..._api.objects import GroupKind, Object, labels_of

_Policy = TypeVar("_Policy", PropagationPolicy, OverridePolicy)

_Trait: TypeAlias = str | tuple[str, str] | None
"""Something that an object must have in order to match: a name, a label with its value, or nothing at all."""


class SelectorIndex(Generic[_Policy]):
    def __init__(self, policies: Iterable[_Policy]) -> None:
        self._filed: dict[tuple[GroupKind, str], dict[_Trait, list[_Policy]]] = {}
        for policy in policies:
            for selector in policy.selectors:
                by_trait = self._filed.setdefault((selector.group_kind, selector.namespace), {})
                for trait in _traits(selector):
                    by_trait.setdefault(trait, []).append(policy)

    def candidates(self, obj: Object) -> list[_Policy]:
        """Every policy that matches, once each, and perhaps some that do not."""
        return self._having(obj, [None, obj["metadata"]["name"], *labels_of(obj).items()])

    def candidates_with_any_labels(self, obj: Object) -> list[_Policy]:
        """Those that could match if the object's labels were changed."""
        filed: list[_Trait] = [trait for by_trait in self._buckets(obj) for trait in by_trait]
        return self._having(obj, [None, obj["metadata"]["name"], *(each for each in filed if isinstance(each, tuple))])

    def _having(self, obj: Object, traits: list[_Trait]) -> list[_Policy]:
        found = {
            policy.ref: policy
            for by_trait in self._buckets(obj)
            for trait in traits
            for policy in by_trait.get(trait, ())
        }
        return list(found.values())

    def _buckets(self, obj: Object) -> Iterator[dict[_Trait, list[_Policy]]]:
        group_kind = GroupKind.of(obj)
        for namespace in dict.fromkeys(("", obj["metadata"].get("namespace") or "")):
            if by_trait := self._filed.get((group_kind, namespace)):
                yield by_trait


def _traits(selector: ResourceSelector) -> list[_Trait]:
    """An object that matches has at least one of them."""
    if selector.name:
        return [selector.name]
    for requirement in selector.label_selector.requirements if selector.label_selector else ():
        if requirement.operator == "In":
            return [(requirement.key, value) for value in requirement.values]
    return [None]
