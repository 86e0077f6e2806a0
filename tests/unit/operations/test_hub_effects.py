"""Which templates a native hub wraps: by what they would do there, and by why it refuses them."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.messages import Request, api_error
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.admission.hub_state import (
    is_due_to_server,
    is_shaped_by_server,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.storage.hub_effects import Effect, effect_of

RBAC, STORAGE, NETWORKING = "rbac.authorization.k8s.io/v1", "storage.k8s.io/v1", "networking.k8s.io/v1"
CRD = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")


def thing(api_version, kind, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", **(metadata or {})}, **fields}


def default_class(prefix, value="true"):
    return {"annotations": {f"{prefix}.kubernetes.io/is-default-class": value}}


@pytest.mark.parametrize(
    ("obj", "effect"),
    [
        (thing("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding"), Effect.ON_REQUESTS),
        (thing("apiregistration.k8s.io/v1", "APIService"), Effect.ON_REQUESTS),
        (thing("flowcontrol.apiserver.k8s.io/v1", "PriorityLevelConfiguration"), Effect.ON_REQUESTS),
        (thing(*CRD, spec={"conversion": {"strategy": "Webhook"}}), Effect.ON_REQUESTS),
        (thing(*CRD, spec={"conversion": {"strategy": "None"}}), Effect.NONE),
        (thing("v1", "LimitRange"), Effect.ON_OTHERS),
        (thing("example.com/v1", "LimitRange"), Effect.NONE),
        (thing(NETWORKING, "ServiceCIDR"), Effect.ON_OTHERS),
        (thing(STORAGE, "StorageClass", default_class("storageclass")), Effect.ON_OTHERS),
        (thing(STORAGE, "StorageClass", default_class("storageclass.beta")), Effect.ON_OTHERS),
        (thing(STORAGE, "StorageClass", default_class("storageclass", "false")), Effect.NONE),
        (thing(NETWORKING, "IngressClass", default_class("ingressclass")), Effect.ON_OTHERS),
        (thing("scheduling.k8s.io/v1", "PriorityClass", globalDefault=True), Effect.ON_OTHERS),
        (thing("scheduling.k8s.io/v1", "PriorityClass", value=1), Effect.NONE),
        (thing(RBAC, "ClusterRoleBinding", subjects=[{}]), Effect.ON_OTHERS),
        (thing(RBAC, "RoleBinding"), Effect.NONE),
        (
            thing(RBAC, "ClusterRole", {"labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}),
            Effect.ON_OTHERS,
        ),
        (thing(RBAC, "ClusterRole", aggregationRule={}), Effect.NONE),
        (thing("v1", "Secret", type="kubernetes.io/service-account-token"), Effect.ON_OTHERS),
        (thing("v1", "Secret", type="Opaque"), Effect.NONE),
        (thing("example.com/v1", "Widget", {"finalizers": ["example.com/a"]}), Effect.ON_ITSELF),
        (thing("v1", "Namespace", spec={"finalizers": ["kubernetes"]}), Effect.NONE),
        (thing("v1", "Namespace", spec={"finalizers": ["example.com/a"]}), Effect.ON_ITSELF),
        (thing("batch/v1", "Job", spec={"ttlSecondsAfterFinished": 0}), Effect.ON_ITSELF),
        (thing("batch/v1", "Job", spec="malformed"), Effect.NONE),
        (thing("certificates.k8s.io/v1", "CertificateSigningRequest"), Effect.ON_ITSELF),
    ],
)
def test_a_template_is_judged_by_what_it_would_do(obj, effect):
    assert effect_of(obj) == effect


PRIVILEGED = "Forbidden: disallowed by cluster policy"
RESIZE = "Forbidden: spec is immutable after creation except resources.requests for bound claims"


@pytest.mark.parametrize(
    ("code", "said", "phase", "is_due"),
    [
        (403, 'secrets "a" is forbidden: exceeded quota: limits', None, True),
        (403, 'User "a" cannot patch resource "secrets" in API group ""', None, False),
        (403, 'user "a" is attempting to grant RBAC permissions not currently held', None, False),
        (403, "unable to create new content in namespace a because it is being terminated", None, False),
        (422, 'admission webhook "a" denied the request: spec.a: Invalid value: 1', None, True),
        (422, "ValidatingAdmissionPolicy 'a' with binding 'b' denied request: no", None, True),
        (500, 'Internal error occurred: failed calling webhook "a"', None, True),
        (500, "etcdserver: request timed out", None, False),
        (422, [PRIVILEGED], None, True),
        (422, [PRIVILEGED, "Required value"], None, False),
        (422, ["Invalid value: {}: field is immutable"], None, False),
        (422, [RESIZE], "Pending", True),
        (422, [RESIZE], "Bound", False),
    ],
)
def test_a_refusal_is_due_to_the_server_only_if_nothing_else_is_wrong(code, said, phase, is_due):
    causes = [] if isinstance(said, str) else [{"reason": "FieldValueInvalid", "message": each} for each in said]
    status = {"kind": "Status", "message": said, "details": {"causes": causes}}
    assert (
        is_due_to_server(api_error("hub", Request("PATCH", "/"), code, status), {"status": {"phase": phase}}) is is_due
    )


def test_a_default_class_or_a_protection_finalizer_is_the_servers_mark():
    given, classed = thing("v1", "A", spec={}), thing("v1", "A", spec={"storageClassName": "fast"})
    assert is_shaped_by_server(given, classed) and is_shaped_by_server(given, thing("v1", "A", {"finalizers": ["a"]}))
    assert not is_shaped_by_server(classed, classed)
