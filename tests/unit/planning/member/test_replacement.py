"""When a copy may be deleted and made again, what a member fills in, and when a repair backs off."""

import base64

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Work
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import Mark, with_metadata
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.placeholders import filled_in_paths
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.replacement import OutdatedCopy
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.rivals import RepairBackoff
from support.api import ref
from support.edits import changed

MARK = Mark("hub", "work")
RECREATE = {"flotilla.kube/recreate": "true"}
NEW_RUN = {"flotilla.kube/incarnation": "+2"}
TTL = {"flotilla.kube/ttl-seconds-after-finished": "0"}
COMPLETE = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
CA, OTHER_CA, NEWLINE = (
    base64.b64encode(text).decode() for text in (b"BEGIN CERTIFICATE", b"-BEGIN CERTIFICATE", b"\n")
)


def outdated(live, manifest, mark=MARK):
    return OutdatedCopy(mark.put_on(live, "old"), manifest, Work("a", "work", (manifest,), template={"a": 1}), MARK)


@pytest.mark.parametrize(
    ("typed", "annotations", "state", "stays"),
    [
        ("apps/v1 Deployment", {}, {}, "Set recreate: true"),
        ("apps/v1 Deployment", RECREATE, {}, ""),
        ("apps/v1 Deployment", {"flotilla.kube/incarnation": "uid"}, {}, ""),
        ("v1 PersistentVolumeClaim", RECREATE, {}, "It holds data"),
        ("v1 PersistentVolume", RECREATE, {}, "It holds data"),
        ("v1 Namespace", RECREATE, {}, "It holds data"),
        ("apiextensions.k8s.io/v1 CustomResourceDefinition", RECREATE, {}, "It holds data"),
        ("batch/v1 Job", NEW_RUN, COMPLETE, "Set recreate: true"),
        ("batch/v1 Job", NEW_RUN | RECREATE, COMPLETE, ""),
        ("batch/v1 Job", NEW_RUN | TTL, COMPLETE, ""),
        ("batch/v1 Job", NEW_RUN | TTL, {}, "It is replaced when it has finished"),
        ("batch/v1 Job", RECREATE | TTL, COMPLETE, "It has finished"),
    ],
)
def test_a_copy_is_replaced_only_on_request_or_if_it_was_meant_to_go(typed, annotations, state, stays):
    obj = ref(*typed.split(), "web")
    why = outdated(obj | state, with_metadata(obj, annotations=annotations)).why_it_stays
    assert why.startswith(stays) and bool(why) == bool(stays)


def test_what_another_has_made_is_never_replaced():
    obj = ref("v1", "ConfigMap", "web")
    assert "did not make it" in outdated(obj, with_metadata(obj, annotations=RECREATE), Mark("x", "y")).why_it_stays


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({"spec.volumeClaimTemplates.0.spec.size": 2, "spec.podManagementPolicy": "Parallel"}, True),
        ({"spec.volumeClaimTemplates.0.metadata.name": "other"}, False),
        ({"spec.selector.matchLabels.a": "2"}, False),
        ({"spec.serviceName": "other"}, False),
    ],
)
def test_a_statefulset_keeps_the_pods_that_its_successor_can_adopt(changes, kept):
    spec = {"selector": {"matchLabels": {"a": "1"}}, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
    live = ref("apps/v1", "StatefulSet", "db") | {"spec": spec}
    assert outdated(live, changed(live, changes)).keeps_pods is kept


HOOK = ref("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "a") | {"webhooks": [{"name": "a"}]}
INJECTED = with_metadata(HOOK, annotations={"cert-manager.io/inject-ca-from": "a/b"})
IN_HOOK = "webhooks.0.clientConfig.caBundle"


@pytest.mark.parametrize(
    ("obj", "path", "sent", "filled_in"),
    [
        (HOOK, IN_HOOK, NEWLINE, True),
        (HOOK, IN_HOOK, "", True),
        (HOOK, IN_HOOK, CA, False),
        (INJECTED, IN_HOOK, CA, True),
        (HOOK, "webhooks.0.rules", [], True),
        (ref("apiregistration.k8s.io/v1", "APIService", "a"), "spec.caBundle", NEWLINE, True),
        (
            ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a"),
            "spec.conversion.webhook.clientConfig.caBundle",
            NEWLINE,
            True,
        ),
        (ref("v1", "Secret", "a"), "data.key", "", True),
        (ref("v1", "Secret", "a"), "data.key", NEWLINE, False),
        (ref("v1", "ConfigMap", "a"), "data.flags", "", False),
    ],
)
def test_only_a_value_that_is_of_no_use_is_a_placeholder(obj, path, sent, filled_in):
    paths = filled_in_paths(changed(obj, {path: sent}), changed(obj, {path: OTHER_CA}))
    assert paths == (("/" + path.replace(".", "/"),) if filled_in else ())


def test_the_delay_of_a_repair_grows_to_a_limit_and_ends_with_anything_new():
    backoff, key, now, delays = RepairBackoff(), ObjectKey("", "ConfigMap", "a", "b"), 0, []
    for _repair in range(11):
        delays.append(backoff.delay(key, "1", ["a"], now))
        now += delays[-1]
        backoff.record(key, "1", ["a"], now)
    assert delays == [0, 0, 0, 0, 10, 20, 40, 80, 160, 300, 300]
    assert (backoff.delay(key, "2", ["a"], now), backoff.delay(key, "1", ["a", "b"], now)) == (0, 0)
    backoff.record(key, "1", ["a"], now + 3600)
    assert backoff.delay(key, "1", ["a"], now + 3600) == 0
