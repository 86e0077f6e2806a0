"""A workload whose replicas become known after it was placed."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.well_known.catalog import CATALOG
from support.examples import policy, weighted
from support.tabletop import Tabletop
from support.well_known import custom

WHOLE = {"a": 6, "b": 6}


def counts(table):
    return {name: work.manifests[0]["spec"]["replicas"] for name, work in table.works.items() if not work.withdrawal}


def placed():
    template = custom("DeploymentConfig", {"replicas": 6})
    table = Tabletop(template, policy(template, weighted(a=2, b=1)))
    table.run()
    return table


@pytest.fixture
def table(monkeypatch):
    """As an engine that did not know the kind left it."""
    with monkeypatch.context() as earlier:
        earlier.delitem(CATALOG, ("apps.openshift.io", "DeploymentConfig"))
        return placed()


def test_a_new_workload_is_divided():
    assert counts(placed()) == {"a": 4, "b": 2}


def test_an_upgrade_changes_no_copy_and_says_how_to_divide_it(table):
    table.run(1)

    assert counts(table) == WHOLE
    assert "rebalance it" in table.plan.summary.condition("FieldsIgnored").message


def test_a_rebalance_divides_it(table):
    table.binding["spec"]["rescheduleTriggeredAt"] = format_time(table.now)
    table.run(1)
    table.run(1)

    assert counts(table) == {"a": 4, "b": 2}
    assert table.plan.summary.condition("FieldsIgnored") is None


def test_its_copies_shrink_only_once_their_successor_runs(table):
    table.policy, table.refusing = policy(table.template, weighted(a=1, c=5)), {"c"}
    table.run(1)
    assert counts(table) == WHOLE | {"c": 5}

    table.refusing = set()
    table.run(1)
    table.run(1)
    assert counts(table) == {"a": 1, "c": 5}


def test_it_stays_whole_where_its_new_placement_fits_nowhere(table):
    table.policy = policy(table.template, weighted(nowhere=1))
    table.run(1)

    assert counts(table) == WHOLE
