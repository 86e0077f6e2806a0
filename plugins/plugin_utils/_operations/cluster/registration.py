"""Checks which cluster a kubeconfig leads to, and builds the credentials that the hub keeps for it."""

import base64
import contextlib
import re
from dataclasses import dataclass, replace

from ..._api import names
from ..._api.editing import with_list, without
from ..._api.errors import InvalidInput
from ..._api.kinds.clusters import PULL, membership_of, with_membership
from ..._api.kinds.hubs import WRAPPED
from ..._api.objects import Object, canonical, dig
from ..._api.patches import sparse
from ..._api.resources import CLUSTER, SECRET
from ..._fleet.hub_identity import read_identity
from ..._fleet.member_credentials import CA_KEY, KUBECONFIG_KEY, TOKEN_KEY, secret_name, token_connection
from ..._fleet.probe import cluster_id
from ..._kube.client import Client
from ..._kube.credentials import Connection, endpoint_of, portable_kubeconfig, resolve
from ..._kube.errors import CredentialsError, Forbidden, Unauthorized
from ..accounts import member_account
from ..requests.recorder import ChangeRecorder
from ..requests.retry import poll_until
from ..requests.system_objects import OWN_LABELS, remove_own_secret

SERVICE_ACCOUNT, COPY, LOCAL = "service_account", "copy", "local"

# How the member was reached until now.
_SUPERSEDED = ("secretRef", "insecureSkipTLSVerification", "proxyURL", "proxyHeader")
_PUBLIC_PROXY = re.compile("(https?|socks5)://[^@]+")


@dataclass(frozen=True, slots=True)
class PushRegistration:
    """Registers a push member. `member` is a client with the user's own credentials."""

    name: str
    mode: str
    source: Connection
    member: Client
    member_id: str

    def applied_to(self, cluster: Object) -> Object:
        endpoint = endpoint_of(self.source)
        spec = without(cluster.get("spec", {}), *_SUPERSEDED)
        spec = spec | {"id": self.member_id, "syncMode": "Push", "apiEndpoint": endpoint.server}
        membership = without(membership_of(cluster), "context") | {"credentials": self.mode}
        if self.mode == LOCAL:
            membership["context"] = resolve(self.source).context
        else:
            spec["secretRef"] = {"namespace": names.CREDENTIALS_NAMESPACE, "name": self.name}
            # For Karmada's clients, which read no kubeconfig. A proxy's login stays in the Secret.
            proxy = endpoint.proxy_url if _PUBLIC_PROXY.fullmatch(endpoint.proxy_url) else ""
            spec |= sparse({"insecureSkipTLSVerification": endpoint.insecure or None, "proxyURL": proxy})
        return with_membership({**cluster, "spec": spec}, membership)

    async def store(self, hub: Client, hub_id: str, recorder: ChangeRecorder) -> None:
        """Puts the credentials on the hub, once they are known to work."""
        if self.mode == LOCAL:
            return
        kubeconfig = await self._kubeconfig(hub_id, recorder)
        data = secret_data(kubeconfig)
        stored = await hub.get(SECRET, names.CREDENTIALS_NAMESPACE, self.name)
        if stored and stored.get("data") == data:
            return
        if not recorder.check_mode:
            await self._wait_until_accepted(kubeconfig)
        if stored:
            # karmadactl has the Cluster own the Secret, which a restore with new UIDs would then have collected.
            owners = dig(stored, "metadata", "ownerReferences", default=())
            kept = [owner for owner in owners if owner["kind"] != CLUSTER.kind]
            metadata = with_list(stored["metadata"], "ownerReferences", kept)
            await recorder.update(hub, SECRET, stored, {**stored, "metadata": metadata, "data": data})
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
        async with Client(self.source.with_stored(kubeconfig), name=self.name) as client:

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
        pulled = {**cluster, "spec": spec | {"id": self.member_id, "syncMode": PULL}}
        return with_membership(pulled, without(membership_of(cluster), "credentials", "context"))


def secret_data(kubeconfig: Object) -> dict[str, str]:
    """With Karmada's keys too, if a token is all of the login: one that impersonates would gain rights without that."""
    data = {KUBECONFIG_KEY: canonical(kubeconfig)}
    user = kubeconfig["users"][0]["user"]
    if user.keys() == {"token"}:
        authority = endpoint_of(Connection(kubeconfig, trusted=False)).ca_pem
        data |= {TOKEN_KEY: user["token"].encode(), CA_KEY: authority.encode()}
    return {key: base64.b64encode(value).decode() for key, value in data.items()}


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
