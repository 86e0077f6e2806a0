"""Interpreters for Secrets, ServiceAccounts and ClusterRoles, parts of which every cluster fills in for itself."""

import base64

from ..._api.editing import with_list, without, without_annotations
from ..._api.names import DIGEST_ANNOTATION, PULL_SECRETS_ANNOTATION
from ..._api.objects import GroupKind, Object, ObjectKey, annotations_of, dig, digest
from ..._api.ownership import applied_fields, with_metadata
from ..._api.resources import SERVICE_ACCOUNT
from ..interpreter import Interpreter, InterpreterError

_PULL_SECRETS = "imagePullSecrets"


class Secret(Interpreter):
    def prune(self, obj: Object) -> Object:
        secret = super().prune(obj)
        if secret.get("type") == "kubernetes.io/service-account-token":
            return without_annotations(without(secret, "data", "stringData"), "kubernetes.io/service-account.uid")
        # An API server never returns stringData, so a manifest that kept it would always seem to differ.
        if plain := secret.get("stringData"):
            secret = {**secret, "data": {**secret.get("data", {}), **_encoded(plain, secret)}}
        return without(secret, "stringData")


class ServiceAccount(Interpreter):
    def prune(self, obj: Object) -> Object:
        account = super().prune(obj)
        minted = f"{account['metadata']['name']}-token-"
        chosen = [secret for secret in account.get("secrets", ()) if not secret.get("name", "").startswith(minted)]
        return with_list(account, "secrets", chosen)

    def retain(self, desired: Object, observed: Object) -> Object:
        """Apply merges `secrets` by name, but replaces `imagePullSecrets` whole."""
        wanted, present = _pull_secrets(desired), _pull_secrets(observed)
        added = [name for name in _added_by_member(observed, desired) if name not in wanted]
        is_ours = applied_fields(observed).child(_PULL_SECRETS) is not None
        # To leave the list out removes it if it is ours, and otherwise keeps all of it.
        is_left_alone = _PULL_SECRETS not in desired and not is_ours
        if added == (present if is_left_alone else []):
            return desired
        return {**desired, _PULL_SECRETS: [*desired.get(_PULL_SECRETS, ()), *({"name": name} for name in added)]}


class ClusterRole(Interpreter):
    def prune(self, obj: Object) -> Object:
        role = super().prune(obj)
        return without(role, "rules") if role.get("aggregationRule") else role


def with_sent_pull_secrets(body: Object, manifest: Object) -> Object:
    """The list is atomic, so only this annotation can tell later which of its entries were ours.

    It also goes with a body that leaves the list to a member which has added to it.
    """
    if not (_PULL_SECRETS in body or _PULL_SECRETS in manifest) or GroupKind.of(body) != SERVICE_ACCOUNT.group_kind:
        return body
    return with_metadata(body, annotations={PULL_SECRETS_ANNOTATION: ",".join(_pull_secrets(manifest))})


def is_registry_secret(name: str, account: Object) -> bool:
    """OpenShift makes one for each ServiceAccount, with a token for that cluster's own registry."""
    return name.startswith(f"{account['metadata']['name']}-dockercfg-")


def _pull_secrets(account: Object) -> list[str]:
    return [name for secret in account.get(_PULL_SECRETS) or () if (name := dig(secret, "name"))]


def _added_by_member(account: Object, desired: Object) -> list[str]:
    """Whoever has put another entry in the place of ours has edited the list, and not added to it."""
    present, sent = _pull_secrets(account), _sent_before(account, desired)
    is_added_to = set(sent) <= set(present)
    return [name for name in present if is_registry_secret(name, account) or (is_added_to and name not in sent)]


def _sent_before(account: Object, desired: Object) -> list[str]:
    annotations = annotations_of(account)
    if PULL_SECRETS_ANNOTATION in annotations:
        return list(filter(None, annotations[PULL_SECRETS_ANNOTATION].split(",")))
    # Release 0.1.0 kept no record.
    if annotations.get(DIGEST_ANNOTATION) == digest(desired):
        return _pull_secrets(desired)
    is_ours = DIGEST_ANNOTATION in annotations and applied_fields(account).child(_PULL_SECRETS) is not None
    return _pull_secrets(account) if is_ours else []


def _encoded(plain: Object, secret: Object) -> dict[str, str]:
    for key, value in plain.items():
        if not isinstance(value, str):
            raise InterpreterError(f"{ObjectKey.of(secret)}: stringData.{key} must be a string; put it in quotes")
    return {key: base64.b64encode(value.encode()).decode() for key, value in plain.items()}
