"""Asks the hub whether a task may do all that it is about to, so that it does not stop half-way."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..._api import names
from ..._api.field_errors import refuse
from ..._api.resources import BINDING, LEASE, Resource
from ..._engine import watched_scopes
from ..._fleet.hub_view import has_reconciler, require_reconciler
from ..._kube.client import Client
from ..._planning.state.view import View
from ..requests.batch import gather_or_cancel

_ACCESS_REVIEW = Resource("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)
_EVERYTHING = Resource("*/*", "", "*", namespaced=False)


class Right(NamedTuple):
    """One verb on a resource. Without a namespace it is cluster-wide, and without a name for all objects."""

    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        place = f"in the namespace {self.namespace}" if self.namespace else "cluster-wide"
        return f"{self.verb} {self.resource.crd_name.removesuffix('.')} {place}"


async def is_allowed(client: Client, right: Right) -> bool:
    resource = right.resource
    asked = {**right._asdict(), "group": resource.group_kind.group, "resource": resource.plural}
    review = {
        "apiVersion": _ACCESS_REVIEW.api_version,
        "kind": _ACCESS_REVIEW.kind,
        "spec": {"resourceAttributes": asked},
    }
    return bool((await client.request("POST", client.path(_ACCESS_REVIEW, ""), body=review))["status"]["allowed"])


async def require_rights(hub: Client, view: View, writes: Iterable[Right]) -> None:
    """For these writes, and for the wait that follows them. A task that writes nothing finds out as it goes."""
    needed = set(writes)
    if view.is_confined:
        await require_reconciler(hub)
        needed.add(Right("patch", BINDING, view.namespace))
    if not needed or await is_allowed(hub, Right("*", _EVERYTHING)):
        return
    needed.update(_to_watch(view))
    if not (view.is_confined or await has_reconciler(hub)):
        needed.add(Right("patch", LEASE, names.SYSTEM_NAMESPACE, names.HUB_LEASE))
    # Most roles name no object, so one question settles a whole kind.
    lacking = await _denied(hub, {right._replace(name="") for right in needed})
    named = {right for right in needed if right.name and right._replace(name="") in lacking}
    denied = (needed & lacking) | await _denied(hub, named)
    refuse(sorted({f"these credentials may not {right}" for right in denied}), "Nothing was changed.")


def _to_watch(view: View) -> Iterator[Right]:
    for scope in watched_scopes(view):
        yield from (Right(verb, scope.resource, scope.namespace) for verb in ("list", "watch"))


async def _denied(hub: Client, rights: set[Right]) -> set[Right]:
    asked = list(rights)
    answers = await gather_or_cancel(lambda right: is_allowed(hub, right), asked)
    return {right for right, allowed in zip(asked, answers, strict=True) if not allowed}
