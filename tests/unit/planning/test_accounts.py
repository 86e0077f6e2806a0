"""What the reconciler records for a team, and the plan that the team's task reads back from it."""

from __future__ import annotations

from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.editing import with_value
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.accounts import ACCOUNT, Account
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.names import STATUS_REQUEST_ANNOTATION
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.workload.account import account_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.workload.recorded import RecordedWorkload
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.workload.status import binding_status
from support.examples import deployment, grant, on, policy
from support.plans import override
from support.tabletop import Tabletop

WEB = deployment("shop")
REQUEST = ("metadata", "annotations", STATUS_REQUEST_ANNOTATION)


def running(*others):
    table = Tabletop(WEB, policy(WEB, on("a", "b")), *others)
    table.run()
    return table


def as_stored(binding, path, value):
    return replace(binding, stored=with_value(binding.stored, path, value))


def read_back(table):
    plan, snapshot = table.plan, table.snapshot
    status = binding_status(plan.workload, plan.binding, plan.summary, snapshot)
    status["flotilla"][ACCOUNT] = account_of(plan, plan.binding, snapshot).to_json()
    return RecordedWorkload(as_stored(plan.binding, ["status"], status), table.template, snapshot).plan


@pytest.mark.parametrize(
    "trouble",
    [
        {},
        {"down": {"b"}},
        {"unhealthy": {"b"}},
        {"failed": {"b"}},
        {"refusing": {"b"}},
        {"others": [grant("a")]},
        {"others": [override(WEB, {"plaintext": [{"path": "/no/such", "operator": "remove"}]}, clusters=["b"])]},
    ],
    ids=str,
)
def test_a_team_reads_back_how_each_copy_stands_and_what_is_in_its_way(trouble):
    def standing(plan):
        copies = [(each.cluster, each.applied, each.state, each.reason) for each in plan.summary.copies]
        return copies, plan.summary.state, dict(plan.rendering.obstacles)

    table = running()
    vars(table).update(trouble, template=deployment("shop", image="web:2"))
    table.run()

    assert standing(read_back(table)) == standing(table.plan)


def test_a_request_is_answered_only_by_a_plan_that_was_made_after_it():
    table = running()
    asked_meanwhile = as_stored(table.plan.binding, REQUEST, "token")

    assert account_of(table.plan, asked_meanwhile, table.snapshot).request == ""


def test_a_request_that_is_dated_ahead_counts_from_now():
    table = running()
    ahead = Account(request="token", requested_at=format_micro_time(table.now + 3600)).to_json()
    asked = as_stored(as_stored(table.plan.binding, REQUEST, "token"), ("status", "flotilla", ACCOUNT), ahead)
    plan = replace(table.plan, workload=replace(table.plan.workload, binding=asked))

    account = account_of(plan, asked, table.snapshot)
    assert (account.request, account.unseen) == ("token", ())


def test_an_account_confirms_no_guess_at_an_override_that_a_viewer_cannot_read():
    def inputs(password, generation):
        rule = override(WEB, {"labelsOverrider": [{"operator": "add", "value": {"key": password}}]})
        rule["metadata"] |= {"uid": "one", "generation": generation}
        table = running(rule)
        return account_of(table.plan, table.plan.binding, table.snapshot).inputs

    assert inputs("hunter2", 1) == inputs("a-guess", 1) != inputs("hunter2", 2)
