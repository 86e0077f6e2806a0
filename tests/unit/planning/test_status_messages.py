"""What a status says of a copy is true."""

from __future__ import annotations

from dataclasses import replace

from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.workload.status import summarize
from support.examples import deployment, on, policy
from support.tabletop import Tabletop


def running(*members):
    web = deployment("shop")
    table = Tabletop(web, policy(web, on(*members)))
    table.run()
    return table


def test_a_copy_on_a_member_whose_cluster_is_deleted_is_not_said_to_go():
    table = running("a", "b")
    table.down = {"a"}
    table.clusters["a"]["metadata"]["deletionTimestamp"] = "2027-01-15T08:00:00Z"
    table.run(1)
    assert "is released, not deleted, when the member is back" in table.plan.summary.leaving["a"]


def test_a_copy_is_not_called_older_than_a_template_that_cannot_be_read():
    table = running("a")
    plan = table.plan
    summary = summarize(replace(plan.workload, template=None), plan.bound, plan.rendering, "", table.snapshot)
    assert summary.condition("Healthy").message == "a: there is no template to compare it with"
