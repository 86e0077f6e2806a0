"""Makes the namespaces that a member's copies need."""

import contextlib

from ..._api import names
from ..._api.resources import NAMESPACE
from ..._fleet.member_connection import MemberConnection
from ..._kube.client import Client
from ..._kube.errors import Conflict
from ..core.context import Context


async def create_namespace(context: Context, member: MemberConnection, writer: Client, name: str) -> None:
    """It has no ownership label, so nothing ever deletes it."""
    # One at a time, so that the many workloads of a new namespace do not all try to make it.
    async with member.namespace_lock:
        if await member.client.get(NAMESPACE, "", name) is None:
            with contextlib.suppress(Conflict):
                namespace = NAMESPACE.new(name, annotations={names.ADOPTABLE_ANNOTATION: context.hub_id})
                await writer.create(NAMESPACE, namespace)
