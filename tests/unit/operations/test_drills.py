"""What a drill says of an outage, from objects alone."""

from __future__ import annotations

import random
import re
from pathlib import Path

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.flotilla.kube.plugins.filter.plan import plan_filter
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey, reference_to
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import with_defaults
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.preview import Preview
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.converge import simulate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.hub_controllers import (
    simulate_hub_controllers,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.outage import Outage
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import OfflinePlanner
from support.api import ref
from support.applications import annotated
from support.examples import POLICY_API, config_map, deployment, on, policy, weighted
from support.placements import BY_ROOM, NOT_READY, in_turn, job, tolerating
from support.plans import cluster, mounting, override

FLEET = [cluster("a"), cluster("b"), cluster("c")]
WEB = deployment("shop", replicas=4)
FAILOVER = {"failover": {"cluster": {"purgeMode": "Gracefully"}}}
DIRECTLY = {"failover": {"cluster": {"purgeMode": "Directly"}}}
FOREVER = {"clusterTolerations": [{"key": NOT_READY, "operator": "Exists"}]}
FATES = ("stranded", "degraded", "moved")


def drilled(*objects, drill="cluster"):
    return {each["name"]: each for each in plan_filter(list(objects), drill=drill)}


def previewed(*objects, drill="cluster"):
    return Preview.of({ObjectKey.of(obj): with_defaults(obj) for obj in objects}, drill=drill)


def fates(drill):
    """By name: the list, the reason or the delay, what is gained, and what runs."""
    return {
        each["template"]["name"]: (fate, each.get("reason", each.get("after_seconds")), each["gained"], each["running"])
        for fate in FATES
        for each in drill[fate]
    }


def application(name, templates, placement, *, depends_on=(), **spec):
    """As a named task stores it."""
    record = ref("flotilla.kube/v1alpha1", "Application", name, "shop")
    held = {"resources": [reference_to(each) for each in templates], "dependsOn": list(depends_on)}
    owned = [annotated(each, application=f"shop/{name}") for each in templates]
    return [record | {"spec": held | {"sequence": 1, "together": True}}, policy(owned, placement, name, **spec), *owned]


@pytest.mark.parametrize(
    ("placement", "spec", "expected"),
    [
        (on("a"), {}, ("stranded", "NoFailover", {}, 0)),
        (on("a"), FAILOVER, ("stranded", "NoDestination", {}, 0)),
        (on("a", "b"), {}, ("degraded", "NoFailover", {}, 4)),
        (on("a", "b"), FAILOVER, ("degraded", "NoDestination", {}, 4)),
        (weighted(a=3, b=1), {}, ("stranded", "NoFailover", {}, 1)),
        (weighted(a=3, b=1), FAILOVER, ("moved", 0, {"b": 3}, 4)),
        (weighted(a=3, b=1), DIRECTLY, ("stranded", "AwaitingPurge", {}, 1)),
        (in_turn("a", "b"), FAILOVER, ("moved", 0, {"b": 4}, 4)),
        (in_turn("a", "b"), DIRECTLY, ("stranded", "AwaitingPurge", {}, 0)),
        (in_turn("a", "b") | tolerating(86400), {}, ("moved", 86400, {"b": 4}, 4)),
        (in_turn("a", "b") | FOREVER, FAILOVER, ("stranded", "Tolerated", {}, 0)),
        (
            in_turn("a", "b"),
            FAILOVER | {"suspension": {"dispatchingOnClusters": {"clusterNames": ["b"]}}},
            ("stranded", "NoDestination", {}, 0),
        ),
    ],
)
def test_a_workload_s_fate_follows_its_policy(placement, spec, expected):
    drills = drilled(*FLEET, WEB, policy(WEB, placement, **spec))
    assert fates(drills["a"]) == {"web": expected}
    assert drills["c"] == {"name": "c", "down": ["c"], "stranded": [], "degraded": [], "moved": [], "full": []}


def test_a_domain_takes_all_its_members_down_and_too_many_stop_every_failover():
    fleet = [
        cluster("a", region="eu", zones=["one", "two"], provider="x"),
        cluster("b", region="eu", zones=["two"], provider="x"),
        cluster("c", region="us", provider="x"),
        cluster("d", region="us"),
    ]
    objects = [*fleet, WEB, policy(WEB, in_turn(*"abcd"), **FAILOVER)]

    assert fates(drilled(*objects, drill="region")["eu"]) == {"web": ("moved", 0, {"c": 4}, 4)}
    assert {name: each["down"] for name, each in drilled(*objects, drill="zone").items()} == {
        "one": ["a"],
        "two": ["a", "b"],
    }
    assert fates(drilled(*objects, drill="provider")["x"]) == {"web": ("stranded", "MostMembersDown", {}, 0)}
    assert previewed(*objects, drill="zone").drills.warnings == ["No drill takes down c, d: the Cluster has no zone."]


@pytest.mark.parametrize(
    ("objects", "drill", "error"),
    [(FLEET, "zone", "no Cluster has a zone"), ([WEB], "cluster", "there is no Cluster"), (FLEET, "rack", "one of")],
)
def test_a_drill_that_could_find_nothing_is_refused(objects, drill, error):
    with pytest.raises(AnsibleFilterError, match=error):
        drilled(*objects, drill=drill)


def test_a_pull_member_turns_unreachable_and_taint_policies_apply():
    patient = policy(WEB, in_turn("a", "b") | tolerating(300))
    assert fates(drilled(cluster("a", syncMode="Pull"), *FLEET[1:], WEB, patient)["a"])["web"][:2] == ("moved", 0)

    down = {"conditionType": "Ready", "operator": "In", "statusValues": ["False"]}
    spec = {"addOnConditions": [down], "taints": [{"key": "example.com/down", "effect": "NoExecute"}]}
    tainting = ref(POLICY_API, "ClusterTaintPolicy", "down") | {"spec": spec}
    assert fates(drilled(*FLEET, WEB, patient, tainting)["a"])["web"][:2] == ("moved", 0)


def test_a_member_that_is_down_already_is_no_survivor():
    down = cluster("b") | {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    drills = drilled(FLEET[0], down, *map(cluster, "cd"), WEB, policy(WEB, in_turn(*"abc"), **FAILOVER))
    assert fates(drills["a"]) == {"web": ("moved", 0, {"c": 4}, 4)}


def test_dependencies_share_the_fate_of_their_workloads():
    moving, staying = config_map("shop", "moving"), config_map("shop", "staying")
    web, batch = deployment("shop", **mounting(moving)), deployment("shop", "batch", **mounting(staying))
    policies = [
        policy(web, in_turn("a", "b") | tolerating(30), "web", propagateDeps=True),
        policy(batch, on("a"), "batch", propagateDeps=True),
    ]
    assert fates(drilled(*FLEET, web, batch, moving, staying, *policies)["a"]) == {
        "web": ("moved", 30, {"b": 2}, 2),
        "moving": ("moved", 30, {"b": 0}, 1),
        "batch": ("stranded", "NoFailover", {}, 0),
        "staying": ("stranded", "Dependency", {}, 0),
    }


def test_an_override_that_fails_on_the_backup_strands_the_workload():
    broken = override(WEB, {"plaintext": [{"operator": "remove", "path": "/spec/nothing"}]}, "bad", ["b"])
    [entry] = drilled(*FLEET, WEB, policy(WEB, in_turn("a", "b"), **FAILOVER), broken)["a"]["stranded"]
    assert entry["reason"] == "NotStarted" and "shop/bad" in entry["message"]


def test_the_shortest_toleration_gets_the_last_room():
    early, late = deployment("shop", "z-early", 3), deployment("shop", "a-late", 3)
    placement = in_turn("a", "b") | BY_ROOM
    policies = [policy(early, placement | tolerating(10), "early"), policy(late, placement | tolerating(60), "late")]
    drill = drilled(cluster("a", pods=10), cluster("b", pods=5), cluster("c", pods=0), early, late, *policies)["a"]

    assert fates(drill) == {"z-early": ("moved", 10, {"b": 3}, 3), "a-late": ("stranded", "NoDestination", {}, 0)}
    assert drill["full"] == [{"cluster": "b", "shortfall": {}, "message": "it has no room for Deployment shop/a-late"}]


@pytest.mark.parametrize(
    ("allocatable", "shortfalls"),
    [
        ({"pods": "9", "cpu": "2500m"}, []),
        ({"pods": "9", "cpu": "2"}, [{}]),
        ({"pods": "3", "cpu": "500m"}, [{"cpu": "1500m", "pods": "1"}]),
        ({"pods": "9"}, [{"cpu": "2"}]),
    ],
)
def test_a_survivor_that_is_sent_more_than_it_has_room_for_says_by_how_much(allocatable, shortfalls):
    web = deployment("shop", replicas=4, containers=[{"name": "app", "resources": {"requests": {"cpu": "500m"}}}])
    backup = cluster("b") | {"status": {"resourceSummary": {"allocatable": allocatable}}}
    drill = drilled(FLEET[0], backup, web, policy(web, in_turn("a", "b"), **FAILOVER))["a"]
    assert fates(drill) == {"web": ("moved", 0, {"b": 4}, 4)}
    assert [each["shortfall"] for each in drill["full"]] == shortfalls


def stored(preview, health):
    """The records of a hub on which `preview` has come true, with `health` in the report of each member."""
    for outcome in preview.outcomes.values():
        binding = outcome.last.binding
        yield binding.to_object()
        for name, work in outcome.works.items():
            report = {
                "identifier": {"ordinal": 0, "version": "v1", "kind": binding.key.kind, "name": binding.key.name},
                **health[name],
            }
            report["flotilla"] = {"incarnation": str(work.incarnation), **report.get("flotilla", {})}
            status = {"conditions": [{"type": "Applied", "status": "True"}], "manifestStatuses": [report]}
            yield work.to_object(binding) | {"status": status}


def test_a_copy_that_has_failed_is_no_help_and_a_finished_run_is_no_loss():
    web = [*FLEET, WEB, policy(WEB, on("a", "b"))]
    failed = {"a": {"health": "Healthy"}, "b": {"health": "Unhealthy", "flotilla": {"failed": True}}}
    drill = previewed(*web, *stored(previewed(*web), failed)).drills.results[0]
    assert fates(drill.to_json()) == {"web": ("stranded", "NoFailover", {}, 0)}

    batch = [*FLEET, job("shop"), policy(job("shop"), on("a"))]
    finished = {"a": {"health": "Healthy", "flotilla": {"finished": True}}}
    assert previewed(*batch).drills.results[0].impacts
    assert not previewed(*batch, *stored(previewed(*batch), finished)).drills.results[0].impacts


def test_a_standalone_work_is_stranded():
    work = ref("work.karmada.io/v1alpha1", "Work", "by-hand", "karmada-es-a")
    drills = drilled(*FLEET, work | {"spec": {"workload": {"manifests": [config_map("shop")]}}})
    assert (fates(drills["a"]), fates(drills["b"])) == ({"by-hand": ("stranded", "StandaloneWork", {}, 0)}, {})


def test_an_application_moves_or_stays_as_one_and_waits_for_what_it_depends_on():
    parts = [WEB, deployment("shop", "worker", 1), config_map("shop")]
    database = application("db", [deployment("shop", "db", 1)], on("a"))

    def outage(placement, *others, **spec):
        return previewed(*FLEET, *application("shop", parts, placement, **spec), *others).drills.results[0].to_json()

    moving = outage(in_turn("a", "b") | tolerating(30))
    assert fates(moving) == {
        "web": ("moved", 30, {"b": 4}, 4),
        "worker": ("moved", 30, {"b": 1}, 1),
        "settings": ("moved", 30, {"b": 0}, 1),
    }
    assert {each["application"] for each in moving["moved"]} == {"shop/shop"}
    blocked = outage(in_turn("a", "nowhere"), **FAILOVER)
    assert set(map(str, fates(blocked).values())) == {str(("stranded", "NoDestination", {}, 0))}

    waiting = outage(in_turn("a", "b"), *database, depends_on=["db"], **FAILOVER)
    assert {each["template"]["name"] for each in waiting["stranded"]} == {"web", "worker", "settings", "db"}
    assert "shop/db to be healthy" in waiting["stranded"][-1]["message"]
    database = application("db", [deployment("shop", "db", 1)], in_turn("a", "c") | tolerating(600))
    assert len(outage(in_turn("a", "b"), *database, depends_on=["db"], **FAILOVER)["moved"]) == 4


def random_hub(rng):
    yield from (cluster(name, pods=rng.choice([None, 8, 40]), region=rng.choice(["eu", "us"])) for name in "abcde")
    for number in range(8):
        settings, names = config_map("shop", f"settings-{number}"), rng.sample("abcde", rng.randint(1, 3))
        web = deployment("shop", f"web-{number}", rng.randint(0, 6), **mounting(settings))
        spread = {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 2}]}
        choices = [on(*names), in_turn(*names), weighted(**dict.fromkeys(names, 1)), BY_ROOM, spread, spread | BY_ROOM]
        spec = rng.choice([{}, FAILOVER, FAILOVER, DIRECTLY, FAILOVER | {"flotilla": {"failback": {}}}])
        if rng.random() < 0.3:
            yield from application(f"app-{number}", [web, settings], rng.choice(choices), **spec)
        else:
            yield from (web, settings, policy(web, rng.choice(choices), f"web-{number}", propagateDeps=True, **spec))


@pytest.mark.parametrize("seed", range(12))
def test_an_outage_ends_where_planning_everything_again_changes_nothing_and_leaves_its_start_alone(seed):
    def places(planner):
        index = planner.binding_index
        shares = {key: {name: work.replicas for name, work in works.items()} for key, works in index.works.items()}
        return shares, {key: binding.clusters for key, binding in index.bindings.items()}

    rng, now = random.Random(seed), 1_800_000_000
    objects = {ObjectKey.of(obj): with_defaults(obj) for obj in random_hub(rng)}
    with LuaPool() as lua:
        planner = OfflinePlanner(simulate_hub_controllers(objects, now), lua, now)
        settled = {key: outcome.last for key, outcome in simulate(planner).items()}
        before = places(planner)
        for down in ("a", "bc", "d"):
            after = Outage.of(down, planner, settled).planner
            reached = places(after)
            simulate(after)
            assert places(after) == reached
            assert places(planner) == before and all(map(planner.snapshot.is_ready, "abcde"))


def test_the_guide_s_example_gives_the_answer_that_it_shows():
    guide = (Path(__file__).resolve().parents[3] / "docs" / "drills.md").read_text()
    fleet, _tasks, answer = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL))
    assert plan_filter(fleet, drill="region")[0] == answer
