"""Calls to interpreter webhooks, and what becomes of those that go wrong."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import HealthState
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import validate
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import (
    InterpreterError,
    Replicas,
    StatusItem,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.registry import Interpreters
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.webhooks.configuration import webhooks_in
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.webhooks.server import MAX_REPLY_BYTES
from support.api import ref
from support.customizations import customization
from support.examples import deployment
from support.guides import yaml_in
from support.interpreter_webhook import interpreter_webhook, patching

WIDGET = ref("example.com/v1", "Widget", "web", "shop") | {"spec": {"size": 3}}
SECRET = ref("v1", "Secret", "key", "shop") | {"data": {"key": "hunter2"}}


@pytest.fixture
def webhook(tmp_path):
    with interpreter_webhook(tmp_path) as served:
        yield served


def interpreter_of(obj, *configurations, scripts=(), lua=None):
    webhooks = [each for configuration in configurations for each in webhooks_in(configuration)]
    return Interpreters(scripts, lua, webhooks=webhooks).of(obj["apiVersion"], obj["kind"])


def test_the_example_in_the_docs_is_valid():
    [example] = yaml_in("webhooks.md", "Name a webhook")
    validate(example)
    assert [each.name for each in webhooks_in(example)] == ["widgets.example.com"]


def test_each_operation_is_asked_and_read_as_in_karmada(webhook):
    needs, settings = {"resourceRequest": {"cpu": "1"}}, {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"}

    def answer(request):
        match request["operation"]:
            case "ReviseReplica":
                return patching({"op": "replace", "path": "/spec/size", "value": request["replicas"]})
            case "Retain":
                return patching({"op": "add", "path": "/spec/ip", "value": request["observedObject"]["spec"]["ip"]})
            case "AggregateStatus":
                up = sum(item["status"]["up"] for item in request["aggregatedStatus"])
                return patching({"op": "add", "path": "/status", "value": {"up": up}})
        parts = {"components": [{"name": "leader", "replicas": 1}], "dependencies": [settings]}
        return {"replicas": 3, "replicaRequirements": needs, "rawStatus": {"up": 2}, "healthy": False, **parts}

    webhook.answer = answer
    interpreter = interpreter_of(WIDGET, webhook.configuration("example.com", "*"))
    live = WIDGET | {"spec": {"size": 3, "ip": "10.0.0.1"}, "status": {"up": 2, "noise": 1}}
    items = [StatusItem(name, {"up": 2}, current=True) for name in "ab"]

    assert interpreter.replicas(WIDGET) == Replicas(3, needs)
    assert interpreter.components(WIDGET) == [{"name": "leader", "replicas": 1}]
    assert interpreter.revise(WIDGET, 0)["spec"] == {"size": 0} and WIDGET["spec"] == {"size": 3}
    assert interpreter.retain(WIDGET, live)["spec"] == live["spec"]
    assert interpreter.reflect(live) == {"up": 2}
    assert interpreter.aggregate(WIDGET, items) == {"up": 4}
    assert interpreter.health(live).state is HealthState.PROGRESSING
    assert [each.to_json() for each in interpreter.dependencies(WIDGET)] == [settings]
    first = webhook.requests[0]
    assert first["kind"] == {"group": "example.com", "version": "v1", "kind": "Widget"}
    assert (first["namespace"], first["name"], first["object"]) == ("shop", "web", WIDGET)


def test_a_script_comes_before_the_first_webhook_and_that_before_a_builtin_rule(webhook):
    web = deployment("shop", replicas=2)
    webhook.answer = lambda request: {"replicas": 7, "healthy": False}
    later, first = (
        webhook.configuration("apps", "InterpretReplica", "InterpretHealth", name=name, kind="Deployment")
        for name in "ba"
    )
    health = "function InterpretHealth(obj) return true end"
    script = customization(target=("apps/v1", "Deployment"), healthInterpretation=health)
    with LuaPool() as lua:
        interpreter = interpreter_of(web, later, first, scripts=[script], lua=lua)
        assert interpreter.health(web).is_healthy
        assert interpreter.replicas(web).count == 7
        assert interpreter.revise(web, 5)["spec"]["replicas"] == 5
    assert [request["path"] for request in webhook.requests] == ["/a"]


def raw(reply):
    return lambda request: request["stream"].write(reply) and None


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (raw(b"HTTP/1.0 500 Oops\r\n\r\n"), "the HTTP status 500"),
        (raw(b"HTTP/1.0 307 Moved\r\nLocation: /other\r\n\r\n"), "the HTTP status 307"),
        (raw(b"HTTP/1.0 200 OK\r\n\r\n<html>"), "is not JSON"),
        (raw(b"HTTP/1.0 200 OK\r\n\r\n[]"), "no response with the request's uid"),
        (raw(b"HTTP/1.0 200 OK\r\n\r\n" + b" " * (MAX_REPLY_BYTES + 1)), "more than 4 MiB"),
        (raw(b"what?\r\n"), "failed"),
        (lambda request: {"uid": "another"}, "no response with the request's uid"),
        (lambda request: {"successful": False, "status": {"message": "no size"}}, "has refused. no size"),
        (lambda request: {"patch": "e30="}, "patchType must be JSONPatch"),
        (lambda request: {"patch": "not base64", "patchType": "JSONPatch"}, "no JSON Patch"),
        (lambda request: patching("add"), "no JSON Patch"),
        (lambda request: patching({"op": "remove", "path": "/spec/none"}), "does not fit"),
        (lambda request: patching({"op": "copy", "from": "/spec", "path": "/spec/a"}), "may only add"),
        (lambda request: patching({"op": "add", "path": "/metadata/name", "value": "db"}), "changes metadata.name"),
        (lambda request: patching({"op": "replace", "path": "", "value": 1}), "changes apiVersion"),
    ],
)
def test_a_bad_answer_is_an_error_that_names_the_webhook(webhook, answer, cause):
    webhook.answer = answer
    with pytest.raises(InterpreterError, match=f"Configuration widgets, example.com, ReviseReplica: .*{cause}"):
        interpreter_of(WIDGET, webhook.configuration("example.com", "*")).revise(WIDGET, 1)
    assert len(webhook.requests) == 1


@pytest.mark.parametrize("operation", ["replicas", "health"])
def test_an_answer_without_its_value_is_no_zero_and_no_health(webhook, operation):
    with pytest.raises(InterpreterError, match="must be"):
        getattr(interpreter_of(WIDGET, webhook.configuration("example.com", "*")), operation)(WIDGET)


def test_an_answer_that_trickles_in_is_cut_off_and_the_webhook_then_rests(webhook):
    def trickle(request):
        request["stream"].write(b"HTTP/1.0 200 OK\r\n\r\n")
        while not webhook.closed.wait(0.05):
            request["stream"].write(b" ")

    webhook.answer = trickle
    interpreter = interpreter_of(WIDGET, webhook.configuration("example.com", "*", timeoutSeconds=1))
    for _workload in range(3):
        with pytest.raises(InterpreterError, match="did not answer in 1 s"):
            interpreter.replicas(WIDGET)
    assert len(webhook.requests) <= 1


def test_a_server_that_the_authority_does_not_vouch_for_is_sent_nothing(webhook):
    configuration = webhook.configuration("example.com", "*")
    del configuration["webhooks"][0]["clientConfig"]["caBundle"]
    with pytest.raises(InterpreterError, match="CERTIFICATE_VERIFY_FAILED"):
        interpreter_of(WIDGET, configuration).replicas(WIDGET)
    assert webhook.requests == []


def test_a_refusal_about_a_secret_is_not_repeated(webhook):
    webhook.answer = lambda request: {"successful": False, "status": {"message": str(request["object"])}}
    with pytest.raises(InterpreterError, match=r"has refused$"):
        interpreter_of(SECRET, webhook.configuration("", "*", kind="Secret")).health(SECRET)
