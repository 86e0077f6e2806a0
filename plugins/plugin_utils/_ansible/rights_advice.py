"""Says what to do when the hub's RBAC refuses a request, which may be for a kind that the user has never heard of."""

import re
from collections.abc import Iterable

from .._api.kinds.hubs import is_reserved_namespace
from .._kube.errors import Forbidden

_DENIAL = re.compile(
    r'cannot \w+ resource "[^"]+" in API group "[^"]*" (?:in the namespace "([^"]+)"|at the cluster scope)'
)
_CLUSTER_WIDE = (
    "These credentials lack a cluster-wide right on the hub. With rights in one namespace, leave out cluster-scoped "
    "objects, a Namespace too, and leave the modules that act on the whole fleet to the hub's administrator."
)


def rights_advice(errors: Iterable[BaseException]) -> str:
    """For the first such refusal; "" if there is none."""
    refusals = (error for error in errors if isinstance(error, Forbidden) and str(error).startswith("hub: "))
    denial = next(filter(None, (_DENIAL.search(error.detail) for error in refusals)), None)
    if denial is None:
        return ""
    if not (namespace := denial[1]):
        return _CLUSTER_WIDE
    if is_reserved_namespace(namespace):
        return ""
    check = (
        "Give the task a namespace if you meant another"
        if namespace == "default"
        else "Check that it is the one you meant"
    )
    return (
        f"These credentials lack a right in the hub's namespace {namespace}. {check}. "
        "A team needs the role edit there, or view for the _info modules."
    )
