"""Every way to say who we are, checked by asking a real API server."""

from __future__ import annotations

import asyncio
import base64
import functools
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.probe import probe
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube import access, errors, exec_plugin
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection, portable_kubeconfig
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Discovery
from support.api import Api
from support.clients import client_for, eventually, eventually_awaited, user_of, who, write_kubeconfig
from support.proxy import Proxy


@pytest.fixture
def engine_token(bare_server):
    return Api(bare_server.engine_kubeconfig).token


@pytest.fixture
def kubeconfig(bare_server, tmp_path):
    """Writes a kubeconfig with this user and these cluster fields, and returns its path."""
    return functools.partial(write_kubeconfig, tmp_path / "config", bare_server)


class Plugin:
    """An exec plugin beside the kubeconfig. It prints what `gives` last set, and logs its runs."""

    def __init__(self, folder):
        self._folder = folder
        self.user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin"}}
        waiting = f"while [ -e {folder}/held ]; do sleep 0.05; done"
        self.script(f'echo "$KUBERNETES_EXEC_INFO" >> {folder}/runs; {waiting}; cat {folder}/output')

    def hold(self):
        """Its runs do not end until `release`."""
        (self._folder / "held").touch()

    def release(self):
        (self._folder / "held").unlink()

    def script(self, text):
        (self._folder / "plugin").write_text(f"#!/bin/sh\n{text}\n")
        (self._folder / "plugin").chmod(0o700)

    def gives(self, **status):
        (self._folder / "output").write_text(json.dumps({"kind": "ExecCredential", "status": status}))

    def runs(self):
        return [json.loads(line) for line in (self._folder / "runs").read_text().splitlines()]


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


@pytest.fixture
def certificate(bare_server):
    return Path(bare_server.client_certificate).read_text(), Path(bare_server.client_key).read_text()


async def test_options_alone_need_no_kubeconfig(bare_server, engine_token):
    server = {"host": bare_server.url + "/", "ca_cert": bare_server.ca_file}
    assert await who(**server, api_key=engine_token) == "engine"
    assert await who(**server, client_cert=bare_server.client_certificate, client_key=bare_server.client_key) == "admin"


async def test_a_token_option_replaces_the_kubeconfigs_certificate(bare_server, kubeconfig, engine_token):
    path = kubeconfig({"client-certificate": bare_server.client_certificate, "client-key": bare_server.client_key})
    assert await who(kubeconfig=path) == "admin"
    assert await who(kubeconfig=path, api_key=engine_token) == "engine"


async def test_a_portable_kubeconfig_works_untrusted_and_writes_no_key(bare_server, kubeconfig, tmp_path, monkeypatch):
    path = kubeconfig({"client-certificate": bare_server.client_certificate, "client-key": bare_server.client_key})
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    async with Client(Connection(portable_kubeconfig(Connection(path)), trusted=False), name="east") as client:
        assert (await user_of(client))["username"] == "admin"
        assert list(scratch.iterdir()) == []


