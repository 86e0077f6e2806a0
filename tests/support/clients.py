"""The product's client, pointed at the sandbox, and what its tests share."""

from __future__ import annotations

import asyncio
import json
import time

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import Resource
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection


def client_for(kubeconfig, **settings):
    return Client(Connection(kubeconfig=kubeconfig), name="east", **settings)


async def user_of(client):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    reply = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body=review)
    return reply["status"]["userInfo"]


async def who(**options):
    async with Client(Connection(**options), name="east") as client:
        return (await user_of(client))["username"]


def write_kubeconfig(path, server, user, /, **cluster):
    """For `server`, with this user and these cluster fields. Returns its path."""
    fields = {"server": server.url, "certificate-authority": server.ca_file}
    fields |= {name.replace("_", "-"): value for name, value in cluster.items()}
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": fields}],
        "users": [{"name": "u", "user": user}],
    }
    path.write_text(json.dumps(config))
    return str(path)


def config_map(namespace, name, labels=None, **data):
    metadata = {"namespace": namespace, "name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def widget_kind(group, versions=("v1",)):
    """A Resource in the first of `versions`, and the CRD for it. It has no subresources."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [
                {"name": name, "served": True, "storage": name == versions[0], "schema": schema} for name in versions
            ],
        },
    }
    return Resource(f"{group}/{versions[0]}", "Widget", "widgets", True), crd


async def eventually(check, message, seconds=60):
    """Like `waiting.until`, but lets the event loop run."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > deadline:
            pytest.fail(f"Not within {seconds} s: {message}")
        await asyncio.sleep(0.02)
    return result


async def eventually_awaited(ask, check, seconds=60):
    """Awaits `ask()` until `check` accepts the answer, and returns that."""
    async with asyncio.timeout(seconds):
        while not check(answer := await ask()):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    return answer


def expire_next_list(monkeypatch, cluster, kind, meanwhile=lambda: None):
    """The server refuses, as too old, the watch that follows an informer's next list. The result gets that list.

    `kind` must be a custom one, whose watch cache began with its CRD, long after resourceVersion 1.
    """
    page, expired = Client.page, []

    async def page_from_long_ago(client, resource, namespace, params, **options):
        listed = await page(client, resource, namespace, params, **options)
        # Only an informer asks without options.
        if options or expired or (client.name, resource.kind) != (cluster, kind):
            return listed
        expired.append(listed)
        meanwhile()
        return listed._replace(resource_version="1")

    monkeypatch.setattr(Client, "page", page_from_long_ago)
    return expired
