from __future__ import annotations

import resource

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.open_files import requests_for_each


@pytest.mark.parametrize(
    ("limit", "members", "requests"),
    [
        (1024, 0, 16),
        (1024, 40, 16),
        (1024, 41, 8),
        (1024, 100, 2),
        (1024, 1000, 1),
        (65536, 1000, 16),
        (resource.RLIM_INFINITY, 1000, 16),
    ],
)
def test_members_get_fewer_requests_only_where_their_sockets_would_not_fit(monkeypatch, limit, members, requests):
    monkeypatch.setattr(resource, "getrlimit", lambda _which: (limit, limit))
    assert requests_for_each(members) == requests
