"""What karmada_conventions changes in a plan."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import RETAIN_REPLICAS_LABEL
from support.api import ref
from support.examples import deployment, on, policy, weighted
from support.tabletop import Tabletop


def service(*ports):
    """As the hub holds it, with node ports that nobody chose."""
    obj = ref("v1", "Service", "web", "shop")
    obj["metadata"]["managedFields"] = [{"manager": "kubectl", "fieldsV1": {"f:spec": {"f:type": {}}}}]
    return obj | {"spec": {"type": "NodePort", "ports": [{"port": port, "nodePort": 30000 + port} for port in ports]}}


def node_ports(table):
    specs = {name: work.manifests[0]["spec"] for name, work in table.works.items()}
    return {name: [port.get("nodePort") for port in spec["ports"]] for name, spec in specs.items()}


def test_the_hubs_node_ports_go_only_where_a_member_has_allocated_none():
    table = Tabletop(service(80), policy(service(80), on("a")))
    table.run()
    assert node_ports(table) == {"a": [None]}

    table.conventions, table.template, table.policy = True, service(80, 443), policy(service(80), on("a", "b"))
    table.run(1)
    assert node_ports(table) == {"a": [None, 30443], "b": [30080, 30443]}


def autoscaled(replicas):
    return deployment("shop", replicas=replicas, labels={RETAIN_REPLICAS_LABEL: "true"})


def scaled_table(replicas, conventions):
    table = Tabletop(autoscaled(replicas), policy(autoscaled(replicas), weighted(a=1, b=1)))
    table.conventions = conventions
    table.own_counts = table.run()
    table.run(1)
    return table


@pytest.mark.parametrize(
    ("conventions", "before", "after", "members"),
    [(True, 1, 2, 2), (True, 2, 1, 1), (False, 1, 2, 1), (False, 2, 1, 2)],
)
def test_an_edit_to_autoscaled_replicas_divides_them_again(conventions, before, after, members):
    table = scaled_table(before, conventions)
    table.template = autoscaled(after)
    assert list(table.run(1).values()) == [1] * members


def test_a_template_that_lags_behind_its_members_is_not_taken_for_edited():
    table = scaled_table(2, conventions=True)
    for written, counts in ((2, {"a": 3, "b": 1}), (2, {"a": 4, "b": 1}), (5, {"a": 1, "b": 2})):
        table.template, table.own_counts = autoscaled(written), counts
        assert table.run(1) == counts
