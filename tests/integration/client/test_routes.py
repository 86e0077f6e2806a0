"""What lies between the client and a real API server: resolvers, proxies and load balancers."""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import ssl
import threading
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CONFIG_MAP
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.probe import probe
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube import errors
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Discovery
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.join import Membership, join
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.hub.install import install
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from support.clients import client_for, config_map, who
from support.proxy import ALIAS, Proxy


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """The names that were looked up. `good.test` is loopback, `hanging-*` hang, and no name reaches a real resolver."""
    real, asked, over = socket.getaddrinfo, [], threading.Event()

    def getaddrinfo(host, port, *arguments, **keywords):
        if host != "127.0.0.1":
            asked.append(host)
        if host.startswith("hanging-"):
            over.wait()
        if host not in ("127.0.0.1", "good.test"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", port, type=socket.SOCK_STREAM)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    yield asked
    over.set()


def named(server, host, **cluster):
    """The server's kubeconfig, under another host name."""
    config = json.loads(Path(server.engine_kubeconfig).read_text())
    address = {"server": server.url.replace("127.0.0.1", host), "tls-server-name": "localhost"}
    config["clusters"][0]["cluster"] |= address | {name.replace("_", "-"): value for name, value in cluster.items()}
    return config


async def test_lookups_that_hang_delay_no_other_server_and_are_not_piled_up(bare_server, lookups):
    hosts = [f"hanging-{number}.test" for number in range(40)]  # More than asyncio's pool ever has.
    async with contextlib.AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(client_for(named(bare_server, host))) for host in hosts]
        for _round in range(2):
            results = await asyncio.gather(*(probe(client, Discovery(client), "", 1) for client in clients))
            await asyncio.gather(*(client.reset() for client in clients))
        assert await who(kubeconfig=named(bare_server, "good.test")) == "engine"
    assert "the DNS lookup of hanging-0.test has not ended" in results[0].message
    assert sorted(lookups) == sorted([*hosts, "good.test"])
    with pytest.raises(errors.Unreachable, match="Name or service not known"):
        await who(kubeconfig=named(bare_server, "absent.test"))


@pytest.mark.slow
async def test_a_member_behind_the_environments_proxy_is_joined_with_stored_credentials(
    bare_server, new_server, lookups
):
    with Proxy(bare_server, connect=True) as proxy:
        access = MemberCredentials(named(bare_server, ALIAS), {"HTTPS_PROXY": proxy.url})
        async with client_for(new_server().engine_kubeconfig) as hub:
            await install(hub, ChangeRecorder(), "native")
            cluster = await join(hub, Membership("one", access=access, credentials="copy"), ChangeRecorder())
            assert cluster["status"]["conditions"][0]["status"] == "True"
            assert lookups == []

            exempt = MemberCredentials(environment={"HTTPS_PROXY": proxy.url, "no_proxy": ".test"})
            async with Client(await exempt.look_up(hub, cluster), name="one") as member:
                assert "Name or service not known" in (await probe(member, Discovery(member), "")).message


@pytest.mark.parametrize("kind", ["connect", "socks"])
async def test_a_failure_names_the_proxy_but_not_its_login(bare_server, kind):
    async def failure(host, timeout=60):
        environment = {"HTTPS_PROXY": proxy.url.replace("//", "//ada:hunter2@")}
        async with Client(Connection(named(bare_server, host), environment=environment), name="east") as client:
            return (await probe(client, Discovery(client), "", timeout)).message

    with Proxy(bare_server, **{kind: True}) as proxy:
        refused = await failure("forbidden.test")
        proxy.hang()
        hanging = await failure(ALIAS, timeout=0.2)
    gone = await failure(ALIAS)
    for message in (refused, hanging, gone):
        assert f"through the proxy {proxy.url}" in message and "hunter2" not in message
    assert "cannot connect to the proxy (Connection refused)" in gone


@pytest.mark.parametrize(("connect", "whose"), [(False, "the proxy's"), (True, "its")])
async def test_a_failure_says_whose_certificate_is_not_trusted(bare_server, connect, whose):
    # Without `connect` the address is https, and shows the server's certificate as its own.
    with Proxy(bare_server, connect=connect) as proxy:
        config = named(bare_server, ALIAS)
        config["clusters"][0]["cluster"] = {
            "server": config["clusters"][0]["cluster"]["server"],
            "proxy-url": proxy.url,
        }
        with pytest.raises(errors.Unreachable, match=f"failed: {whose} certificate is not trusted"):
            await who(kubeconfig=config)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
async def test_a_socks_proxy_gets_its_login_and_looks_up_the_server(bare_server, lookups, scheme):
    with Proxy(bare_server, socks=True) as proxy:
        url = proxy.url.replace("socks5://127.0.0.1", f"{scheme}://ada:p%40ss@good.test")
        assert await who(kubeconfig=named(bare_server, ALIAS, proxy_url=url)) == "engine"
        assert await who(kubeconfig=proxy.kubeconfig()) == "engine"
        with pytest.raises(errors.Unreachable, match="mismatch"):
            await who(kubeconfig=named(bare_server, ALIAS, proxy_url=url, tls_server_name="other.example"))
    port = bare_server.url.rpartition(":")[2]
    assert proxy.tunnels[:2] == [f"ada:p@ss@{ALIAS}:{port}", f"127.0.0.1:{port}"]
    assert set(lookups) == {"good.test"}


@contextlib.asynccontextmanager
async def behind_balancer(server, refusals):
    """A client, and the port of each request. `refusals` are statuses and headers; what comes after is passed on."""
    ports, tls = [], ssl.create_default_context(cafile=server.ca_file)

    async def handle(request):
        ports.append(request.transport.get_extra_info("peername")[1])
        body = await request.read()
        if refusals:
            status, headers = refusals.pop(0)
            return web.Response(status=status, headers=headers, text="the server is stopping")
        url = server.url + request.raw_path
        async with session.request(request.method, url, data=body, headers=request.headers, ssl=tls) as reply:
            return web.Response(status=reply.status, body=await reply.read())

    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    connection = Connection(host=f"http://127.0.0.1:{runner.addresses[0][1]}", api_key=server.token)
    try:
        async with aiohttp.ClientSession() as session, Client(connection, name="east") as client:
            yield client, ports
    finally:
        await runner.cleanup()


AT_ONCE = {"Retry-After": "0"}


@pytest.mark.parametrize(("verb", "status"), [("create", 503), ("apply", 500), ("apply", 504)])
async def test_a_5xx_with_retry_after_is_sent_again_on_a_new_connection(bare_server, namespace, verb, status):
    bare_server.create_namespace(namespace)
    async with behind_balancer(bare_server, [(status, AT_ONCE)]) as (client, ports):
        await getattr(client, verb)(CONFIG_MAP, config_map(namespace, "a"))
    assert len(ports) == len(set(ports)) == 2
    assert bare_server.get(config_map(namespace, "a"))


@pytest.mark.parametrize(
    ("verb", "refusal", "tries"),
    [
        ("apply", (503, {}), 1),
        ("apply", (503, {"Retry-After": "3600"}), 1),
        ("create", (504, AT_ONCE), 1),  # It may have taken effect.
        ("apply", (503, AT_ONCE), 10),
    ],
)
async def test_a_5xx_is_otherwise_an_error(bare_server, verb, refusal, tries):
    async with behind_balancer(bare_server, [refusal] * 20) as (client, ports):
        with pytest.raises(errors.ApiError, match="the server is stopping"):
            await getattr(client, verb)(CONFIG_MAP, config_map("default", "a"))
    assert len(ports) == tries