async def test_a_pod_uses_its_service_account(bare_server, engine_token, tmp_path):
    (tmp_path / "token").write_text(engine_token)
    (tmp_path / "ca.crt").symlink_to(bare_server.ca_file)
    host, port = bare_server.url.removeprefix("https://").split(":")
    pod = {"KUBECONFIG": "", "HOME": str(tmp_path), "KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
    assert await who(environment=pod, account_dir=tmp_path) == "engine"


async def test_a_refused_token_is_read_again_from_its_file(kubeconfig, engine_token, tmp_path):
    (tmp_path / "token").write_text("revoked\n")
    async with client_for(kubeconfig({"tokenFile": "token"})) as client:
        with pytest.raises(errors.Unauthorized):
            await user_of(client)
        (tmp_path / "token").write_text(f"{engine_token}\n")
        assert (await user_of(client))["username"] == "engine"


async def test_an_oidc_provider_lends_its_id_token(kubeconfig, engine_token):
    provider = {"name": "oidc", "config": {"id-token": engine_token}}
    assert await who(kubeconfig=kubeconfig({"auth-provider": provider})) == "engine"


async def test_a_plugin_runs_once_for_many_requests(bare_server, kubeconfig, plugin, engine_token):
    plugin.gives(token=engine_token)
    plugin.user["exec"]["provideClusterInfo"] = True
    async with client_for(kubeconfig(plugin.user)) as client:
        users = await asyncio.gather(*(user_of(client) for _ in range(8)))
    assert {user["username"] for user in users} == {"engine"}
    assert [run["spec"]["cluster"]["server"] for run in plugin.runs()] == [bare_server.url]


async def test_an_expired_plugin_token_gives_way_to_a_certificate(kubeconfig, plugin, engine_token, certificate):
    plugin.gives(token=engine_token, expirationTimestamp=format_time(time.time()))
    async with client_for(kubeconfig(plugin.user)) as client:
        assert (await user_of(client))["username"] == "engine"
        plugin.gives(clientCertificateData=certificate[0], clientKeyData=certificate[1])
        assert await eventually_awaited(lambda: user_of(client), lambda user: user["username"] == "admin")


async def test_a_plugin_sees_the_tasks_environment_and_its_own(kubeconfig, plugin, engine_token):
    plugin.script("""printf '{"status": {"token": "%s%s%s"}}' "$FIRST" "$SECOND" "$1" """)
    plugin.user["exec"] |= {"env": [{"name": "SECOND", "value": engine_token[5:9]}], "args": [engine_token[9:]]}
    assert await who(kubeconfig=kubeconfig(plugin.user), environment={"FIRST": engine_token[:5]}) == "engine"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'please log in' >&2; exit 3", "exit code 3: please log in"),
        ("echo hunter2", "other than an ExecCredential"),
        ("""echo '{"status": {}}'""", "neither a token nor"),
    ],
)
async def test_a_failing_plugin_is_an_error_and_nothing_is_sent(bare_server, kubeconfig, plugin, script, message):
    plugin.script(script)
    with Proxy(bare_server) as proxy, pytest.raises(errors.CredentialsError, match=f"^east: .*{message}") as raised:
        await who(kubeconfig=kubeconfig(plugin.user, server=proxy.url))
    assert proxy.connections == 0
    assert "hunter2" not in str(raised.value)


async def test_closing_a_client_ends_a_hanging_plugin(kubeconfig, plugin, tmp_path):
    pid_file = tmp_path / "pid"
    plugin.script(f"echo $$ > {pid_file}; {sys.executable} -c 'import time; time.sleep(100)'")
    asking = asyncio.create_task(who(kubeconfig=kubeconfig(plugin.user)))
    pid = int(await eventually(lambda: pid_file.exists() and pid_file.read_text(), "the plugin starts"))
    asking.cancel()
    await asyncio.wait([asking])
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


async def test_a_slow_plugin_outlasts_its_callers_deadlines_and_is_not_counted_against_the_server(
    kubeconfig, plugin, engine_token
):
    plugin.gives(token=engine_token)
    plugin.hold()
    async with client_for(kubeconfig(plugin.user)) as client:
        probing = asyncio.create_task(probe(client, Discovery(client), "", timeout=0.01))
        # These deadlines are later than the probe's would be.
        for _attempt in range(3):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(user_of(client), 0.1)
        assert not probing.done()
        plugin.release()
        assert (await user_of(client))["username"] == "engine"
        await probing
    assert len(plugin.runs()) == 1


async def test_a_probe_blames_a_plugin_that_never_ends(kubeconfig, plugin, monkeypatch):
    monkeypatch.setattr(exec_plugin, "_TIMEOUT_SECONDS", 0.3)
    plugin.hold()
    async with client_for(kubeconfig(plugin.user)) as client:
        result = await probe(client, Discovery(client), "", timeout=0.01)
    assert not result.ok and "the credential plugin" in result.message


