"""The client's verbs and errors against a real API server, and its conduct on a bad network."""

from __future__ import annotations

import asyncio
import base64
import gc
import weakref

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import (
    CONFIG_MAP,
    NAMESPACE,
    POD,
    SECRET,
    Resource,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube import errors
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.server_warnings import warning_listener
from support.api import ref
from support.clients import client_for, config_map, eventually, widget_kind
from support.proxy import Proxy


@pytest.fixture
async def client(bare_server, namespace):
    bare_server.create_namespace(namespace)
    async with client_for(bare_server.engine_kubeconfig) as client:
        yield client


@pytest.fixture
def proxy(bare_server):
    with Proxy(bare_server) as proxy:
        yield proxy


class LeaseLost(Exception):
    pass


async def test_each_kind_of_write_reaches_the_object(client, namespace):
    await client.create(CONFIG_MAP, config_map(namespace, "a", created="1"))
    await client.apply(CONFIG_MAP, config_map(namespace, "a", applied="2"))
    await client.merge_patch(CONFIG_MAP, namespace, "a", {"data": {"merged": "3"}})
    merged = await client.get(CONFIG_MAP, namespace, "a")
    del merged["data"]["created"]
    await client.replace(CONFIG_MAP, merged)

    stored = await client.get(CONFIG_MAP, namespace, "a")
    assert stored["data"] == {"applied": "2", "merged": "3"}
    assert {entry["manager"] for entry in stored["metadata"]["managedFields"]} == {"flotilla"}


async def test_a_dry_run_stores_nothing(client, namespace):
    await client.create(CONFIG_MAP, config_map(namespace, "a"), dry_run=True)
    await client.apply(CONFIG_MAP, config_map(namespace, "b"), dry_run=True)
    assert await client.list(CONFIG_MAP, namespace) == []


async def test_apply_keeps_characters_that_yaml_treats_specially(client, namespace):
    text = "a\x7f b \x85 c \u2028 d\x9f\ufeff\uffff é 🚢 \t\x00/"
    assert (await client.apply(CONFIG_MAP, config_map(namespace, "a", text=text)))["data"]["text"] == text


async def test_a_taken_name_is_a_conflict_but_an_apply_takes_fields_over(client, bare_server, namespace):
    bare_server.apply(config_map(namespace, "a", owner="them"))
    with pytest.raises(errors.Conflict, match=r"^east: .*already exists"):
        await client.create(CONFIG_MAP, config_map(namespace, "a"))
    assert (await client.apply(CONFIG_MAP, config_map(namespace, "a", owner="us")))["data"] == {"owner": "us"}


async def test_a_missing_object_or_namespace_is_not_found(client, namespace):
    assert await client.get(CONFIG_MAP, namespace, "absent") is None
    with pytest.raises(errors.NotFound):
        await client.merge_patch(POD, namespace, "absent", {"status": {}}, subresource="status")
    for write in (client.create, client.apply):
        with pytest.raises(errors.NotFound) as raised:
            await write(CONFIG_MAP, config_map("absent", "a"))
        assert raised.value.missing_kind == "namespaces"


async def test_a_refusal_is_freed_without_the_garbage_collector(client, namespace):
    gc.disable()
    try:
        await client.merge_patch(CONFIG_MAP, namespace, "absent", {})
    except errors.NotFound as error:
        refusal = weakref.ref(error)
    finally:
        gc.enable()
    assert refusal() is None


@pytest.mark.parametrize("api_version", ["v1", "apps/v1", "apps/v9", "absent.example/v1"])
async def test_an_unserved_kind_never_reads_as_an_absent_object(client, namespace, api_version):
    resource = Resource(api_version, "Gadget", "gadgets", True)
    with pytest.raises(errors.NotServed):
        await client.get(resource, namespace, "a")
    with pytest.raises(errors.NotServed):
        await client.list(resource)
    with pytest.raises(errors.NotServed):
        await client.delete(resource, namespace, "a", uid="1")


async def test_a_missing_subresource_never_reads_as_an_absent_object(client, bare_server, namespace):
    widgets, crd = widget_kind(f"{namespace}.example")
    bare_server.apply(crd)
    await client.create(widgets, ref(widgets.api_version, "Widget", "a", namespace))
    with pytest.raises(errors.NotServed):
        await client.merge_patch(widgets, namespace, "a", {"status": {}}, subresource="status")
    assert await client.get(widgets, namespace, "absent") is None


async def test_a_misspelt_field_is_invalid_or_a_warning(client, namespace):
    misspelt = config_map(namespace, "a") | {"date": {}}
    with pytest.raises(errors.Invalid, match="date"):
        await client.apply(CONFIG_MAP, misspelt, strict=True)
    warnings = []
    warning_listener.set(warnings.append)
    await client.create(CONFIG_MAP, misspelt)
    await client.replace(CONFIG_MAP, misspelt)
    assert warnings == [f'east: POST /api/v1/namespaces/{namespace}/configmaps: unknown field "date"']


async def test_a_number_in_place_of_a_string_is_refused_in_plain_words(client, namespace):
    with pytest.raises(errors.Invalid, match=r"data\.port: must be a string; put it in quotes\.$"):
        await client.apply(CONFIG_MAP, config_map(namespace, "a") | {"data": {"port": 80}})


@pytest.mark.parametrize("megabytes", [1.7, 2.5, 3.5])
async def test_every_size_limit_is_too_large(client, bare_server, namespace, megabytes):
    widgets, crd = widget_kind("sizes.example")
    bare_server.apply(crd)
    huge = ref(widgets.api_version, "Widget", "a", namespace) | {"spec": "x" * int(megabytes * 2**20)}
    with pytest.raises(errors.TooLarge):
        await client.create(widgets, huge)


async def test_errors_hold_no_secret_data(client, namespace):
    secret = ref("v1", "Secret", "a", namespace)
    await client.create(SECRET, secret | {"stringData": {"old": "hunter2-old"}})
    attempts = [
        client.apply(SECRET, secret | {"stringData": {"pin": 73915528}}),
        client.apply(SECRET, secret | {"stringData": ["hunter2-new"]}),
        client.merge_patch(SECRET, namespace, "a", {"stringData": {"a": "hunter2-new", "pin": 73915528}}),
    ]
    for error in await asyncio.gather(*attempts, return_exceptions=True):
        assert isinstance(error, errors.Invalid)
        for value in ("hunter2", "73915528", base64.b64encode(b"hunter2-old").decode()):
            assert value not in f"{error} {error.detail}"


async def test_delete_removes_only_the_object_with_that_uid(client, namespace):
    metadata = (await client.create(CONFIG_MAP, config_map(namespace, "a")))["metadata"]
    with pytest.raises(errors.Conflict):
        await client.delete(CONFIG_MAP, namespace, "a", uid="another")
    with pytest.raises(errors.Conflict):
        await client.delete(CONFIG_MAP, namespace, "a", uid=metadata["uid"], resource_version="1")
    with pytest.raises(errors.Invalid):
        await client.delete(CONFIG_MAP, namespace, "a", uid="")
    assert await client.get(CONFIG_MAP, namespace, "a")

    assert await client.delete(CONFIG_MAP, namespace, "a", uid=metadata["uid"]) is None
    assert await client.get(CONFIG_MAP, namespace, "a") is None
    assert await client.delete(CONFIG_MAP, namespace, "a", uid=metadata["uid"]) is None


async def test_delete_returns_only_what_is_still_terminating(client, namespace):
    async def delete(resource, obj):
        metadata = (await client.apply(resource, obj))["metadata"]
        return await client.delete(resource, namespace, metadata["name"], uid=metadata["uid"])

    held = config_map(namespace, "held")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    unscheduled = ref("v1", "Pod", "a", namespace) | {"spec": {"containers": [{"name": "a", "image": "a"}]}}
    assert await delete(CONFIG_MAP, held)
    assert await delete(POD, unscheduled) is None
    assert await delete(NAMESPACE, ref("v1", "Namespace", namespace))


@pytest.mark.parametrize("name", ["", ".", "..", "a/../b", "%2e%2e"])
async def test_a_name_cannot_address_something_else(client, bare_server, namespace, name):
    recording = bare_server.record()
    with pytest.raises(errors.Invalid):
        await client.delete(CONFIG_MAP, namespace, name, uid="1")
    assert recording.writes() == []


async def test_lists_are_paged_filtered_and_typed(client, namespace, monkeypatch):
    monkeypatch.setattr(f"{type(client).__module__}.PAGE_SIZE", 2)
    for index in range(5):
        await client.create(CONFIG_MAP, config_map(namespace, f"c{index}", {"odd": str(index % 2)}, a="1"))

    assert [len(page) async for page in client.pages(CONFIG_MAP, namespace)] == [2, 2, 1]
    pages = client.pages(CONFIG_MAP, namespace, labels="odd in (1)", fields="metadata.name!=c1")
    (found,) = [obj async for page in pages for obj in page]
    assert (found["apiVersion"], found["kind"], found["metadata"]["name"]) == ("v1", "ConfigMap", "c3")
    bare = await client.list(CONFIG_MAP, namespace, metadata_only=True)
    assert [(obj["kind"], "data" in obj) for obj in bare] == [("ConfigMap", False)] * 5
    assert await client.list(CONFIG_MAP, namespace, labels="absent", metadata_only=True) == []


async def test_a_fence_stops_writes_but_not_reads(client, namespace):
    def check():
        raise LeaseLost

    fenced = client.fenced(check).urgent()
    with pytest.raises(LeaseLost):
        await fenced.apply(CONFIG_MAP, config_map(namespace, "a"))
    assert await fenced.list(CONFIG_MAP, namespace) == []


async def test_a_fence_that_closes_while_connecting_stops_the_write(client, proxy, namespace):
    lost = False

    def check():
        if lost:
            raise LeaseLost

    proxy.hang()
    async with client_for(proxy.kubeconfig()) as slow:
        write = asyncio.create_task(slow.fenced(check).create(CONFIG_MAP, config_map(namespace, "a")))
        await eventually(lambda: proxy.connections, "the client connects")
        lost = True
        proxy.resume()
        with pytest.raises(LeaseLost):
            await write
    assert await client.list(CONFIG_MAP, namespace) == []


async def test_a_hanging_server_takes_only_its_own_slots(client, proxy):
    proxy.hang()
    async with client_for(proxy.kubeconfig(), concurrency=2) as hanging:
        waiting = [asyncio.create_task(hanging.request("GET", "/version")) for _ in range(6)]
        await eventually(lambda: proxy.connections == 2, "both slots are taken")
        assert await client.request("GET", "/livez") == "ok"
        assert proxy.connections == 2

        waiting.append(asyncio.create_task(hanging.urgent().request("GET", "/version")))
        await eventually(lambda: proxy.connections == 3, "the urgent request skips the queue")
        proxy.resume()
        assert all(version["major"] == "1" for version in await asyncio.gather(*waiting))


async def test_after_one_timeout_no_silent_connection_is_used_again(proxy):
    async with client_for(proxy.kubeconfig()) as client:
        await asyncio.gather(*(client.request("GET", "/version") for _ in range(4)))
        proxy.silence()
        with pytest.raises(errors.Unreachable, match=r"^east: .*timed out"):
            await client.request("GET", "/version", timeout=0.3)
        assert await client.request("GET", "/livez") == "ok"


async def test_reset_drops_idle_connections(proxy):
    async with client_for(proxy.kubeconfig()) as client:
        await client.request("GET", "/version")
        proxy.silence()
        await client.reset()
        assert await client.request("GET", "/livez") == "ok"


async def test_a_lost_reply_repeats_an_apply_but_not_a_create(client, bare_server, proxy, namespace):
    checks = []
    async with client_for(proxy.kubeconfig()) as flaky:
        fenced = flaky.fenced(lambda: checks.append("checked"))
        await fenced.request("GET", "/version")
        proxy.cut_at_next_reply()
        await fenced.apply(CONFIG_MAP, config_map(namespace, "applied"))
        assert len(checks) == 2

        proxy.cut_at_next_reply()
        with pytest.raises(errors.Unreachable, match="cut"):
            await fenced.create(CONFIG_MAP, config_map(namespace, "created"))
        assert len(checks) == 3
    assert await client.get(CONFIG_MAP, namespace, "created")


async def test_a_closed_client_sends_nothing(client):
    await client.close()
    with pytest.raises(errors.Unreachable, match="closed"):
        await client.request("GET", "/version")


async def test_a_server_that_is_down_is_unreachable(bare_server):
    with Proxy(bare_server) as proxy:
        proxy.refuse()
        async with Client(Connection(proxy.kubeconfig()), name="east") as client:
            with pytest.raises(errors.Unreachable, match=r"^east: .*cannot connect"):
                await client.list(CONFIG_MAP)


@pytest.fixture
def protected_pod(bare_server, namespace):
    """Evicting it gives 429 with Retry-After, because no controller has processed its disruption budget."""
    bare_server.create_namespace(namespace)
    pod = ref("v1", "Pod", "a", namespace) | {"spec": {"containers": [{"name": "a", "image": "a"}]}}
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    bare_server.merge(bare_server.create(pod), {"status": running}, "status")
    budget = ref("policy/v1", "PodDisruptionBudget", "a", namespace) | {"spec": {"selector": {}, "minAvailable": 1}}
    return f"{bare_server.path(pod)}/eviction", ref("policy/v1", "Eviction", "a", namespace), bare_server.create(budget)


async def test_a_throttled_request_is_sent_again(client, bare_server, protected_pod, namespace):
    path, eviction, budget = protected_pod
    # Once the budget is processed, the 429 names no time, and the pause is the short default.
    bare_server.merge(budget, {"status": {"observedGeneration": 1}}, "status")
    recording = bare_server.record()
    evicting = asyncio.create_task(client.request("POST", path, body=eviction))
    await eventually(lambda: recording.count(code=429), "the server says 429")
    bare_server.delete(budget)
    await evicting
    assert await client.get(POD, namespace, "a") is None


async def test_a_retry_after_beyond_the_timeout_is_not_waited_for(client, bare_server, protected_pod):
    path, eviction, _budget = protected_pod
    sent = []
    with pytest.raises(errors.ApiError) as raised:
        await client.fenced(lambda: sent.append(path)).request("POST", path, body=eviction, timeout=9)
    assert (raised.value.status, len(sent)) == (429, 1)
