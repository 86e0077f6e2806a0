"""Finds the override policies that match a template, in the order in which they apply."""

from collections.abc import Iterable

from ..._api.kinds.policies import OverridePolicy
from ..._api.objects import Object
from ..selection.index import SelectorIndex


class Overrides:
    """The override policies at one moment."""

    def __init__(self, policies: Iterable[OverridePolicy]) -> None:
        self.policies = policies = list(policies)
        self._names = {(policy.ref.namespace, policy.ref.name): policy for policy in policies}
        self._any_jinja = any(policy.uses_jinja for policy in policies)
        self._cluster_wide = SelectorIndex(policy for policy in policies if not policy.ref.namespace)
        self._namespaced = SelectorIndex(policy for policy in policies if policy.ref.namespace)
        self._for_everything_in: dict[str, list[OverridePolicy]] = {}
        for policy in policies:
            if not policy.selectors:
                self._for_everything_in.setdefault(policy.ref.namespace, []).append(policy)

    def exists(self, namespace: str, name: str) -> bool:
        """Whether an OverridePolicy in `namespace`, or a ClusterOverridePolicy, has this name."""
        return (namespace, name) in self._names or ("", name) in self._names

    def get(self, namespace: str, name: str) -> OverridePolicy | None:
        return self._names.get((namespace, name))

    def use_jinja_on(self, template: Object | None) -> bool:
        if template is None or not self._any_jinja:
            return False
        return any(policy.uses_jinja for policy in self.matching(template))

    def matching(self, template: Object) -> tuple[OverridePolicy, ...]:
        """Cluster-wide policies first, then namespaced ones.

        Namespaced policies select by the labels that the cluster-wide ones leave, and those can differ from cluster
        to cluster. So where labels may change, the result ends with the policies that may come to match.
        """
        if not self.policies:
            return ()
        first = in_order([*self._cluster_wide.candidates(template), *self._for_everything_in.get("", ())], template)
        namespace = template["metadata"].get("namespace")
        if not namespace:
            return tuple(first)
        second = in_order(
            [*self._namespaced.candidates(template), *self._for_everything_in.get(namespace, ())], template
        )
        if any(map(_may_relabel, first)):
            others = self._namespaced.candidates_with_any_labels(template)
            second += sorted((policy for policy in others if not policy.match(template)), key=lambda policy: policy.ref)
        return (*first, *second)


def in_order(policies: Iterable[OverridePolicy], obj: Object) -> list[OverridePolicy]:
    """Those that match, with the closest last so that it has the last word; among equals, by name."""
    matches = [(match, policy) for policy in policies if (match := policy.match(obj))]
    return [policy for match, policy in sorted(matches, key=lambda pair: (pair[0], pair[1].ref.name))]


def _may_relabel(policy: OverridePolicy) -> bool:
    paths = [step["path"] for rule in policy.rules for step in (*(rule.overriders.get("plaintext") or ()), *rule.jinja)]
    if any(path in ("", "/metadata") or path.startswith("/metadata/labels") for path in paths):
        return True
    return any(rule.overriders.get("labelsOverrider") for rule in policy.rules)
