"""Turns `karmada_conventions` on or off."""

import contextlib
from dataclasses import replace

from ..._api import names
from ..._api.kinds.hubs import HubIdentity
from ..._api.objects import Object
from ..._api.resources import CLUSTER_PROPAGATION_POLICY, NAMESPACE
from ..._kube.client import Client
from ..._kube.errors import NotServed
from ..accounts.rbac import blank
from ..requests.recorder import ChangeRecorder
from .settings import store_settings

_SKIP_LABEL = "namespace.karmada.io/skip-auto-propagation"


async def set_conventions(hub: Client, identity: HubIdentity, recorder: ChangeRecorder, *, on: bool) -> HubIdentity:
    """A policy for Namespaces that is there already stays as it is, so an administrator may narrow it."""
    wanted, policy = replace(identity, karmada_conventions=on), None
    with contextlib.suppress(NotServed):  # In check mode, a new hub has no CRDs.
        policy = await hub.get(CLUSTER_PROPAGATION_POLICY, "", names.NAMESPACE_POLICY)
    if wanted != identity:
        await store_settings(hub, identity, wanted, recorder)
    if on and policy is None:
        await recorder.create(hub, CLUSTER_PROPAGATION_POLICY, namespace_policy())
    elif policy and not on:
        await recorder.delete(hub, CLUSTER_PROPAGATION_POLICY, policy)
        recorder.warnings.append(
            "The namespaces that members were sent stay there, and each is still deleted when the hub's is. "
            "Runs report each as Unclaimed, until a policy selects it."
        )
    return wanted


def namespace_policy() -> Object:
    not_skipped = {"matchExpressions": [{"key": _SKIP_LABEL, "operator": "NotIn", "values": ["true"]}]}
    selector = {"apiVersion": NAMESPACE.api_version, "kind": NAMESPACE.kind, "labelSelector": not_skipped}
    placement = {"clusterTolerations": [{"operator": "Exists"}]}
    spec = {"resourceSelectors": [selector], "placement": placement}
    return blank(CLUSTER_PROPAGATION_POLICY, names.NAMESPACE_POLICY) | {"spec": spec}
