"""The cache against a real API server, with a network that delays, breaks or silences its watch."""

from __future__ import annotations

import asyncio
import contextlib
import json
import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CONFIG_MAP
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube import errors
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.watch import WatchTiming
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.informer import Informer
from support.api import ref
from support.clients import client_for, config_map, eventually, expire_next_list, widget_kind
from support.proxy import Proxy


class Listener:
    """Keeps its own copy from `on_change` alone, which fails if a change is missed, repeated or out of order."""

    def __init__(self, client, resource, **options):
        self.cache = Informer(client, resource, on_change=self._changed, on_state=self._state_changed, **options)
        self.copy = {}
        self.changes = []
        self.states = []

    def _changed(self, old, new):
        name = (new or old)["metadata"]["name"]
        assert self.copy.pop(name, None) == old != new
        if new:
            self.copy[name] = new
        self.changes.append((name, new and new.get("data", {}).get("v")))

    def _state_changed(self):
        self.states.append((self.cache.synced, type(self.cache.error) if self.cache.error else None))

    async def synced(self):
        await eventually(lambda: self.cache.synced, "the cache is synced")

    async def hears(self, name, value):
        await eventually(lambda: (name, value) in self.changes, f"{name} becomes {value}")


@contextlib.asynccontextmanager
async def listening(kubeconfig, resource=CONFIG_MAP, **options):
    async with client_for(kubeconfig) as client:
        listener = Listener(client, resource, **options)
        running = asyncio.create_task(listener.cache.run())
        try:
            yield listener
        finally:
            running.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await running


@pytest.fixture
def proxy(bare_server):
    with Proxy(bare_server) as proxy:
        yield proxy


@pytest.fixture
def put(bare_server, namespace):
    bare_server.create_namespace(namespace)
    return lambda name, value, labels=None: bare_server.apply(config_map(namespace, name, labels, v=value))


@pytest.fixture
async def listener(proxy, namespace, put):
    async with listening(proxy.kubeconfig(), namespace=namespace, labels="!foreign") as listener:
        await listener.synced()
        put("ready", "1")
        await listener.hears("ready", "1")
        listener.changes.clear()
        yield listener


@pytest.fixture
def catch_up(listener, proxy, put):
    """Lets the watch deliver all that has happened, and returns the changes heard."""

    async def wait():
        proxy.resume()
        put("ready", "2")
        await listener.hears("ready", "2")
        return [change for change in listener.changes if change[0] != "ready"]

    return wait


async def test_a_paged_list_is_synced_only_once_it_is_whole(bare_server, namespace, put):
    class SmallPages(Client):
        async def page(self, resource, namespace, params):
            return await super().page(resource, namespace, {**params, "limit": 2})

    for index in range(5):
        put(f"c{index}", "1")
    seen = []
    async with SmallPages(Connection(bare_server.engine_kubeconfig), name="east") as client:
        cache = Informer(
            client,
            CONFIG_MAP,
            namespace=namespace,
            on_change=lambda *_: seen.append((cache.synced, len(cache.values()))),
        )
        running = asyncio.create_task(cache.run())
        await eventually(lambda: cache.synced, "the cache is synced")
        running.cancel()
        assert seen == [(False, 1), (False, 2), (False, 3), (False, 4), (True, 5)]
        seen.clear()
        for index in range(5):
            put(f"c{index}", "2")
        await cache.list_once()
    assert seen == [(True, 5)] * 5, "a later list replaces all at once"
    assert "managedFields" not in cache.get(namespace, "c0")["metadata"]


async def test_the_watch_reports_changes_of_any_size(listener, bare_server, put, catch_up):
    large = "x" * 900_000
    put("a", "1")
    bare_server.delete(put("a", large))
    assert await catch_up() == [("a", "1"), ("a", large), ("a", None)]


