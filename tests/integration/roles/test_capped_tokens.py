"""A hub that caps the life of tokens, as EKS and GKE do."""

from __future__ import annotations

import asyncio
import time

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.accounts.agent import renew_agents_file
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox import commands
from support.clients import client_for
from support.playbooks import run_tasks
from support.tokens import HOUR, claims_of, lifetime_of, token_in


@pytest.fixture
def capped(new_server, monkeypatch):
    """An hour is the least that an API server takes."""
    usual = commands.flags_for

    def flags_for(program, *arguments):
        cap = ["--service-account-max-token-expiration=1h"] if program == commands.API_SERVER else []
        return [*usual(program, *arguments), *cap]

    with monkeypatch.context() as patches:
        patches.setattr(commands, "flags_for", flags_for)
        return new_server()


@pytest.mark.slow
def test_a_capped_token_is_reported_and_renewed_by_its_real_life_on_the_hubs_clock(capped, tmp_path, monkeypatch):
    path = tmp_path / "agent.kubeconfig"
    joining = {"name": "edge", "sync_mode": "pull", "member_id": "edge", "agent_kubeconfig": path}
    tasks = [{"flotilla.kube.hub": {}}, {"flotilla.kube.cluster": joining}]
    _installed, joined = run_tasks(tasks, tmp_path, hub=capped.kubeconfig).succeeded()

    claims = claims_of(token_in(path))
    assert (lifetime_of(token_in(path)), joined["token_expires"]) == (HOUR, format_time(claims["exp"]))
    assert any("life of tokens to 1 h" in text and joined["token_expires"] in text for text in joined["warnings"])

    async def renews(at_minute=None):
        async with client_for(str(path)) as hub:
            if at_minute:
                hub.now = lambda: claims["iat"] + 60 * at_minute
            return await renew_agents_file(hub, path, pytest.fail)

    with monkeypatch.context() as patches:
        patches.setattr(time, "time", lambda: claims["iat"] + 0.75 * HOUR)
        assert not asyncio.run(renews()), "only this machine's clock says that it is due"
    assert [asyncio.run(renews(minute)) for minute in (29, 31)] == [False, True]
    assert lifetime_of(token_in(path)) == HOUR and claims_of(token_in(path))["jti"] != claims["jti"]