async def test_requests_use_the_old_token_while_a_plugin_renews_it(
    kubeconfig, plugin, engine_token, certificate, monkeypatch
):
    monkeypatch.setattr(access, "_renewal_time", lambda *_times: 0)
    plugin.gives(token=engine_token, expirationTimestamp=format_time(time.time() + 3600))
    async with client_for(kubeconfig(plugin.user)) as client:
        await user_of(client)
        plugin.hold()
        plugin.gives(clientCertificateData=certificate[0], clientKeyData=certificate[1])
        assert (await user_of(client))["username"] == "engine"
        plugin.release()
        assert await eventually_awaited(lambda: user_of(client), lambda user: user["username"] == "admin")


async def test_impersonation_carries_groups_uid_and_extras(kubeconfig, engine_token):
    acting = {"as": "ada", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"example.com/team": ["x", "y"]}}
    path = kubeconfig({"token": engine_token, **acting})
    async with client_for(path) as client:
        assert await user_of(client) == {
            "username": "ada",
            "uid": "7",
            "groups": ["a", "b", "system:authenticated"],
            "extra": {"example.com/team": ["x", "y"]},
        }
        with pytest.raises(errors.Forbidden):
            await client.request("GET", "/api/v1/secrets")
    assert await who(kubeconfig=path, impersonate_user="bob") == "bob"


async def test_a_wrong_authority_is_named_unless_checks_are_off(bare_server, kubeconfig, engine_token):
    path = kubeconfig({"token": engine_token}, certificate_authority=bare_server.client_certificate)
    with pytest.raises(errors.Unreachable, match="certificate is not trusted"):
        await who(kubeconfig=path)
    assert await who(kubeconfig=path, validate_certs=False) == "engine"


@pytest.mark.parametrize("through_proxy", [False, True])
async def test_the_certificate_is_checked_against_tls_server_name(bare_server, kubeconfig, engine_token, through_proxy):
    with Proxy(bare_server, connect=True) as proxy:
        user, route = {"token": engine_token}, {"proxy_url": proxy.url if through_proxy else ""}
        assert await who(kubeconfig=kubeconfig(user, tls_server_name="localhost", **route)) == "engine"
        with pytest.raises(errors.Unreachable, match="mismatch"):
            await who(kubeconfig=kubeconfig(user, tls_server_name="other.example", **route))
    assert bool(proxy.tunnels) == through_proxy


async def test_a_proxy_gets_its_own_login_and_never_the_token(bare_server, engine_token):
    with Proxy(bare_server, connect=True) as proxy:
        path = bare_server.engine_kubeconfig
        await who(kubeconfig=path, proxy=proxy.url, proxy_headers={"proxy_basic_auth": "ada:secret"})
        await who(kubeconfig=path, proxy=proxy.url.replace("//", "//ada:secret@"))
        await who(kubeconfig=path, proxy=proxy.url, no_proxy="127.0.0.0/8")
    login = f"Proxy-Authorization: Basic {base64.b64encode(b'ada:secret').decode()}"
    assert [(login in head, engine_token in head) for head in proxy.tunnels] == [(True, False)] * 2


async def test_a_reload_never_moves_to_another_context_or_server(bare_server, kubeconfig, engine_token, tmp_path):
    path = tmp_path / "config"
    async with client_for(kubeconfig({"token": "revoked"})) as client:
        with pytest.raises(errors.Unauthorized):
            await user_of(client)

        config = json.loads(path.read_text())
        config["users"].append({"name": "other", "user": {"token": engine_token}})
        config["contexts"].append({"name": "other", "context": {"cluster": "c", "user": "other"}})
        path.write_text(json.dumps(config | {"current-context": "other"}))
        with pytest.raises(errors.Unauthorized):
            await user_of(client)

        with Proxy(bare_server) as elsewhere, pytest.raises(errors.CredentialsError, match="now leads to"):
            kubeconfig({"token": engine_token}, server=elsewhere.url)
            await user_of(client)