async def test_late_events_neither_repeat_nor_undo_replies(listener, proxy, put, catch_up):
    proxy.hang()
    first, second = put("a", "1"), put("a", "2")
    stored = listener.cache.record_reply(second)
    assert listener.cache.record_reply(first) is stored
    assert await catch_up() == [("a", "2")]


async def test_a_late_reply_neither_repeats_nor_resurrects(listener, bare_server, put, catch_up):
    kept, deleted = put("kept", "1"), put("deleted", "1")
    bare_server.delete(deleted)
    await listener.hears("deleted", None)
    listener.cache.record_reply(kept)
    listener.cache.record_reply(deleted)
    listener.cache.record_deletion(deleted)
    assert await catch_up() == [("kept", "1"), ("deleted", "1"), ("deleted", None)]


async def test_a_forgotten_object_stays_gone_but_its_successor_counts(listener, bare_server, proxy, put, catch_up):
    proxy.hang()
    first = listener.cache.record_reply(put("a", "1"))
    bare_server.delete(put("a", "2"))
    listener.cache.record_deletion(first)
    put("a", "3")
    assert await catch_up() == [("a", "1"), ("a", None), ("a", "3")]
    listener.cache.record_deletion(first)
    assert listener.copy["a"]["data"] == {"v": "3"}


async def test_removing_the_last_finalizer_removes_the_object(listener, bare_server, proxy, put, catch_up):
    held = bare_server.merge(put("a", "1"), {"metadata": {"finalizers": ["example.com/hold"]}})
    proxy.hang()
    listener.cache.record_reply(bare_server.delete(held))
    assert "a" in listener.copy
    listener.cache.record_reply(bare_server.merge(held, {"metadata": {"finalizers": None}}))
    assert "a" not in listener.copy
    assert (await catch_up())[-2:] == [("a", "1"), ("a", None)]


async def test_a_reply_outside_the_selector_is_not_kept(listener, proxy, put, catch_up):
    proxy.hang()
    listener.cache.record_reply(put("unmanaged", "1", {"foreign": "yes"}))
    listener.cache.record_reply(put("a", "1"))
    listener.cache.record_reply(put("a", "2", {"foreign": "yes"}))
    assert await catch_up() == [("a", "1"), ("a", None)]


@pytest.mark.parametrize("seed", range(3))
async def test_any_order_of_replies_events_and_lists_ends_at_the_truth(
    listener, bare_server, proxy, namespace, put, catch_up, seed
):
    chance = random.Random(seed)
    cache, replies, live = listener.cache, [], {}
    for step in range(80):
        name = chance.choice("abc")
        if name in live and chance.random() < 0.3:
            bare_server.delete(live[name])
            replies.append((cache.record_deletion, live.pop(name)))
        else:
            live[name] = put(name, str(step))
            replies.append((cache.record_reply, live[name]))
        while replies and chance.random() < 0.5:
            deliver, obj = replies.pop(chance.randrange(len(replies)))
            deliver(obj)
        chance.choices([proxy.hang, proxy.resume, cache.relist], [4, 4, 1])[0]()
        await asyncio.sleep(chance.choice([0, 0.01]))

    changes = await catch_up()
    truth = {obj["metadata"]["name"]: obj["data"] for obj in bare_server.list("v1", "ConfigMap", namespace)}
    assert {name: obj["data"] for name, obj in listener.copy.items()} == truth
    for name in "abc":
        steps = [int(value) for changed, value in changes if changed == name and value]
        assert steps == sorted(set(steps))


async def test_an_outage_unsyncs_and_the_relist_reports_what_was_missed(listener, bare_server, proxy, put, catch_up):
    doomed = put("doomed", "1")
    await listener.hears("doomed", "1")
    proxy.refuse()
    await eventually(lambda: listener.cache.error, "the failure is noticed")
    assert not listener.cache.synced
    bare_server.delete(doomed)
    put("new", "1")
    assert await catch_up() == [("doomed", "1"), ("doomed", None), ("new", "1")]
    assert listener.states[-2:] == [(False, errors.Unreachable), (True, None)]


