"""The roles that `hub` installs."""

from ..._api.objects import Object
from ..._api.resources import CLUSTER_GRANT, CLUSTER_ROLE_BINDING
from ..accounts.rbac import CLUSTER_ROLE, RBAC, READ, blank, rule

_PUBLIC = "flotilla:public"


def hub_roles() -> list[Object]:
    """Whoever plans must see the grants, also a reconciler whose own role was written before there were any."""
    return [
        blank(CLUSTER_ROLE, _PUBLIC) | {"rules": [rule(CLUSTER_GRANT, READ)]},
        blank(CLUSTER_ROLE_BINDING, _PUBLIC)
        | {
            "roleRef": {"apiGroup": RBAC, "kind": CLUSTER_ROLE.kind, "name": _PUBLIC},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "system:authenticated"}],
        },
    ]
