"""A kubeconfig's auth-provider is refreshed and saved as kubectl does it."""

from __future__ import annotations

import asyncio
import base64
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.errors import CredentialsError
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.server_warnings import warning_listener
from support.api import Api
from support.clients import who, write_kubeconfig
from support.issuer import EXPIRED, USER, Issuer
from support.proxy import Proxy


@pytest.fixture
def issuer(bare_server, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Issuer(bare_server) as running:
        yield running


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config"


def stored(path):
    return yaml.safe_load(path.read_text())["users"][0]["user"]["auth-provider"]["config"]


async def test_an_expired_token_is_refreshed_once_and_saved_for_kubectl(bare_server, issuer, path, tmp_path):
    write_kubeconfig(path, bare_server, issuer.user())
    path.write_text(yaml.safe_dump(json.loads(path.read_text())) + "preferences:\n  since: 2024-01-01T00:00:00Z\n")
    path.chmod(0o640)
    (tmp_path / "link").symlink_to(path)
    (tmp_path / "first").write_text("current-context: c")
    paths = f"{tmp_path / 'first'}:{tmp_path / 'link'}"

    assert await asyncio.gather(*(who(kubeconfig=paths) for _ in range(3))) == [USER] * 3

    assert (issuer.refreshes, stored(path)["refresh-token"]) == (1, issuer.refresh_token)
    assert stored(path).keys() == issuer.user()["auth-provider"]["config"].keys()
    assert "since: 2024-01-01T00:00:00Z" in path.read_text() and stat.S_IMODE(path.stat().st_mode) == 0o640
    kubectl = [bare_server.kubectl, f"--kubeconfig={path}", f"--cache-dir={tmp_path}", "auth", "whoami"]
    assert USER in await asyncio.to_thread(subprocess.check_output, kubectl, text=True, env={"HOME": str(tmp_path)})
    assert issuer.refreshes == 1


def test_processes_that_share_a_kubeconfig_refresh_it_once(bare_server, issuer, path):
    write_kubeconfig(path, bare_server, issuer.user())
    script = f"import asyncio, support.clients as c; print(asyncio.run(c.who(kubeconfig={str(path)!r})))"
    command, tests = [sys.executable, "-c", script], Path(__file__).parents[2]
    forks = [subprocess.Popen(command, cwd=tests, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [fork.communicate()[0].strip() for fork in forks] == [USER] * 2
    assert issuer.refreshes == 1
    assert json.loads(path.read_text())["users"][0]["user"]["auth-provider"]["config"]["id-token"] != EXPIRED


@pytest.mark.parametrize("as_content", [False, True])
async def test_tokens_that_are_not_saved_serve_the_process_with_a_warning(bare_server, issuer, path, as_content):
    authority = base64.b64encode(Path(bare_server.ca_file).read_bytes()).decode()  # noqa: ASYNC240
    trust = {"idp_certificate_authority": None, "idp_certificate_authority_data": authority}
    public_client = issuer.user(client_secret=None, id_token=None, idp_issuer_url=f"{issuer.url}/", **trust)
    write_kubeconfig(path, bare_server, public_client)
    before, warnings = path.read_text(), []
    warning_listener.set(warnings.append)
    options = {"kubeconfig": json.loads(before)} if as_content else {"kubeconfig": str(path), "persist_config": False}

    assert await asyncio.gather(who(**options), who(**options)) == [USER] * 2

    assert (issuer.refreshes, path.read_text()) == (1, before)
    (warning,) = warnings
    assert "not saved" in warning and "hunter2" not in warning


async def test_without_an_authority_the_issuer_must_be_one_that_the_machine_trusts(bare_server, issuer, path):
    kubeconfig = write_kubeconfig(path, bare_server, issuer.user(idp_certificate_authority=None))
    with pytest.raises(CredentialsError, match="certificate is not trusted"):
        await who(kubeconfig=kubeconfig)
    assert issuer.requests == 0
    assert await who(kubeconfig=kubeconfig, environment={"SSL_CERT_FILE": bare_server.ca_file}) == USER


async def test_the_issuer_is_reached_through_the_tasks_proxy(bare_server, issuer, path):
    kubeconfig = write_kubeconfig(path, bare_server, issuer.user())
    with Proxy(issuer, connect=True) as proxy:
        assert (
            await who(
                kubeconfig=kubeconfig,
                environment={"HTTPS_PROXY": proxy.url.replace("//", "//ada:secret@"), "NO_PROXY": "localhost"},
            )
            == USER
        )
    assert len(proxy.tunnels) == issuer.requests == 2
    assert all(base64.b64encode(b"ada:secret").decode() in head for head in proxy.tunnels)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (lambda url: {"refresh_token": "hunter2-used"}, "invalid_grant"),
        (lambda url: {"refresh_token": None}, "no refresh-token"),
        (lambda url: {"idp_issuer_url": f"{url}/elsewhere"}, "no discovery document"),
    ],
)
async def test_a_failed_refresh_is_explained_without_a_token(bare_server, issuer, path, config, message):
    kubeconfig = write_kubeconfig(path, bare_server, issuer.user(**config(issuer.url)))
    with pytest.raises(CredentialsError, match=f"^east: .*{message}") as raised:
        await who(kubeconfig=kubeconfig)
    assert "hunter2" not in str(raised.value)
    assert stored(path)["id-token"] == EXPIRED


async def test_the_gcp_provider_runs_its_command_and_others_are_refused(bare_server, path, tmp_path):
    credential = {"access_token": Api(bare_server.engine_kubeconfig).token, "token_expiry": "2999-01-01T00:00:00Z"}
    (tmp_path / "output").write_text(json.dumps({"credential": credential}))
    config = {"cmd-path": "cat", "cmd-args": str(tmp_path / "output"), "access-token": "old", "expiry": "2001-01-01"}
    gcp = write_kubeconfig(path, bare_server, {"auth-provider": {"name": "gcp", "config": config}})
    assert await who(kubeconfig=gcp) == "engine"
    assert stored(path)["expiry"] == credential["token_expiry"]
    with pytest.raises(CredentialsError, match=r"'azure' is not supported.*exec plugin"):
        await who(kubeconfig=write_kubeconfig(path, bare_server, {"auth-provider": {"name": "azure"}}))
