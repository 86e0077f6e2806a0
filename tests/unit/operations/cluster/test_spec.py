"""Which taints a change of a member keeps, and which changes are refused."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import Taint
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.join import Membership
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.spec import ClusterSpecUpdate

LONG_AGO = "2020-01-01T00:00:00Z"
EFFECTS = {"mine": "NoExecute", "policy": "NoExecute", names.UNREACHABLE_TAINT: "NoExecute"}
EFFECTS |= {names.CORDON_TAINT: "NoSchedule", names.DRAIN_TAINT: "NoExecute"}
DRAINED = {
    "metadata": {"name": "one"},
    "spec": {"taints": [{"key": key, "effect": effect, "timeAdded": LONG_AGO} for key, effect in EFFECTS.items()]},
}


def taints_after(profile):
    return profile.applied_to(DRAINED, {("policy", "NoExecute")}, now=0)["spec"]["taints"]


@pytest.mark.parametrize(
    ("profile", "dropped"),
    [
        (ClusterSpecUpdate("drained"), set()),
        (ClusterSpecUpdate("cordoned"), {names.DRAIN_TAINT}),
        (ClusterSpecUpdate("present"), {names.DRAIN_TAINT, names.CORDON_TAINT}),
        (ClusterSpecUpdate("drained", taints=[]), {"mine"}),
        (ClusterSpecUpdate("drained", taints=[Taint("mine", "NoExecute")]), set()),
    ],
)
def test_taints_that_stay_keep_their_place_and_time(profile, dropped):
    assert taints_after(profile) == [taint for taint in DRAINED["spec"]["taints"] if taint["key"] not in dropped]


def test_a_taint_with_a_new_value_replaces_the_old_one_and_starts_now():
    taints = taints_after(ClusterSpecUpdate(taints=[Taint("mine", "NoExecute", "new")]))
    mine = {"key": "mine", "value": "new", "effect": "NoExecute", "timeAdded": "1970-01-01T00:00:00Z"}
    assert [taint for taint in taints if taint["key"] == "mine"] == [mine]


@pytest.mark.parametrize(
    ("update", "cause"),
    [
        ({"region": "EU West"}, "spec.region: must be a label value"),
        ({"provider": "a" * 64}, "spec.provider: must be a label value"),
        ({"zones": ["a", "b/c"]}, r"spec.zones\[1\]: must be a label value"),
        ({"labels": {"geo": "e u"}}, "metadata.labels.geo: must be a label value"),
        ({"taints": [Taint("no key", "NoSchedule")]}, r"spec.taints\[0\].key: must be a label key"),
    ],
)
def test_what_the_hub_would_refuse_is_refused_in_words(update, cause):
    with pytest.raises(InvalidInput, match=f"^Cluster one: {cause}"):
        Membership("one", ClusterSpecUpdate(**update))
