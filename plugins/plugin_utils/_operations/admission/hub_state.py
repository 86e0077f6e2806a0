"""Tells what a server says of an object from what it says of itself: its quotas, webhooks, ranges and classes."""

import re

from ..._api.objects import Object, dig
from ..._kube.errors import ApiError, Forbidden, Invalid

# Any other 403 comes from admission: a quota, a LimitRange, Pod Security, or a class or account that is missing.
_NOT_ADMISSION = re.compile(r"cannot \w+ resource|attempting to grant RBAC permissions|because it is being terminated")
_CONFIGURED_ADMISSION = re.compile(
    r"admission webhook|calling webhook|conversion webhook|policy '.*' with binding", re.IGNORECASE
)
# Validation, but by the server's flags or by what it has allocated.
_SERVERS_LIMIT = re.compile(
    r"disallowed by cluster policy|failed to allocate|is already allocated|not in the valid range"
    r"|not configured on this cluster|not configured for dual-stack|admin access to devices requires"
)
_NEEDS_BOUND_CLAIM = "for bound claims"

# What admission gives an object from the server's default classes.
_DEFAULT_CLASSES = ("storageClassName", "ingressClassName")


def is_due_to_server(error: ApiError, stored: Object | None = None) -> bool:
    """Whether another cluster could well accept the object that this one refused. `stored` is its present version."""
    detail = error.detail
    if _CONFIGURED_ADMISSION.search(detail):
        return True
    if isinstance(error, Forbidden):
        return not _NOT_ADMISSION.search(detail)
    if _NEEDS_BOUND_CLAIM in detail:
        return bool(dig(stored, "status", "phase") != "Bound")
    problems = [cause.problem for cause in error.causes] if isinstance(error, Invalid) else []
    return all(map(_SERVERS_LIMIT.search, problems or [detail]))


def is_shaped_by_server(given: Object, admitted: Object) -> bool:
    """Whether admission gave a new object one of the server's classes, or a finalizer that needs a controller."""
    paths = [("metadata", "finalizers"), *(("spec", name) for name in _DEFAULT_CLASSES)]
    return any(dig(admitted, *path) and not dig(given, *path) for path in paths)
