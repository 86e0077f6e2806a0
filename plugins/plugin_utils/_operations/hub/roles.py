"""The roles that `hub` installs: what every authenticated user may read, and what a namespace's users may do there."""

from ..._api import names, resources
from ..._api.objects import Object
from ..._api.ownership import with_metadata
from ..accounts.rbac import CLUSTER_ROLE, RBAC, READ, blank, grant, rule

_WRITE = ("create", "update", "patch", "delete", "deletecollection")
_EVERYONE = {"apiGroup": RBAC, "kind": "Group", "name": "system:authenticated"}


def hub_roles() -> list[Object]:
    return [*_public_roles(), *_team_roles()]


def _public_roles() -> list[Object]:
    """Whoever plans must see the grants, also a reconciler whose own role was written before there were any."""
    rules = {
        "": [rule(each, READ) for each in (*resources.PUBLIC_RESOURCES, resources.CLUSTER_PUBLICATION)],
        names.SYSTEM_NAMESPACE: [
            rule(resources.CONFIG_MAP, ["get"], only=names.HUB_IDENTITY),
            rule(resources.LEASE, READ),
        ],
    }
    return grant(_EVERYONE, "flotilla:public", rules)


def _team_roles() -> list[Object]:
    """`view` gets no kind that may hold a secret. Nobody gets a Work, a revision, a status or a cluster-wide kind."""
    visible = (resources.PROPAGATION_POLICY, resources.BINDING, resources.APPLICATION, resources.PUBLICATION)
    editable = (resources.PROPAGATION_POLICY, resources.OVERRIDE_POLICY, resources.WRAPPER, resources.APPLICATION)
    viewing = [rule(each, READ) for each in (*visible, *resources.AUTOSCALERS, resources.QUOTA)]
    writing = [rule(each, (*READ, *_WRITE)) for each in (*editable, *resources.AUTOSCALERS)]
    editing = [*viewing, *writing, rule(resources.BINDING, ["patch"])]
    return [
        _aggregated("flotilla:view", viewing, "view"),
        _aggregated("flotilla:edit", editing, "edit", "admin"),
    ]


def _aggregated(name: str, rules: list[Object], *into: str) -> Object:
    labels = {f"{RBAC}/aggregate-to-{role}": "true" for role in into}
    return with_metadata(blank(CLUSTER_ROLE, name), labels=labels) | {"rules": rules}
