"""A webhook that refuses whatever it matches in one namespace, since its Service exists nowhere."""

from __future__ import annotations

import contextlib

from support.api import ApiError, ref
from support.waiting import until


def webhook(namespace, group="networking.k8s.io", operation="*"):
    rule = {"apiGroups": [group], "apiVersions": ["v1"], "operations": [operation], "resources": ["*"]}
    hook = {
        "name": "check.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": namespace, "name": "checker"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [rule],
    }
    return ref("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", namespace) | {"webhooks": [hook]}


@contextlib.contextmanager
def refusing_updates(server, obj):
    """Of that object's kind, in its namespace."""

    def is_refused():
        try:
            server.merge(obj, {"metadata": {}})
        except ApiError:
            return True
        return False

    metadata = obj["metadata"]
    down = webhook(metadata.get("namespace") or metadata["name"], obj["apiVersion"].rpartition("/")[0], "UPDATE")
    down["webhooks"][0]["rules"][0]["resources"] = [f"{obj['kind'].lower()}s"]
    server.create(down)
    try:
        until(is_refused, "the webhook is in effect")
        yield
    finally:
        server.delete(down)
