"""The requests to a member's custom and external metrics APIs, which no sandbox serves."""

from __future__ import annotations

import asyncio
import contextlib

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.autoscaling.federated_hpa import MetricSpec
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import Resource
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet import metrics
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Catalog
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.errors import NotServed
from support.autoscalers import metric
from support.examples import deployment

NAMED = {"metric": {"name": "requests", "selector": {"matchLabels": {"verb": "GET"}}}}
CUSTOM, EXTERNAL = (
    "/apis/custom.metrics.k8s.io/v1beta1/namespaces/shop",
    "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop",
)
VALUES = {"items": [{"describedObject": {"name": "web-1"}, "value": "5"}]}


class Member:
    """Its adapter serves only the older version. It is its own discovery."""

    name = connection = "a"
    catalog = Catalog([Resource("networking.k8s.io/v1", "Ingress", "ingresses", True)], frozenset())

    def __init__(self, reply):
        self.reply, self.answered = reply, []

    def deadline(self, _seconds):
        return contextlib.nullcontext()

    def now(self):
        return 0

    async def list(self, *_where, labels):
        return [{"metadata": {"name": "web-1"}, "status": {"phase": "Running"}}]

    async def request(self, _method, path, params):
        if "v1beta2" in path or self.reply is None:
            raise NotServed("a: not served", status=404, reason="NotFound", detail="")
        self.answered.append((path, params))
        return self.reply


@pytest.fixture
def ask(monkeypatch):
    async def ask(spec, reply=VALUES):
        async def connection(name):
            return name

        member = Member(reply)
        monkeypatch.setattr(metrics, "Client", lambda _connection, name: member)
        monkeypatch.setattr(metrics, "Discovery", lambda client: client)
        found = await metrics.FleetMetrics(connection, 1).sample(["a"], deployment("shop"), [MetricSpec.parse(spec)])
        return found["a"][0].problem, member.answered

    return ask


def about(api_version, kind, name):
    described = {"describedObject": {"apiVersion": api_version, "kind": kind, "name": name}}
    return metric("Object", NAMED | described, value=1)


@pytest.mark.parametrize(
    ("spec", "path", "params"),
    [
        (
            metric("Pods", NAMED, averageValue=1),
            f"{CUSTOM}/pods/*/requests",
            {"labelSelector": "app in (web)", "metricLabelSelector": "verb in (GET)"},
        ),
        (
            about("networking.k8s.io/v1", "Ingress", "web"),
            f"{CUSTOM}/ingresses.networking.k8s.io/web/requests",
            {"metricLabelSelector": "verb in (GET)"},
        ),
        (about("v1", "Namespace", "other"), f"{CUSTOM}/metrics/requests", {"metricLabelSelector": "verb in (GET)"}),
        (metric("External", NAMED, value=1), f"{EXTERNAL}/requests", {"labelSelector": "verb in (GET)"}),
    ],
)
async def test_each_source_is_asked_for_in_its_own_namespace(ask, spec, path, params):
    assert await ask(spec) == ("", [(path, params)])


@pytest.mark.parametrize("name", ["..", "a/b", "a%2Fb"])
async def test_a_name_that_is_a_path_is_not_sent(ask, name):
    assert await ask(about("networking.k8s.io/v1", "Ingress", name)) == (f"{name!r} is not a valid name", [])


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (None, "does not serve this metric"),
        ({"items": []}, "reports no value"),
        ("text", "cannot be read"),
        ({"items": [{"value": "many"}]}, "not a quantity"),
    ],
)
async def test_a_reply_without_a_value_is_never_taken_for_zero(ask, reply, problem):
    assert problem in (await ask(metric("External", NAMED, value=1), reply))[0]


async def test_only_one_autoscaler_at_a_time_waits_for_an_api_that_hangs(monkeypatch):
    class Hanging(Member):
        hangs, waits = True, 0

        async def request(self, method, path, params):
            await asyncio.sleep(0)
            if self.hangs and "/shop/" in path:
                self.waits += 1
                raise TimeoutError
            return await super().request(method, path, params)

    async def connection(name):
        return name

    member, fleet = Hanging(VALUES), metrics.FleetMetrics(connection, 1)
    monkeypatch.setattr(metrics, "Client", lambda _connection, name: member)
    spec = MetricSpec.parse(metric("External", NAMED, value=1))

    async def problems(*namespaces):
        found = await asyncio.gather(*(fleet.sample(["a"], deployment(each), [spec]) for each in namespaces))
        return [each["a"][0].problem for each in found]

    (late,) = await problems("shop")
    assert (await problems("shop", "shop", "shop", "mail"), member.waits) == ([late, late, late, ""], 2)
    member.hangs = False
    assert await problems("shop") + await problems("shop", "shop") == [""] * 3
