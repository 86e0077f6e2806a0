"""Which writes make a failed task `changed`."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.write_log import is_bookkeeping


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/apis/cluster.karmada.io/v1alpha1/clusters/a/status", True),
        ("/api/v1/namespaces/shop/serviceaccounts/web/token", True),
        ("/api/v1/namespaces/shop/events", True),
        ("/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases/hub", True),
        ("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", True),
        ("/api/v1/namespaces/shop/secrets/token", False),
        ("/apis/apps/v1/namespaces/shop/deployments/status", False),
        ("/api/v1/namespaces/status", False),
    ],
)
def test_an_object_is_not_taken_for_a_subresource_of_its_name(path, expected):
    assert is_bookkeeping(path) == expected
