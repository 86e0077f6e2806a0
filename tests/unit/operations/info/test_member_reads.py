"""The decisions behind `resource_info` and `log_info` that need no server."""

from __future__ import annotations

import base64
import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError, InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.redaction import MASK
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import Resource
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.selectors import selector_text
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Catalog
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.redaction import log_mask
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.members.budget import fairly_cut, size_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.members.fan_out import Absent
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.members.kinds import served_resource
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.members.logs import containers_to_read
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.members.resources import shown

WIDGET = Resource("example.com/v2", "Widget", "widgets", True)


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_stays_within_the_budget_and_spares_the_small(seed):
    rng = random.Random(seed)
    sources = [["x" * rng.randrange(50) for _ in range(rng.choice([0, 2, 100]))] for _ in range(8)]
    budget = rng.randrange(1500, 5000)
    kept = fairly_cut(sources, budget)

    room = budget - sum(size_of(entry) for part in kept for entry in part)
    assert room >= 0
    for source, part in zip(sources, kept, strict=True):
        assert part == source or (
            len(source) == 100 and part == source[: len(part)] and size_of(source[len(part)]) > room
        )


@pytest.mark.parametrize(
    ("api_version", "kind", "failed", "error"),
    [
        (None, "Gadget", [], Absent),
        ("other.com/v1", "Widget", ["metrics.k8s.io/v1"], Absent),
        (None, "Gadget", ["metrics.k8s.io/v1"], FlotillaError),
        ("other.com/v1", "Widget", ["other.com/v1"], FlotillaError),
        ("example.com/v1", "Widget", [], InvalidInput),
    ],
)
def test_a_kind_is_absent_only_where_the_member_is_certain(api_version, kind, failed, error):
    with pytest.raises(FlotillaError) as caught:
        served_resource(Catalog([WIDGET], failed), api_version, kind)
    assert caught.type is error


@pytest.mark.parametrize(
    ("selector", "text"),
    [
        ({"app": "web"}, "app in (web)"),
        ({"matchLabels": {"a": "1"}, "matchExpressions": [{"key": "b", "operator": "DoesNotExist"}]}, "a in (1),!b"),
        ({"matchExpressions": [{"key": "b", "operator": "NotIn", "values": ["2", "1"]}]}, "b notin (1,2)"),
        ({}, ""),
        ({"matchLabels": {}}, ""),
        (None, ""),
        ({"matchExpressions": [{"key": "b", "operator": "Gt"}]}, ""),
    ],
)
def test_a_workloads_selector_becomes_text(selector, text):
    assert selector_text({"spec": {"selector": selector}}) == text


def test_fields_do_not_lead_past_the_mask():
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"a": "hidden"}}
    assert shown(secret | {"type": "Opaque"}, ["data.a", "no.such"]) == secret | {"data": {"a": MASK}}


def test_only_init_containers_that_have_succeeded_are_left_out():
    init = [{"name": "done"}, {"name": "sidecar", "restartPolicy": "Always"}, {"name": "failed"}]
    codes = {"done": 0, "sidecar": 0, "failed": 1}
    statuses = [{"name": name, "state": {"terminated": {"exitCode": code}}} for name, code in codes.items()]
    pod = {
        "spec": {"initContainers": init, "containers": [{"name": "app"}]},
        "status": {"initContainerStatuses": statuses},
    }
    assert containers_to_read(pod, "") == ["sidecar", "failed", "app"]
    assert containers_to_read(pod, "done") == ["done"]


def test_a_log_loses_values_and_the_lines_of_files_but_not_short_words():
    values = {"password": 'pass"word\n', "debug": "true", "key": "[key]\nMIIEvQIBADANBgkqhkiG9w0BAQEF\n"}
    data = {name: base64.b64encode(value.encode()).decode() for name, value in values.items()}
    mask = log_mask([{"kind": "Secret", "data": data}])
    log = f'pass"word\n{{"p": "pass\\"word"}} {data["password"]} true\n12:00 MIIEvQIBADANBgkqhkiG9w0BAQEF\n'
    assert mask(log) == f'{MASK}\n{{"p": "{MASK}"}} {MASK} true\n12:00 {MASK}\n'
