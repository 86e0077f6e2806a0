"""Holds a workload to the members that its namespace is granted.

Nothing new goes to any other member. A copy that is there already stays, but neither changes nor grows, until its
workload leaves that member for a reason of its own or is rebalanced. Only a Work shows that a copy is there, since a
binding can be written by hand.
"""

from collections.abc import Iterable, Iterator, Mapping

from ..._api import names
from ..._api.conditions import Condition, ConditionType
from ..._api.editing import without_annotations
from ..._api.kinds.bindings import Binding
from ..._api.kinds.works import Work
from ..._api.objects import Object
from ..._api.patches import same
from ..placement.filter import tier_of, why_not_granted
from ..state.snapshot import Snapshot


def copies_on(denied: Iterable[str], works: Mapping[str, Work]) -> dict[str, int]:
    """Those of the `denied` members that have a copy, with its replicas."""
    return {name: works[name].replicas or 0 for name in denied if name in works and not works[name].withdrawal}


def asks_for_more(wanted: Work, allowed: Work) -> bool:
    """Whether the two Works differ in what a member would run."""
    return not same(_unstamped(wanted), _unstamped(allowed))


def _unstamped(work: Work) -> list[Object]:
    """A template's generation also rises when it is scaled on other members."""
    return [without_annotations(manifest, names.TEMPLATE_GENERATION_ANNOTATION) for manifest in work.manifests]


def grant_conditions(binding: Binding, works: Mapping[str, Work], snapshot: Snapshot) -> Iterator[Condition]:
    namespace = binding.key.namespace
    denied = binding.targets & snapshot.grants.denied_to(namespace)
    if not denied:
        return
    cause = why_not_granted(namespace, ", ".join(sorted(denied)))
    if kept := ", ".join(sorted(copies_on(denied, works))):
        advice = "To remove it, rebalance the workload, or take the member out of its placement"
        message = f"{cause}, so the copy on {kept} stays as it is and gets no changes. {advice}"
        yield Condition(ConditionType.GRANTED, False, "GrantWithdrawn", message)
    else:
        yield Condition(ConditionType.GRANTED, False, "NotGranted", f"{cause}, so nothing is sent there")


def is_shut_out(binding: Binding, snapshot: Snapshot) -> bool:
    """Whether its policy allows some members, and its namespace is granted none of them."""
    denied = snapshot.grants.denied_to(binding.key.namespace)
    allowed = _allowed(binding, snapshot) if denied else set()
    return bool(allowed) and allowed <= denied


def withheld(binding: Binding, snapshot: Snapshot) -> set[str]:
    """The members that its policy asks for in vain. A selector, or a policy for all namespaces, means any of them."""
    denied = snapshot.grants.denied_to(binding.key.namespace) - binding.targets
    if not denied or binding.claim is None:
        return set()
    asked = _allowed(binding, snapshot) & denied
    if is_shut_out(binding, snapshot):
        return asked
    groups = (each for group in binding.policy_spec.placement.groups for each in (group, *group.overflow))
    return asked & {name for group in groups for name in group.affinity.names} if binding.claim.namespace else set()


def _allowed(binding: Binding, snapshot: Snapshot) -> set[str]:
    groups = binding.policy_spec.placement.groups
    return {
        name for name, each in snapshot.clusters.items() if any(tier_of(each, group) is not None for group in groups)
    }
