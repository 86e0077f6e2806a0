"""Seeded histories of releases, kills, commands and outages, in which nothing that is wanted may go."""

from __future__ import annotations

import os
import random

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.rollouts import Phase
from support.application_table import ApplicationTable, canary, settings, version_of, web
from support.applications import annotated
from support.placements import in_turn

SEEDS = range(int(os.environ.get("FLOTILLA_TEST_SEEDS", "8")))
PLACEMENTS = [
    {"clusters": ["a", "b"]},
    {"clusters": ["b", "c"]},
    {"weights": {"a": 1, "b": 1}},
    {"spec": {"placement": in_turn("a", "b")}},
]


class History:
    def __init__(self, seed):
        self.random, self.table = random.Random(seed), ApplicationTable()
        self.rollout = self.random.choice([None, canary()["rollout"]])
        self.placement = self.random.choice(PLACEMENTS)
        self.store(["1"])
        self.table.run(1)
        self.table.on_removal = self.check

    def store(self, versions, *, killed=False):
        choose = self.random.choice
        names = self.random.sample(["web", "api", "worker"], choose([1, 2]))
        source = [web(choose(versions), name, choose([2, 4])) for name in names] + [settings(choose("12"))]
        self.source = [annotated(each, wave=choose("001")) for each in source]
        self.table.store(*self.source, killed=killed, rollout=self.rollout, **self.placement)

    def step(self):
        match self.random.choice(["release", "release", "kill", "move", "command", "command", "outage", "time"]):
            case "release":
                self.store(["1", "2", "3", "bad"])
            case "kill":
                self.store(["4"], killed=True)
            case "move":
                self.placement = self.random.choice(PLACEMENTS)
                self.store(["1", "2"])
            case "command" if self.rollout:
                self.command(self.random.choice(["approve", "approve", "reject", "rollback", "retry"]))
            case "outage":
                self.table.down ^= {self.random.choice("abc")}
            case "time":
                self.table.now += 1000
        self.table.run(1, rounds=self.random.choice([1, 3, None]))

    def command(self, operation):
        try:
            self.table.command(operation, stage="b")
        except InvalidInput:
            assert operation in ("reject", "rollback")

    def check(self, work):
        """The hub has ordered this copy's removal."""
        stored, key = self.table.applications["shop"], work.key
        others = [name for name, held in self.table.held.items() if f"{key.name}:" in held and name != work.cluster]
        is_rolled_back = stored.state.progress.phase is Phase.ROLLED_BACK
        assert others or stored.retires(key) or is_rolled_back, f"{key} is wanted, and {work.cluster} has its last copy"
        rest = {copy.split(":")[0] for held in self.table.held.values() for copy in held.split()} - {"settings"}
        assert others or stored.removing or rest - {key.name}, "no pods are left"


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_came_before_a_good_release_ends_with_exactly_its_objects(seed):
    history = History(seed)
    table = history.table
    for _step in range(6):
        history.step()
        assert not any(":4" in event for event in table.events), "a killed task's objects were released"

    table.down = set()
    history.store(["5"])
    table.run(1)
    if history.rollout:
        history.command("approve")
    held = table.run(1)
    assert set(" ".join(held.values()).split()) == {
        f"{each['metadata']['name']}:{version_of(each)}" for each in history.source
    }
    for workload in history.source[:-1]:
        shares, count = table.replicas(workload["metadata"]["name"]), workload["spec"]["replicas"]
        assert sum(shares.values()) == count * (1 if "weights" in history.placement else len(held))
    assert all("settings" in copies for copies in held.values())
    assert table.plan.healthy.holds, table.plan.healthy.message

    assert table.release() == {}
