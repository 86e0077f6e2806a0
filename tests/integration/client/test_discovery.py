"""Discovery in both of its forms, against a real API server."""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Discovery
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.errors import KubeError, Unreachable
from support.api import ref
from support.clients import client_for, eventually, eventually_awaited, widget_kind
from support.proxy import Proxy


class WithoutAggregation(Client):
    """Gets the answers of a server that has no aggregated discovery."""

    async def send(self, request):
        return await super().send(replace(request, headers={**request.headers, "Accept": "application/json"}))


@pytest.fixture(params=[Client, WithoutAggregation], ids=["aggregated", "legacy"])
async def discovery(request, bare_server):
    async with request.param(Connection(bare_server.engine_kubeconfig), name="east") as client:
        yield Discovery(client)


async def test_kinds_come_with_their_scope_verbs_and_subresources(discovery):
    catalog = await discovery.refresh()
    deployments = catalog.find("apps/v1", "Deployment")
    assert (deployments.plural, deployments.namespaced) == ("deployments", True)
    assert deployments.subresources == {"scale", "status"}
    assert "watch" in deployments.verbs
    assert not catalog.find("v1", "Namespace").namespaced
    assert catalog.find("apps/v1", "Scale") is None
    assert await discovery.refresh() is catalog is discovery.catalog


async def test_a_new_kind_appears_with_its_preferred_version_first(discovery, bare_server, namespace):
    await discovery.refresh()
    group = f"{namespace}.example"
    bare_server.apply(widget_kind(group, ("v1beta1", "v2", "v1"))[1])
    kind = GroupKind(group, "Widget")
    catalog = await eventually_awaited(discovery.refresh, lambda catalog: len(catalog.versions(kind)) == 3)
    assert [each.api_version for each in catalog.versions(kind)] == [f"{group}/{v}" for v in ("v2", "v1", "v1beta1")]


async def test_a_broken_extension_server_makes_only_its_group_unknown(discovery, bare_server, namespace):
    group = f"{namespace}.example"
    service = {"namespace": "default", "name": "absent"}
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": service}
    broken = bare_server.create(ref("apiregistration.k8s.io/v1", "APIService", f"v1.{group}") | {"spec": spec})
    try:
        catalog = await eventually_awaited(discovery.refresh, lambda catalog: f"{group}/v1" in catalog.failed)
    finally:
        bare_server.delete(broken)
    assert not catalog.is_certain_about(group)
    assert catalog.is_certain_about("apps")
    assert catalog.find("apps/v1", "Deployment")
    await eventually_awaited(discovery.refresh, lambda catalog: catalog.is_certain_about(group))


async def test_callers_share_a_request_but_never_one_that_began_before_them(bare_server):
    with Proxy(bare_server) as proxy:
        async with client_for(proxy.kubeconfig()) as client:
            discovery, recording = Discovery(client), bare_server.record()
            proxy.hang()
            early = asyncio.create_task(discovery.refresh())
            await eventually(lambda: proxy.connections, "the first request is on its way")
            late = asyncio.gather(*(discovery.refresh() for _ in range(10)))
            await asyncio.sleep(0)
            proxy.resume()
            await asyncio.gather(early, late)
            await eventually(lambda: recording.count(uri="/apis") >= 2, "the requests are logged")
            assert [request.code for request in recording.requests(uri="/apis")] == [200, 304]

            proxy.refuse()
            with pytest.raises(Unreachable):
                await discovery.refresh()
            assert discovery.catalog is early.result()


@pytest.mark.slow
async def test_a_starting_server_never_seems_to_have_lost_its_custom_kinds(new_server):
    server = new_server()
    widgets, crd = widget_kind("restart.example")
    server.apply(crd)
    server.stop()
    async with client_for(server.engine_kubeconfig) as client:
        discovery = Discovery(client)
        starting = asyncio.create_task(asyncio.to_thread(server.start))
        async with asyncio.timeout(120):
            while not discovery.catalog:
                with contextlib.suppress(KubeError):
                    await discovery.refresh()
                await asyncio.sleep(0.01)
        await starting
    assert discovery.catalog.find(widgets.api_version, "Widget")
