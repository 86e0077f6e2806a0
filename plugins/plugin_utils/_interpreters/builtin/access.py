"""Interpreters for Secrets, ServiceAccounts and ClusterRoles, parts of which every cluster fills in for itself."""

import base64

from ..._api.editing import with_list, without, without_annotations
from ..._api.objects import Object, ObjectKey
from ..interpreter import Interpreter, InterpreterError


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
        wanted = desired.get("imagePullSecrets")
        if wanted is None:
            return desired
        added = [secret for secret in observed.get("imagePullSecrets") or () if secret not in wanted]
        return {**desired, "imagePullSecrets": [*wanted, *added]} if added else desired


class ClusterRole(Interpreter):
    def prune(self, obj: Object) -> Object:
        role = super().prune(obj)
        return without(role, "rules") if role.get("aggregationRule") else role


def _encoded(plain: Object, secret: Object) -> dict[str, str]:
    for key, value in plain.items():
        if not isinstance(value, str):
            raise InterpreterError(f"{ObjectKey.of(secret)}: stringData.{key} must be a string; put it in quotes")
    return {key: base64.b64encode(value.encode()).decode() for key, value in plain.items()}
