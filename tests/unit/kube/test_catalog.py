"""A task names a kind, and the API version follows."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import Resource
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Catalog

SERVED = [
    Resource(api_version, kind, f"{kind.lower()}s", namespaced=True)
    for api_version, kind in (
        ("serving.knative.dev/v1", "Service"),
        ("v1", "Service"),
        ("autoscaling/v2", "HorizontalPodAutoscaler"),
        ("autoscaling/v1", "HorizontalPodAutoscaler"),
        ("gateway.networking.k8s.io/v1", "Gateway"),
        ("networking.istio.io/v1", "Gateway"),
    )
]


@pytest.mark.parametrize(
    ("kind", "given", "chosen"),
    [
        ("Service", None, "v1"),
        ("Service", "serving.knative.dev/v1", "serving.knative.dev/v1"),
        ("HorizontalPodAutoscaler", None, "autoscaling/v2"),
        ("HorizontalPodAutoscaler", "autoscaling/v1", "autoscaling/v1"),
    ],
)
def test_the_version_follows_from_the_kind(kind, given, chosen):
    assert Catalog(SERVED).resolve(kind, given, "m").api_version == chosen


@pytest.mark.parametrize(
    ("kind", "given", "failed", "message"),
    [
        ("Gateway", None, [], "api_version is needed, since m has Gateway as gateway.networking.k8s.io/v1, networking"),
        ("Servise", None, [], "m does not serve Servise.*Service"),
        ("Service", "v2", ["a.io/v1"], "m does not serve Service in v2"),
        ("Widget", None, ["a.io/v1"], "API discovery on m failed for a.io/v1"),
    ],
)
def test_a_kind_that_cannot_be_resolved_is_refused_with_the_cause(kind, given, failed, message):
    with pytest.raises(FlotillaError, match=message):
        Catalog(SERVED, failed).resolve(kind, given, "m")
