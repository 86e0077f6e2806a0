"""Checks which cluster a kubeconfig leads to, and builds the credentials that the hub keeps for it."""

import base64
import contextlib
from dataclasses import dataclass, replace

from ..._api import names
from ..._api.editing import without
from ..._api.errors import InvalidInput
from ..._api.kinds.clusters import PULL
from ..._api.kinds.hubs import WRAPPED
from ..._api.objects import Object, canonical, clone, dig
from ..._api.resources import CLUSTER, SECRET
from ..._fleet.hub_identity import read_identity
from ..._fleet.member_credentials import KUBECONFIG_KEY, secret_name, token_connection
from ..._fleet.probe import cluster_id
from ..._kube.client import Client
from ..._kube.credentials import Connection, endpoint_of, portable_kubeconfig, resolve
from ..._kube.errors import CredentialsError, Forbidden, Unauthorized
from ..accounts import member_account
from ..requests.recorder import ChangeRecorder
from ..requests.retry import poll_until
from ..requests.system_objects import OWN_LABELS, remove_own_secret

SERVICE_ACCOUNT, COPY, LOCAL = "service_account", "copy", "local"

# Karmada keeps these beside a bare token; ours are in the kubeconfig.
_SUPERSEDED = ("secretRef", "insecureSkipTLSVerification", "proxyURL", "proxyHeader")


@dataclass(frozen=True, slots=True)
class PushRegistration:
    """Registers a push member. `member` is a client with the user's own credentials."""

    name: str
    mode: str
    source: Connection
    member: Client
    member_id: str

    def applied_to(self, cluster: Object) -> Object:
        spec = without(clone(cluster.get("spec", {})), *_SUPERSEDED)
        spec |= {"id": self.member_id, "syncMode": "Push", "apiEndpoint": endpoint_of(self.source).server}
        spec["flotilla"] = {**spec.get("flotilla", {}), "credentials": self.mode}
        if self.mode == LOCAL:
            spec["flotilla"]["context"] = resolve(self.source).context
        else:
            spec["flotilla"].pop("context", None)
            spec["secretRef"] = {"namespace": names.CREDENTIALS_NAMESPACE, "name": self.name}
        return {**cluster, "spec": spec}

    async def store(self, hub: Client, hub_id: str, recorder: ChangeRecorder) -> None:
        """Puts the credentials on the hub, once they are known to work."""
        if self.mode == LOCAL:
            return
        kubeconfig = await self._kubeconfig(hub_id, recorder)
        data = {KUBECONFIG_KEY: base64.b64encode(canonical(kubeconfig)).decode()}
        stored = await hub.get(SECRET, names.CREDENTIALS_NAMESPACE, self.name)
        if stored and stored.get("data") == data:
            return
        if not recorder.check_mode:
            await self._wait_until_accepted(kubeconfig)
        if stored:
            await recorder.update(hub, SECRET, stored, {**stored, "data": data})
        else:
            secret = SECRET.new(self.name, names.CREDENTIALS_NAMESPACE, labels=OWN_LABELS)
            await recorder.create(hub, SECRET, {**secret, "data": data})

    async def remove_unused_credentials(self, hub: Client, hub_id: str, recorder: ChangeRecorder) -> None:
        """Removes what another mode left, once the Cluster no longer uses it."""
        if self.mode == LOCAL:
            await remove_own_secret(hub, self.name, recorder)
        if self.mode != SERVICE_ACCOUNT:
            # Credentials that may not see role bindings cannot have made ours.
            with contextlib.suppress(Forbidden):
                await member_account.revoke(self.member, hub_id, recorder)

    async def _kubeconfig(self, hub_id: str, recorder: ChangeRecorder) -> Object:
        if self.mode == COPY:
            return portable_kubeconfig(self.source)
        token = await member_account.ensure_token(self.member, hub_id, recorder)
        return portable_kubeconfig(token_connection(endpoint_of(self.source), token or ""))

    async def _wait_until_accepted(self, kubeconfig: Object) -> None:
        async with Client(Connection(kubeconfig, trusted=False), name=self.name) as client:

            async def accepted() -> bool:
                try:
                    return await cluster_id(client) == self.member_id
                except (Unauthorized, Forbidden):
                    return False  # A new role binding takes a moment to count.

            message = (
                f"{self.name} does not accept the credentials that were to be stored. "
                "If it is behind a proxy that does its own authentication, use credentials: copy or local."
            )
            await poll_until(accepted, message, seconds=30)


@dataclass(frozen=True, slots=True)
class PullRegistration:
    """Registers a pull member. The hub stores its ID, but no address and no credentials."""

    name: str
    member_id: str

    def applied_to(self, cluster: Object) -> Object:
        spec = without(cluster.get("spec", {}), *_SUPERSEDED, "apiEndpoint")
        if "flotilla" in spec:
            spec = {**spec, "flotilla": without(spec["flotilla"], "credentials", "context")}
        return {**cluster, "spec": spec | {"id": self.member_id, "syncMode": PULL}}


def checked_source(name: str, mode: str, source: Connection) -> Connection:
    """`source`, pinned to the context that it names now. Refuses one that `mode` cannot keep."""
    if mode == LOCAL and isinstance(source.kubeconfig, dict):
        raise InvalidInput(f"{name}: credentials: local needs member_kubeconfig as a path, for later runs to read.")
    try:
        context = resolve(source).context
        if mode == COPY:
            portable_kubeconfig(source)
    except CredentialsError as error:
        raise CredentialsError(f"{name}: {error}") from None
    return replace(source, context=context or None)


async def check_identity(hub: Client, registration: PushRegistration | PullRegistration, *, rebuilt: bool) -> None:
    name, member_id = registration.name, registration.member_id
    if member_id == await cluster_id(hub) and (await read_identity(hub)).templates != WRAPPED:
        raise InvalidInput(
            f"{name}: its credentials lead to the hub itself, which can be a member only with wrapped templates. "
            "Check member_kubeconfig and member_context."
        )
    for cluster in await hub.list(CLUSTER):
        known_name, known_id = cluster["metadata"]["name"], dig(cluster, "spec", "id")
        if known_name != name and known_id == member_id:
            raise InvalidInput(
                f"{name}: this cluster ({member_id}) is already joined as {known_name}. "
                f"Check member_kubeconfig and member_context, or remove {known_name} first."
            )
        if known_name != name and secret_name(cluster) == name:
            raise InvalidInput(f"{name}: the Secret of that name holds the credentials of {known_name}. Rename one.")
        if known_name == name and known_id and known_id != member_id and not rebuilt:
            raise InvalidInput(
                f"{name}: these credentials lead to another cluster ({member_id}) than the one that was joined "
                f"({known_id}). Check member_kubeconfig and member_context or, if it was rebuilt, give rebuilt: true."
            )
