"""A typed view stores what it read, and nothing for a field that is unset."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.policy_spec import PolicySpec, PurgeMode
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.rollouts import Controls
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Report


def test_false_empty_and_null_are_not_stored_but_zero_is():
    ours = {"replicas": 0, "finished": False, "message": "", "templateGeneration": None}
    assert Report.parse({"identifier": {}, "flotilla": ours}).to_json()["flotilla"] == {"replicas": 0}


def test_a_list_is_a_tuple_in_the_view_and_a_list_again_when_stored():
    stored = {"paused": True, "approvedStages": ["canary"]}
    assert Controls.parse(stored) == Controls(paused=True, approved_stages=("canary",))
    assert Controls.parse(stored).to_json() == stored


@pytest.mark.parametrize(
    ("rule", "mode"),
    [
        ({}, PurgeMode.GRACEFULLY),
        ({"purgeMode": "Graciously"}, PurgeMode.GRACEFULLY),
        ({"purgeMode": "Immediately"}, PurgeMode.DIRECTLY),
        ({"purgeMode": "Never"}, PurgeMode.NEVER),
    ],
)
def test_a_policy_is_read_with_defaults_and_stored_as_it_was_written(rule, mode):
    spec = PolicySpec.parse({"failover": {"application": rule}}, None)
    assert (spec.failover.application.purge_mode, spec.failover.application.grace_seconds) == (mode, 600)
    assert spec.to_json()["failover"] == {"application": rule}
