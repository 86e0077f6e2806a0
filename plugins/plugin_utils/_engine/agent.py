"""The agent of a pull member: an engine with that member's controller alone, which may read little of the hub."""

import re
from dataclasses import dataclass, replace

from .._api import names, resources
from .._api.errors import InvalidInput
from .._api.kinds.clusters import is_pulled
from .._api.objects import Object
from .._fleet.member_credentials import MemberCredentials
from .._kube.client import Client
from .._kube.credentials import Connection
from .._kube.errors import Forbidden
from .._kube.scope import Scope
from .._planning.state.binding_index import BindingIndex
from .core.context import Context
from .core.options import EngineOptions

_AGENT_USER = re.compile(f'"system:serviceaccount:{names.EXECUTION_PREFIX}([^:]+):{names.AGENT_ACCOUNT}"')


async def require_no_agent(hub: Client) -> None:
    """An agent's credential cannot run a reconciler, and the hub's refusal says whose it is."""
    try:
        await hub.page(resources.CLUSTER, "", {"limit": 1}, metadata_only=True)
    except Forbidden as error:
        if agent := _AGENT_USER.search(error.detail):
            raise InvalidInput(f"This is the credential of the agent of {agent[1]}, so it needs agent_for.") from error


def agent_scopes(member: str | None) -> list[Scope]:
    """All that this member's agent watches on the hub. CRDs say where a custom kind keeps its replicas."""
    if not member:
        return []
    return [
        Scope(resources.CLUSTER, fields=f"metadata.name={member}"),
        Scope(resources.WORK, names.execution_namespace(member)),
        Scope(resources.LEASE, names.SYSTEM_NAMESPACE, fields=f"metadata.name={names.member_lease(member)}"),
        Scope(resources.CUSTOMIZATION),
        Scope(resources.WEBHOOK_CONFIGURATION),
        Scope(resources.CRD),
    ]


def index_for_agent(context: Context, binding_index: BindingIndex) -> None:
    """In any other engine, the workload controller's event handlers keep these indexes."""
    listen, policy_store = context.hub_cache.listen, context.policy_store
    kinds = (resources.CLUSTER, resources.CUSTOMIZATION, resources.WEBHOOK_CONFIGURATION, resources.CRD)
    listen(lambda old, new: policy_store.record(new or old or {}, present=new is not None), *kinds)
    listen(lambda old, new: binding_index.record(new or old or {}, present=new is not None), resources.WORK)


@dataclass(frozen=True, slots=True)
class _OwnAccess(MemberCredentials):
    """The agent's own credentials for its member. Nothing on the hub affects them."""

    context: str | None = None

    def connection(self, cluster: Object, secret: Object | None) -> Connection:
        return Connection(self.local_kubeconfig, self.context, environment=self.environment)


async def agent_settings(hub: Client, member: str, options: EngineOptions) -> EngineOptions:
    if options.clusters is not None:
        raise InvalidInput("clusters cannot be given with agent_for: an agent serves its one member.")
    cluster = await hub.get(resources.CLUSTER, "", member)
    if not is_pulled(cluster):
        raise InvalidInput(f"agent_for: no pull member is named {member}. Join it with sync_mode: pull.")
    access = _OwnAccess(options.access.local_kubeconfig, options.access.environment, options.member_context)
    return replace(options, access=access, clusters=frozenset({member}))
