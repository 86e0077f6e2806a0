"""The schema of a ClusterGrant."""

from .fragments import AFFINITY_FIELDS
from .schema import Form, Rule, has_any, list_of, record, required, string

_NAMESPACE = Form("[-a-z0-9*]{1,63}", "a namespace's name, in which * stands for any characters")
_SELECTORS = ("clusterNames", "labelSelector", "fieldSelector")

# An empty selector matches every cluster, so a misspelt field or the removal of a last name would open the whole fleet.
_MEMBERS = record(
    "The members that it gives. Without this, it gives none.",
    must=[
        Rule(
            "needs clusterNames, labelSelector or fieldSelector; labelSelector: {} gives every member",
            has_any("self", _SELECTORS),
            lambda affinity: any(field in affinity for field in _SELECTORS),
        )
    ],
    **AFFINITY_FIELDS | {"clusterNames": {**AFFINITY_FIELDS["clusterNames"], "minItems": 1}},
)

CLUSTER_GRANT = record(
    "Gives members to namespaces. A namespace that any grant names may use only the members that its grants give.",
    spec=required(
        record(
            namespaces=required(list_of(string(pattern=_NAMESPACE), "* stands for any characters.", minItems=1)),
            clusterAffinity=_MEMBERS,
        )
    ),
)
