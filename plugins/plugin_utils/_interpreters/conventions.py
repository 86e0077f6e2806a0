"""Judges a kind that nobody described, by the conventions of kstatus, Gateway API and OpenShift's Routes.

No schema is known, so any part of a status may have any shape.
"""

import re
from collections.abc import Iterator

from .._api.kinds.works import HealthState
from .._api.objects import GroupKind, Object, dig
from .verdict import NOT_OBSERVED, Verdict, described, failed, healthy, progressing

_ACCEPTANCE = ("Accepted", "Admitted")
_ROUTING = (*_ACCEPTANCE, "ResolvedRefs", "Programmed")
# The controller has not decided, or lacks an object that may be on its way.
_NOT_YET_ACCEPTED = (
    *("Pending", "NotReconciled", "Waiting"),
    *("InvalidParameters", "ListenersNotValid", "NoMatchingParent", "TargetNotFound"),
)
# Strimzi and Crossplane give only these until an object has been ready.
_UNREADY = (("NotReady", "True"), ("Synced", "False"))
_GENERATION = re.compile(r"[0-9]{1,18}")
_ENTRY_NAMES = (("routerName",), ("parentRef", "name"), ("ancestorRef", "name"), ("name",))


def conventional_health(observed: Object) -> Verdict:
    if dig(observed, "spec", "suspend") is True:
        return healthy("it is suspended")
    if is_behind(observed):
        return while_behind(observed)
    problems = [*_own_problems(observed), *_problems_by_parent(observed)]
    failures = [problem for problem in problems if problem.state is HealthState.FAILED]
    return next(iter(failures or problems), healthy())


def is_behind(observed: Object) -> bool:
    """Whether the status, or the condition that gives its readiness, says that it is of an older generation."""
    status = observed.get("status")
    return any(_is_outdated(part, observed) for part in (status, _readiness(status)))


def names_its_generation(observed: Object) -> bool:
    status = observed.get("status")
    holders = (status, *_entries(observed))
    parts = (status, *(condition for holder in holders for condition in conditions_in(holder)))
    return any(_generation_in(part) is not None for part in parts)


def conditions_in(status: object) -> list[Object]:
    """None at all where a kind uses the name for something of another shape."""
    found = dig(status, "conditions")
    usual = isinstance(found, list) and all(isinstance(dig(entry, "type"), str) for entry in found)
    return found if usual else []


def condition_with(observed: Object, condition_type: str, status: str) -> Object | None:
    conditions = conditions_in(observed.get("status"))
    return next((each for each in conditions if (each["type"], each.get("status")) == (condition_type, status)), None)


def _readiness(status: object) -> Object | None:
    by_type = {condition["type"]: condition for condition in conditions_in(status)}
    return by_type.get("Ready") or by_type.get("Available")


def while_behind(observed: Object) -> Verdict:
    """Flux's controllers note a generation in the status only once they succeed, and until then say why not."""
    readiness = _readiness(observed.get("status"))
    is_current = _generation_in(readiness) == dig(observed, "metadata", "generation")
    if readiness and is_current and readiness.get("status") != "True":
        return progressing(described(readiness))
    return NOT_OBSERVED


def _own_problems(observed: Object) -> Iterator[Verdict]:
    status = observed.get("status")
    readiness = _readiness(status)
    is_ready = dig(readiness, "status") == "True"
    if stalled := condition_with(observed, "Stalled", "True"):
        yield unless_outdated(failed(described(stalled)), stalled, observed)
    if reconciling := condition_with(observed, "Reconciling", "True"):
        yield progressing(described(reconciling))
    elif not is_ready and (failure := condition_with(observed, "Failed", "True")):
        yield unless_outdated(failed(described(failure)), failure, observed)
    if readiness and not is_ready:
        yield progressing(described(readiness))
    if readiness is None:
        yield from (progressing(described(found)) for each in _UNREADY if (found := condition_with(observed, *each)))
    if not is_ready:
        yield from _routing_problems(status, observed)


def _problems_by_parent(observed: Object) -> Iterator[Verdict]:
    entries = [entry for entry in _entries(observed) if not _is_former_parent(entry, observed)]
    if not entries and _needs_a_parent(observed):
        yield progressing("no router or gateway has reported on it")
    for entry in entries:
        name = next(filter(None, (dig(entry, *path) for path in _ENTRY_NAMES)), None)
        for problem in _routing_problems(entry, observed):
            yield Verdict(problem.state, f"{name}: {problem.reason}") if name else problem


def _routing_problems(holder: object, observed: Object) -> Iterator[Verdict]:
    for condition in conditions_in(holder):
        if condition["type"] not in _ROUTING:
            continue
        if _is_outdated(condition, observed):
            yield NOT_OBSERVED
        elif _is_refusal(condition):
            yield failed(described(condition))
        elif condition.get("status") != "True":
            yield progressing(described(condition))


def _is_refusal(condition: Object) -> bool:
    is_denied = condition["type"] in _ACCEPTANCE and condition.get("status") == "False"
    return is_denied and condition.get("reason") not in _NOT_YET_ACCEPTED


def _entries(observed: Object) -> list[Object]:
    """The parts of a status that each router, parent gateway or listener has for itself."""
    lists = (dig(observed, "status", field) for field in ("ingress", "parents", "ancestors", "listeners"))
    return [entry for found in lists if isinstance(found, list) for entry in found if conditions_in(entry)]


def _is_former_parent(entry: Object, observed: Object) -> bool:
    """Only its own controller may remove an entry, and that may be gone."""
    parent, wanted = dig(entry, "parentRef", "name"), dig(observed, "spec", "parentRefs")
    return bool(parent) and isinstance(wanted, list) and all(dig(each, "name") != parent for each in wanted)


def _needs_a_parent(observed: Object) -> bool:
    """A new route has no status, which for other kinds means that there is nothing to wait for."""
    kind = GroupKind.of(observed)
    is_attached = kind.group == "gateway.networking.k8s.io" and bool(dig(observed, "spec", "parentRefs"))
    return is_attached or kind == GroupKind("route.openshift.io", "Route")


def unless_outdated(verdict: Verdict, condition: Object, observed: Object) -> Verdict:
    return NOT_OBSERVED if _is_outdated(condition, observed) else verdict


def _is_outdated(part: object, observed: Object) -> bool:
    seen, generation = _generation_in(part), dig(observed, "metadata", "generation")
    return seen is not None and isinstance(generation, int) and seen < generation


def _generation_in(part: object) -> int | None:
    """Argo Rollouts gives it as a string."""
    seen = dig(part, "observedGeneration")
    return int(seen) if isinstance(seen, int) or _GENERATION.fullmatch(str(seen)) else None
