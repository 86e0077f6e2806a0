"""A drill's answer is what a real outage then does."""

from __future__ import annotations

import re
from pathlib import Path

import pytest
import yaml
from support.applications import Tasks
from support.examples import config_map, deployment, on, policy, weighted
from support.placements import BY_ROOM, in_turn, mounting, told, tolerating
from support.playbooks import run_tasks
from support.waiting import until

GRACEFULLY = {"failover": {"cluster": {"purgeMode": "Gracefully"}}}
SURVIVORS = ("member2", "member3")


def on_survivors(hub, templates):
    """Replicas by name and member, as the members themselves hold them."""
    return {
        (template["metadata"]["name"], name): copy.get("spec", {}).get("replicas", 0)
        for template in templates
        for name in SURVIVORS
        if (copy := hub[name].get(template))
    }


@pytest.mark.slow
def test_a_real_outage_moves_and_strands_what_the_drill_said(hub, namespace, tmp_path):
    settings, prices = config_map(namespace), config_map(namespace, "prices")
    shop = [deployment(namespace, "front", 2), deployment(namespace, "worker", 1), prices]
    # One replica takes more than half of a node's processors, and there is one for each node of two members.
    nodes = hub["member2"].list("v1", "Node")
    cpu, replicas = nodes[0]["status"]["allocatable"]["cpu"], 2 * len(nodes)
    large = [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": f"{int(cpu) * 600}m"}}}]
    placed = [
        (
            deployment(namespace, "backed-up", 1, volumes=mounting(settings)),
            in_turn("member1", "member3") | tolerating(1),
            {},
        ),
        (deployment(namespace, "divided", 4), weighted(member1=2, member2=1, member3=1), GRACEFULLY),
        (deployment(namespace, "halved", 2), weighted(member1=1, member2=1), {}),
        (deployment(namespace, "pinned", 1), on("member1"), GRACEFULLY),
        (deployment(namespace, "copied", 1), on("member1", "member2"), {}),
        (
            deployment(namespace, "once", 1),
            in_turn("member1", "member2"),
            {"failover": {"cluster": {"purgeMode": "Directly"}}},
        ),
        (deployment(namespace, "large", replicas, containers=large), on("member1", "member2") | BY_ROOM, GRACEFULLY),
    ]
    for template, placement, spec in placed:
        hub.apply(policy(template, placement, template["metadata"]["name"], propagateDeps=True, **spec), template)
    hub.apply(settings)
    templates = {each["metadata"]["name"]: each for each in (*(each[0] for each in placed), settings, *shop)}
    tasks = Tasks(hub, tmp_path)

    with hub.reconciler() as reconciler:
        until(lambda: len(hub.copies(templates["large"])) == 2, "the large one is placed")
        _released, planned = tasks.run(
            tasks.release(*shop, placement={"spec": {"placement": in_turn("member1", "member3"), **GRACEFULLY}}),
            # With an object of its own, it still covers the whole hub.
            {"flotilla.kube.plan": {"definition": settings, "drill": "cluster"}},
        ).succeeded()
        drill = planned["drills"][0]
        fates = {
            fate: {each["template"]["name"]: each for each in drill[fate]} for fate in ("moved", "degraded", "stranded")
        }
        assert drill["down"] == ["member1"] and [each["cluster"] for each in drill["full"]] == ["member2"]
        assert fates["moved"].keys() == {"backed-up", "settings", "divided", "front", "worker", "prices"}
        assert fates["degraded"].keys() == {"copied"}
        assert {name: each["reason"] for name, each in fates["stranded"].items()} == {
            "halved": "NoFailover",
            "pinned": "NoDestination",
            "once": "AwaitingPurge",
            "large": "NoDestination",
        }
        entries = fates["moved"] | fates["degraded"] | fates["stranded"]
        foreseen = on_survivors(hub, templates.values())
        for name, entry in entries.items():
            foreseen |= {(name, to): foreseen.get((name, to), 0) + count for to, count in entry["gained"].items()}

        def says(name, condition_type):
            return told(hub, templates[name], condition_type).get("message", "")

        with hub.outage("member1"):
            until(lambda: on_survivors(hub, templates.values()) == foreseen, "the survivors hold what was foreseen")
            for name in ("pinned", "large"):
                until(lambda name=name: says(name, "FailoverBlocked") == entries[name]["message"], f"{name} is blocked")
            until(lambda: "old copy on member1" in says("once", "FullyApplied"), "it waits for the purge")
            reconciler.settle()
            assert on_survivors(hub, templates.values()) == foreseen
        for name, entry in entries.items():
            counts = [count or 1 for (other, _member), count in foreseen.items() if other == name]
            assert entry["running"] == sum(counts), name


def test_the_guide_s_tasks_pass_until_more_is_stranded(tmp_path):
    guide = (Path(__file__).resolve().parents[3] / "docs" / "drills.md").read_text()
    fleet, tasks, _answer = re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL)
    (tmp_path / "fleet.yml").write_text(fleet)
    (tmp_path / "worse.yml").write_text(fleet.replace("clusterNames: [iad-1]", "clusterNames: [gone]"))
    both = yaml.safe_load(tasks + tasks.replace("fleet.yml", "worse.yml"))
    _plan, passed, _worse, failed = run_tasks(both, tmp_path)
    assert not passed.get("failed") and "NoDestination" in failed["results"][0]["msg"]