async def test_relist_unsyncs_at_once_and_repeats_nothing(listener):
    listener.cache.relist()
    assert not listener.cache.synced
    await listener.synced()
    assert listener.changes == []


async def test_short_watches_resume_without_a_list_until_one_falls_silent(bare_server, proxy, namespace, put):
    recording = bare_server.record()
    async with listening(proxy.kubeconfig(), namespace=namespace, timing=WatchTiming(1, grace=3)) as listener:
        await eventually(lambda: recording.count(verb="watch", namespace=namespace) >= 3, "the watch is renewed")
        assert listener.states == [(True, None)]
        proxy.silence()
        put("a", "1")
        await listener.hears("a", "1")
        assert listener.states == [(True, None), (False, errors.Unreachable), (True, None)]


async def test_an_expired_resource_version_leads_to_a_new_list(bare_server, namespace, monkeypatch):
    bare_server.create_namespace(namespace)
    widgets, crd = widget_kind(f"{namespace}.example")
    bare_server.apply(crd)
    expire_next_list(monkeypatch, "east", "Widget")
    async with listening(bare_server.engine_kubeconfig, widgets) as listener:
        await eventually(lambda: len(listener.states) == 3, "the cache lists again")
        assert listener.states == [(True, None), (False, None), (True, None)]


async def test_a_kind_that_is_not_served_is_an_error_until_it_is(bare_server, namespace):
    bare_server.create_namespace(namespace)
    widgets, crd = widget_kind(f"{namespace}.example")
    async with listening(bare_server.engine_kubeconfig, widgets) as listener:
        await eventually(lambda: listener.states == [(False, errors.NotServed)], "the failure is reported")
        bare_server.apply(crd)
        bare_server.create(ref(widgets.api_version, "Widget", "a", namespace) | {"data": {"v": "1"}})
        await listener.hears("a", "1")


async def test_a_watch_picks_up_a_rotated_token(bare_server, proxy, namespace, put, tmp_path):
    config, path = proxy.kubeconfig(), tmp_path / "config"
    revoked = config | {"users": [config["users"][0] | {"user": {"token": "revoked"}}]}
    path.write_text(json.dumps(revoked))
    async with listening(str(path), namespace=namespace) as listener:
        await eventually(lambda: isinstance(listener.cache.error, errors.Unauthorized), "the token is refused")
        path.write_text(json.dumps(config))
        await listener.synced()
        put("a", "1")
        await listener.hears("a", "1")


@pytest.mark.slow
async def test_a_restored_server_wins_over_newer_versions_and_late_replies(new_server):
    server = new_server()
    server.apply(config_map("default", "a", v="old"))
    snapshot = server.snapshot()
    async with listening(server.engine_kubeconfig, namespace="default", timing=WatchTiming(1)) as listener:
        await listener.synced()
        for step in range(100):
            latest = listener.cache.record_reply(server.apply(config_map("default", "a", v=str(step))))
        listener.cache.record_reply(server.apply(config_map("default", "b", v="1")))

        await asyncio.to_thread(server.restore, snapshot)
        await listener.hears("b", None)
        assert listener.copy["a"]["data"] == {"v": "old"}

        listener.cache.record_reply(latest)
        server.apply(config_map("default", "a", v="after"))
        await listener.hears("a", "after")


async def test_a_cache_of_two_namespaces_holds_no_third(bare_server, namespace):
    first, second, third = places = [f"{namespace}-{number}" for number in range(3)]
    for place in places:
        bare_server.create(ref("v1", "Namespace", place))
        bare_server.create(config_map(place, f"listed-{place}"))
    async with listening(bare_server.kubeconfig) as listener:
        listener.cache.rescope([first, second], "")
        await listener.synced()
        for place in (third, second):
            bare_server.create(config_map(place, f"watched-{place}", v="1"))
        await listener.hears(f"watched-{second}", "1")
        assert listener.copy.keys() == {f"listed-{first}", f"listed-{second}", f"watched-{second}"}
