"""The guides tell the truth: their examples are valid and give the stated results, and no field is ignored silently."""

from __future__ import annotations

import re
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.crds import schema_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import FlotillaError
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.clusters import ignored_fields
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.manifests import (
    manifests_from,
    parse_yaml,
    read_manifests,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import PROPAGATION_POLICY
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import validate
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.info.plans import plan_entries
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.plan import plan_offline
from support.api import ref
from support.examples import deployment, policy

DOCS = Path(__file__).resolve().parents[3] / "docs"


def blocks(page):
    return re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def objects_in(block):
    """A block that is no whole object is a part of the spec of a policy for `web`."""
    if block.startswith("apiVersion"):
        return [manifest.body for manifest in read_manifests(block, "the guide")]
    whole = policy(deployment("shop"), {})
    return [whole | {"spec": whole["spec"] | parse_yaml(block)}]


def planned(objects):
    entries = plan_entries(plan_offline(manifests_from(objects, "the guide")))
    return {entry["template"]["name"]: entry for entry in entries}


def in_words(name, clusters):
    if clusters is None:
        return f"{name} nowhere"
    return f"{name} on " + ", ".join(f"{cluster}={count}" if count else cluster for cluster, count in clusters.items())


FLEET, *EXAMPLES = (block for page in ("policies.md", "placement.md", "failover.md") for block in blocks(page))
# That one has a fleet of its own, and is run with the other tests of bounds.
EXAMPLES = [example for example in EXAMPLES if "replicaBounds" not in example]


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_is_valid_and_gives_the_result_that_it_states(example):
    objects = objects_in(example)
    for obj in objects:
        validate(obj)
    stated = re.search(r"^# Result: (.*)", example, re.MULTILINE)
    results = {in_words(name, entry["clusters"]) for name, entry in planned(objects_in(FLEET) + objects).items()}
    assert results == set(stated[1].split("; ") if stated else ())


def test_the_example_of_an_override_reaches_only_the_clusters_that_it_targets():
    [template], [override], [expected] = map(objects_in, blocks("overrides.md")[:3])
    clusters = [obj for obj in objects_in(FLEET) if obj["kind"] == "Cluster"]
    manifests = planned([*clusters, template, override, policy(template, {})])["web"]["manifests"]
    pods = {name: manifest["spec"]["template"] for name, manifest in manifests.items()}
    changed, unchanged = expected["spec"]["template"], template["spec"]["template"]
    assert pods == {"ams-1": changed, "ams-2": changed, "iad-1": unchanged}


TABLE = (DOCS / "policies.md").read_text().partition("## Karmada's fields")[2]
ROWS = re.findall(r"^\| (.*?) \| (supported|different|not yet) \|", TABLE, re.MULTILINE)


def test_the_table_has_every_field_of_a_propagation_policy():
    spec = schema_of(PROPAGATION_POLICY)["properties"]["spec"]["properties"]
    fields = {*spec, *spec["placement"]["properties"]} - {"flotilla"}
    assert fields <= {field for subject, _state in ROWS for field in re.findall(r"`(\w+)`", subject)}


def cluster(**spec):
    return {"metadata": {"name": "a"}, "spec": spec}


def refusal(action, *arguments):
    with pytest.raises(FlotillaError) as refused:
        action(*arguments)
    return str(refused.value)


SECRET = {"namespace": "karmada-cluster", "name": "a"}
ERRORS = {
    "impersonatorSecretRef": lambda: str(ignored_fields(cluster(impersonatorSecretRef=SECRET))),
    "proxyHeader": lambda: refusal(
        MemberCredentials().connection,
        cluster(secretRef=SECRET, apiEndpoint="https://a.example.com", proxyHeader={"a": "b"}),
        {"data": {"token": "dA=="}},
    ),
    "MultiClusterService": lambda: refusal(
        validate, ref("networking.karmada.io/v1alpha1", "MultiClusterService", "a", "shop")
    ),
}


@pytest.mark.parametrize("subject", [subject for subject, state in ROWS if state == "not yet"])
def test_what_is_not_yet_implemented_is_named_in_a_warning_or_an_error(subject):
    field = re.search(r"`(\w+)`", subject.removeprefix("`Cluster`"))[1]
    assert field in ERRORS[field]()
