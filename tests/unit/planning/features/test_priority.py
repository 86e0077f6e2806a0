"""`schedulePriority`: who gets the room that is short, and what a missing PriorityClass does."""

from __future__ import annotations

import pytest
from support.examples import policy, prioritized, priority_class
from support.placing import DYNAMIC, EVEN
from support.plans import planned
from support.rooms import member, needing, node
from support.tabletop import Tabletop

CLASSES = [priority_class("high", 1000), priority_class("low", -5)]


@pytest.mark.parametrize(("cpu", "placed"), [(1, "z"), (2, "yz"), (3, "xyz")])
def test_the_highest_priority_gets_the_room_first(cpu, placed):
    x, y, z = (needing(1, name) for name in "xyz")
    policies = [
        policy(x, DYNAMIC, "x", **prioritized("low")),
        policy(y, DYNAMIC, "y"),
        policy(z, DYNAMIC, "z", **prioritized("high")),
    ]
    entries = planned(member("a", node(cpu=cpu)), *CLASSES, *policies, x, y, z)
    assert "".join(name for name, entry in entries.items() if entry["clusters"]) == placed


def test_a_new_workload_gets_no_binding_while_its_class_is_missing():
    web = needing(1)
    table = Tabletop(web, policy(web, DYNAMIC, **prioritized("high")))
    table.run()
    scheduled = table.plan.summary.condition("Scheduled")
    assert (scheduled.reason, "PriorityClass high" in scheduled.message) == ("MissingPriorityClass", True)
    assert not table.plan.writes()


def test_a_workload_that_runs_goes_on_without_its_class():
    web = needing(1, replicas=3)
    table = Tabletop(web, policy(web, EVEN, **prioritized("high")), *CLASSES)
    table.run()
    table.others.clear()
    web["spec"]["replicas"] = 6
    assert (sum(table.run().values()), table.binding["spec"]["schedulePriority"]) == (6, {"priority": 1000})
    assert "PriorityClass high" in table.plan.summary.condition("FieldsIgnored").message

    del table.policy["spec"]["schedulePriority"]
    table.run()
    assert "schedulePriority" not in table.binding["spec"]
