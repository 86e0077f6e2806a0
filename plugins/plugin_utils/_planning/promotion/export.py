"""Exports an object on a member as a template, without the fields that are specific to that member."""

from collections.abc import Iterable

from ..._api import names
from ..._api.editing import with_list, without_at
from ..._api.managed_fields import entries_owning, field_entries
from ..._api.objects import GroupKind, Object, ObjectKey, dig, group_of
from ..._api.ownership import with_metadata
from ..._api.resources import CLAIM, SERVICE_ACCOUNT
from ..._interpreters.builtin.access import is_registry_secret
from ..._interpreters.interpreter import Interpreter
from ..member.adoption import is_controllers
from ..member.local_metadata import without_local_metadata

_CLAIM = CLAIM.group_kind
# Even where a person chose them, they mean nothing on another member, or would clash there.
_LOCAL_FIELDS = {
    GroupKind("", "Service"): ("clusterIP", "clusterIPs", "externalIPs", "loadBalancerIP"),
    GroupKind("", "Pod"): ("nodeName",),
    _CLAIM: ("volumeName",),
}


def export_template(live: Object, interpreter: Interpreter, *, autoscaled: bool) -> Object:
    """The member's defaults stay in it, so no other server's can change a pod template."""
    template = without_local_metadata(without_at(interpreter.prune(live), ("spec",), *_local_fields(live)), live)
    if GroupKind.of(live) == SERVICE_ACCOUNT.group_kind:
        template = _without_registry_secrets(template)
    return with_metadata(template, labels={names.RETAIN_REPLICAS_LABEL: "true"}) if autoscaled else template


def _without_registry_secrets(account: Object) -> Object:
    for field in ("secrets", "imagePullSecrets"):
        chosen = [
            secret for secret in account.get(field, ()) if not is_registry_secret(secret.get("name", ""), account)
        ]
        account = with_list(account, field, chosen)
    return account


def is_autoscaled(key: ObjectKey, autoscalers: Iterable[Object]) -> bool:
    """`autoscalers` are those of the object's namespace."""
    targets = (autoscaler["spec"]["scaleTargetRef"] for autoscaler in autoscalers)
    named = ((group_of(target.get("apiVersion") or ""), target["kind"], target["name"]) for target in targets)
    return (key.group, key.kind, key.name) in named


def _local_fields(live: Object) -> tuple[str, ...]:
    kind = GroupKind.of(live)
    fields = _LOCAL_FIELDS.get(kind, ())
    if (
        kind == _CLAIM
        and field_entries(live)
        and all(map(is_controllers, entries_owning(live, "spec", "storageClassName")))
    ):
        return (*fields, "storageClassName")  # It is the member's default class.
    # "None" is no address: it makes a Service headless.
    return tuple(name for name in fields if (name, dig(live, "spec", name)) != ("clusterIP", "None"))
