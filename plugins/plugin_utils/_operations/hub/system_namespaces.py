"""Stores the system namespaces in which an administrator allows templates."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace

from ..._api import names
from ..._api.errors import InvalidInput
from ..._api.field_errors import listing
from ..._api.kinds.hubs import HubIdentity, is_hubs_namespace, is_system_namespace, is_valid_id
from ..._api.objects import ObjectKey
from ..._api.resources import WRAPPER
from ..._kube.client import Client
from ..._kube.errors import NotServed
from ..._planning.wrapped_templates import Unwrapped
from ..requests.recorder import ChangeRecorder
from .settings import store_settings


def require_allowable(namespaces: Iterable[str]) -> None:
    for name in namespaces:
        if not is_valid_id(name):  # An ID has the form of a namespace's name.
            raise InvalidInput(f"system_namespaces: {name!r} is not the name of a namespace. Give each one in full.")
        if is_hubs_namespace(name):
            raise InvalidInput(
                f"system_namespaces: {name} holds the hub's own records or credentials, and cannot be allowed."
            )


async def allow(hub: Client, identity: HubIdentity, namespaces: Iterable[str], recorder: ChangeRecorder) -> HubIdentity:
    """`namespaces` replace those that are allowed now. Templates in the others stay, and so do their copies."""
    wanted = replace(identity, system_namespaces=tuple(sorted(set(namespaces))))
    if ordinary := [name for name in wanted.system_namespaces if not is_system_namespace(name)]:
        recorder.warnings.append(
            f"system_namespaces has no effect on {listing(ordinary)}: only kube-* is reserved, and any policy reaches "
            "the others."
        )
    if wanted == identity:
        return identity
    if stranded := await _stranded(hub, identity, wanted):
        recorder.warnings.append(
            f"These templates are ignored from now on, and their copies stay as they are: {listing(stranded)}. "
            "To remove them, allow their namespace again, and run workload with state: absent."
        )
    await store_settings(hub, identity, wanted, recorder)
    return wanted


async def _stranded(hub: Client, before: HubIdentity, after: HubIdentity) -> list[ObjectKey]:
    withdrawn = set(before.system_namespaces).difference(after.system_namespaces)
    wrappers = []
    with contextlib.suppress(NotServed):
        # The wrapper of a Namespace is in the hub's own.
        for namespace in (*withdrawn, names.SYSTEM_NAMESPACE) if withdrawn else ():
            wrappers += await hub.list(WRAPPER, namespace)
    ignored = (Unwrapped.of(wrapper, before).template for wrapper in wrappers if Unwrapped.of(wrapper, after).error)
    return sorted(ObjectKey.of(template) for template in ignored if template)
