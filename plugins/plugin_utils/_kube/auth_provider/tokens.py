"""Gives an auth-provider's token, and refreshes it when it has expired.

An issuer may accept a refresh token only once. So one refresh runs at a time, and the others use its outcome: from
the kubeconfig, or from this process's memory if it could not be saved.
"""

import asyncio
import contextlib
import json
import os
import sys
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import TypeAlias
from weakref import WeakValueDictionary

from ..._api.times import parse_time
from ..credentials import Connection, resolve
from ..errors import CredentialsError
from ..exec_plugin import Identity, run_program
from ..files import locked_if_possible
from ..kubeconfig import Profile, claims_of
from ..server_warnings import warning_listener
from .saving import save_tokens

_Config: TypeAlias = dict[str, str]

_TOKEN_KEYS = {"oidc": "id-token", "gcp": "access-token"}
_ADVICE = {"oidc": "Correct that, or log in again.", "gcp": "Use the exec plugin gke-gcloud-auth-plugin instead."}
_REFRESHED_KEYS = ("id-token", "refresh-token", "access-token", "expiry")
_MARGIN_SECONDS = 10
_GRACE_SECONDS = 2
_WORKER = Path(__file__).with_name("worker.py")

# Both by the provider as the kubeconfig has it.
_unsaved: dict[str, _Config] = {}
_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


async def provider_identity(connection: Connection, profile: Profile) -> Identity:
    if identity := _unexpired(profile):
        return identity
    async with _refreshing_alone(profile):
        profile = resolve(connection)
        if identity := _unexpired(profile):
            return identity
        refresh = asyncio.create_task(_refresh_and_save(connection, profile))
        refresh.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            return await asyncio.shield(refresh)
        except asyncio.CancelledError:
            # The issuer may have used up the refresh token by now, so its reply must still be saved.
            with contextlib.suppress(TimeoutError, CredentialsError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await refresh
            raise


async def _refresh_and_save(connection: Connection, profile: Profile) -> Identity:
    name, config = _provider(profile)
    tokens = await _refresh(name, config, connection.effective_environment())
    if obstacle := _save(connection, profile, tokens):
        _unsaved[_key(profile)] = tokens
        if tokens.get("refresh-token") != config.get("refresh-token"):
            warning_listener.get()(
                f"The refresh token of the user {profile.user_name!r} was replaced, but not saved: {obstacle}. "
                "If the issuer accepts each only once, you will have to log in again."
            )
    return _identity(name, tokens)


def _key(profile: Profile) -> str:
    return repr(profile.user.get("auth-provider"))


def _provider(profile: Profile) -> tuple[str, _Config]:
    provider = profile.user.get("auth-provider", {})
    name, config = str(provider.get("name")), provider.get("config") or {}
    if name not in _TOKEN_KEYS:
        raise CredentialsError(f"the auth-provider {name!r} is not supported. As for kubectl, use an exec plugin.")
    if not isinstance(config, dict):
        raise CredentialsError(f"the config of the auth-provider {name!r} must be a mapping.")
    stored = {str(key): str(value) for key, value in config.items() if value}
    return name, stored | _unsaved.get(_key(profile), {})


def _unexpired(profile: Profile) -> Identity | None:
    identity = _identity(*_provider(profile))
    is_due = identity.expires is not None and identity.expires <= time.time() + _MARGIN_SECONDS
    return identity if identity.token and not is_due else None


def _identity(name: str, config: _Config) -> Identity:
    token = config.get(_TOKEN_KEYS[name], "")
    try:
        if name == "oidc":
            return Identity(token, expires=float(claims_of(token)["exp"]))
        return Identity(token, expires=parse_time(config.get("expiry")))
    except (LookupError, TypeError, ValueError):
        return Identity(token)  # The server will judge it.


@contextlib.asynccontextmanager
async def _refreshing_alone(profile: Profile) -> AsyncIterator[None]:
    lock = _locks.setdefault(_key(profile), asyncio.Lock())
    # It is the folder that is locked, since saving replaces the file.
    async with lock, locked_if_possible(profile.user_file.parent) if profile.user_file else contextlib.nullcontext():
        yield


async def _refresh(name: str, config: _Config, environment: Mapping[str, str]) -> _Config:
    needed = ("refresh-token", "idp-issuer-url", "client-id") if name == "oidc" else ()
    if missing := [key for key in needed if key not in config]:
        raise CredentialsError(f"the auth-provider oidc has no valid id-token, and no {missing[0]}. Log in again.")
    label = f"the token refresh of the auth-provider {name}"
    provider = json.dumps({"name": name, "config": config}).encode()
    # The same libraries as this process has, whatever the task's environment says.
    environment = {**environment, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONWARNINGS": "ignore"}
    try:
        code, stdout, stderr = await run_program([sys.executable, "-P", str(_WORKER)], environment, provider)
    except OSError as error:
        raise CredentialsError(f"{label} failed: {error.strerror or 'it timed out'}.") from None
    if code:
        cause = stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CredentialsError(f"{label} failed: {cause}. {_ADVICE[name]}")
    return {key: value for key, value in json.loads(stdout).items() if key in _REFRESHED_KEYS}


def _save(connection: Connection, profile: Profile, tokens: _Config) -> str | None:
    """Returns why it did not."""
    if connection.persist_config is False:
        return "persist_config is false"
    if profile.user_file is None:
        return "the kubeconfig is not a file"
    try:
        save_tokens(profile.user_file, profile.user_name, tokens)
    except OSError as error:
        return f"{profile.user_file} cannot be written ({error.strerror})"
    return None
