"""What happens to credentials that expire, or are being refreshed, when a wait ends."""

from __future__ import annotations

import asyncio
import json
import time

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube import access
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.auth_provider import tokens
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.errors import CredentialsError, Unreachable


def kubeconfig(folder, user):
    content = {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "a", "user": user}],
    }
    (folder / "config").write_text(json.dumps(content))
    return folder / "config"


async def test_a_silent_server_is_blamed_also_if_the_token_expired_meanwhile(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("hunter2")
    path = kubeconfig(tmp_path, {"tokenFile": str(tmp_path / "token")})
    monkeypatch.setattr(access, "_TOKEN_FILE_LIFETIME_SECONDS", 0)
    monkeypatch.setattr(access, "_renewal_time", lambda *_arguments: time.time())
    with pytest.raises(Unreachable, match="no answer within"):
        async with Client(Connection(str(path)), name="a") as client, client.deadline(0.01):
            await asyncio.Event().wait()


@pytest.mark.parametrize(("seconds", "saved"), [(0, True), (600, False)], ids=["answers", "hangs"])
async def test_closing_lets_a_refresh_be_saved_unless_it_hangs(tmp_path, monkeypatch, seconds, saved):
    path = kubeconfig(tmp_path, {"auth-provider": {"name": "oidc", "config": {"refresh-token": "first"}}})
    asked = asyncio.Event()

    async def refresh(*_arguments):
        asked.set()
        await asyncio.sleep(0.05 + seconds)
        return {"id-token": "new", "refresh-token": "second"}

    monkeypatch.setattr(tokens, "_refresh", refresh)
    authenticator = access.Authenticator(Connection(str(path)), "a")
    waiting = asyncio.create_task(authenticator.current())
    await asked.wait()
    await authenticator.close()
    with pytest.raises(CredentialsError, match="was closed"):
        await waiting
    assert ("second" in path.read_text(), asyncio.all_tasks()) == (saved, {asyncio.current_task()})
