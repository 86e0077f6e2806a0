"""Propagates dependencies: they follow the workloads that name them, and leave with the last one."""

from collections.abc import Iterable

from ..._api.kinds.bindings import Binding, Requirer
from ..._api.kinds.grants import Grants
from ..._api.kinds.policy_spec import PolicySpec
from ..._api.kinds.works import Health
from ..._api.objects import Object, ObjectKey
from ..selection.policies import may_follow
from ..state.binding_index import BindingIndex
from ..state.member_status import MemberStatus

# Thousands of workloads may share a pull secret. Past this many, only one that adds a cluster is listed.
_LISTED_REQUIRERS = 32


def dependents_of(key: ObjectKey, template: Object, binding_index: BindingIndex) -> list[Binding]:
    return [dependent for dependent in binding_index.dependents(key, template) if may_follow(template, dependent.key)]


def requirers(
    dependents: Iterable[Binding], present: Binding | None, binding_index: BindingIndex, grants: Grants
) -> tuple[Requirer, ...]:
    """A dependent's binding outlives its entry here. So one that is missing or unreadable keeps its entry."""
    lost = [known for known in (present.required_by if present else ()) if not binding_index.is_readable(known.binding)]
    listed: list[Requirer] = []
    covered: set[str] = set()
    namespaces: set[str] = set()
    held = present.targets if present else frozenset()
    for dependent in dependents:
        if dependent.error and any(known.binding == dependent.full_name for known in lost):
            continue
        clusters = _needed_on(dependent, held, binding_index) - (grants.denied_to(dependent.key.namespace) - held)
        # A task that reads one namespace learns only from this list that another needs the copies too.
        is_second_namespace = len(namespaces) == 1 and dependent.key.namespace not in namespaces
        if clusters and (len(listed) < _LISTED_REQUIRERS or is_second_namespace or not clusters <= covered):
            listed.append(Requirer(dependent.full_name, tuple(sorted(clusters))))
            covered |= clusters
            namespaces.add(dependent.key.namespace)
    return tuple(sorted([*lost, *listed], key=lambda requirer: requirer.binding))


def _needed_on(dependent: Binding, held: frozenset[str], binding_index: BindingIndex) -> frozenset[str]:
    # One that is here only as a dependency itself passes nothing on, or two could keep each other for good.
    if not dependent.policy_spec.propagate_deps:
        return frozenset()
    # A copy that is being removed keeps the dependencies that it has, and is sent no others.
    going = {name for name, work in binding_index.works.get(dependent.key, {}).items() if work.withdrawal}
    evicted = {task.cluster for task in dependent.evictions} - going
    # Nor is one that only a Work tells of, since a pull member's agent can make its Works name any workload.
    return binding_index.presence(dependent) & (dependent.targets | evicted | held)


def inherited_policy(dependents: list[Binding], present: Binding | None) -> PolicySpec:
    """For a template that only dependents want. Its last policy spec stays, to govern its removal."""
    if not dependents and present:
        return present.policy_spec
    return PolicySpec(
        overwrite=any(dependent.policy_spec.overwrite for dependent in dependents),
        preserve=any(dependent.policy_spec.preserve for dependent in dependents),
    )


def dependencies_in_use(
    named: tuple[Object, ...], present: Binding, copies: Iterable[MemberStatus]
) -> tuple[Object, ...]:
    """Those that the template names, and those that it dropped while older pods may still need them."""
    dropped = tuple(dependency for dependency in present.dependencies if dependency not in named)
    if not dropped or all(copy.current and copy.health is not Health.UNHEALTHY for copy in copies):
        return named
    return named + dropped
