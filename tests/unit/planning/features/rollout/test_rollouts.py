"""How a change goes through the stages, and how a workload fails back."""

from __future__ import annotations

import random
from dataclasses import replace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.bindings import Binding
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import validate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.features.rollout.commands import (
    Command,
    apply_command,
)
from support.api import ref
from support.examples import config_map, deployment, on, policy, weighted
from support.guides import yaml_in
from support.placements import application_failover, in_turn, mounting, override
from support.tabletop import Tabletop

IMAGE = "/spec/template/spec/containers/0/image"
CLUSTER_FAILOVER = {"failover": {"cluster": {}}}


def stage(*clusters, **settings):
    return {"name": clusters[0], "clusters": {"clusterNames": list(clusters)}, **settings}


class Release(Tabletop):
    """`web` on image 1, under a rollout. The image `bad` never becomes healthy."""

    def __init__(self, *stages, placement=None, policy_spec=None, **rollout):
        web = deployment("shop", replicas=3, image="1")
        extensions = {"rollout": {"stages": list(stages), "progressDeadlineSeconds": 100, **rollout}}
        super().__init__(web, policy(web, placement or on("a", "b", "c"), flotilla=extensions, **(policy_spec or {})))
        self.bad_images = {"bad"}
        self.run()

    def release(self, image, **changes):
        self.template = deployment("shop", image=image, **{"replicas": self.template["spec"]["replicas"], **changes})
        return self.after(1)

    def after(self, seconds):
        self.run(seconds)
        return self.images

    def command(self, operation, **arguments):
        binding = Binding.parse(self.binding)
        strategy = binding.policy_spec.rollout
        controls = apply_command(
            binding.controls, Command(operation, **arguments), binding.progress, strategy, str(self.now)
        )
        self.binding = replace(binding, controls=controls).to_object()
        return self.after(1)

    @property
    def images(self):
        return " ".join(self.image_in(self.works[name]) if name in self.running else "-" for name in self.clusters)

    @property
    def phase(self):
        return self.plan.summary.condition("RolledOut").reason

    @property
    def history(self):
        return [(entry.number, entry.outcome.value) for entry in self.plan.binding.progress.history]


def test_the_guides_example_soaks_waits_for_approval_and_then_goes_everywhere():
    [example] = yaml_in("rollouts.md", "Stages")
    validate(example)
    table = Release(stage("a"))
    table.clusters = {
        name: ref("cluster.karmada.io/v1alpha1", "Cluster", name) | {"spec": {}} for name in ("ams-1", "fra-1", "iad-1")
    }
    table.clusters["fra-1"]["metadata"]["labels"] = {"geo": "eu"}
    table.policy, table.binding, table.works = example, None, {}
    assert table.after(1) == "1 1 1"
    assert (table.release("2"), table.phase) == ("2 1 1", "Soaking")
    assert (table.after(299), table.phase) == ("2 1 1", "Soaking")
    assert (table.after(10_000), table.phase) == ("2 1 1", "AwaitingApproval")
    assert not table.plan.summary.holds("Healthy")
    assert (table.command("approve", stage="eu"), table.phase) == ("2 2 2", "Complete")
    assert table.plan.summary.holds("Healthy")


@pytest.mark.parametrize(
    ("on_failure", "images", "phase"), [("Halt", "bad 1 1", "Halted"), ("Rollback", "1 1 1", "RolledBack")]
)
def test_a_bad_revision_stops_at_the_deadline_and_is_not_tried_again(on_failure, images, phase):
    table = Release(stage("a"), onFailure=on_failure)
    assert table.release("bad") == table.after(99) == "bad 1 1"
    assert (table.after(1), table.phase) == (images, phase)
    assert "a: it is unhealthy" in table.plan.summary.condition("RolledOut").message
    table.bad_images = set()
    assert table.after(10_000) == images
    assert table.command("retry") == "bad bad bad"


@pytest.mark.parametrize(
    ("on_failure", "images", "phase"), [("Halt", "2 1 1", "Halted"), ("Rollback", "1 1 1", "RolledBack")]
)
@pytest.mark.parametrize("stages", [[stage("a", soakSeconds=50)], [stage("a"), stage("b", approval="Manual")]])
def test_a_failed_canary_stops_the_rollout_at_once(stages, on_failure, images, phase):
    table = Release(*stages, onFailure=on_failure)
    assert table.release("2") == "2 1 1"
    table.failed = {"a"}
    assert (table.after(1), table.phase, table.plan.summary.state) == (images, phase, "Failed")
    assert "stage a failed (a: it has failed: OutOfLuck)" in table.plan.summary.condition("RolledOut").message


def test_a_failure_stops_no_rollout_that_is_paused_or_has_not_seen_it_in_this_run():
    table = Release(stage("a", soakSeconds=50))
    table.release("2")
    table.command("pause")
    table.failed = {"a"}
    assert (table.after(1), table.phase) == ("2 1 1", "Paused")
    table.unprobed = {"a"}
    assert (table.command("resume"), table.phase) == ("2 1 1", "Progressing")
    table.unprobed = set()
    assert (table.after(1), table.phase) == ("2 1 1", "Halted")


@pytest.mark.parametrize(("on_failure", "held"), [("Halt", "bad 1 1"), ("Rollback", "1 1 1")])
@pytest.mark.parametrize("way_out", ["change", "retry"])
def test_a_failed_revision_stays_held_when_the_policy_loses_its_rollout(on_failure, held, way_out):
    table = Release(stage("a"), onFailure=on_failure)
    table.release("bad")
    table.after(100)
    table.policy = policy(table.template, on("a", "b", "c"))
    assert table.after(1) == table.release("bad", replicas=5) == held
    assert "has no rollout now" in table.plan.summary.condition("RolledOut").message
    if way_out == "change":
        assert table.release("2") == "2 2 2"
    else:
        assert table.command("retry") == "bad bad bad"
    assert (table.plan.binding.progress, table.revisions) == (None, {})


def test_failover_gives_a_failed_copy_the_same_time_as_one_that_is_progressing():
    web = deployment("shop", replicas=3)
    table = Tabletop(web, policy(web, in_turn("a", "b"), **application_failover(60)))
    table.unhealthy = {"a"}
    table.run()
    table.failed = {"a"}
    assert (table.run(59), table.plan.summary.state, table.run(1)) == ({"a": 3}, "Failed", {"b": 3})


def test_an_override_is_staged_and_rolled_back_like_the_template():
    table = Release(stage("a"), onFailure="Rollback")
    table.others = [override(table.template, IMAGE, "2", "a", "b", "c")]
    assert table.after(1) == "2 2 2"
    table.others = [override(table.template, IMAGE, "bad", "a", "b", "c")]
    assert table.after(1) == "bad 2 2"
    assert not table.plan.summary.holds("Healthy")
    assert table.after(100) == "2 2 2"


def test_clusters_that_wait_are_still_scaled_and_scaling_is_no_revision():
    table = Release(stage("a"), placement=weighted(a=1, b=1, c=1))
    table.release("bad")
    assert table.release("bad", replicas=9) == "bad 1 1"
    assert [work.manifests[0]["spec"]["replicas"] for work in table.works.values()] == [3, 3, 3]
    assert table.history == [(1, "Complete"), (2, "Progressing")]


def test_no_more_members_change_at_once_than_the_stage_allows():
    table = Release(stage("a", "b", "c", maxConcurrent=2))
    assert table.release("bad") == table.after(50) == "bad bad 1"


@pytest.mark.parametrize("doubt", ["down", "failing_probes", "unprobed"])
def test_stale_or_unknown_status_never_passes_a_stage(doubt):
    table = Release(stage("a", soakSeconds=10))
    assert table.release("2") == "2 1 1"
    setattr(table, doubt, {"a"})
    assert table.after(20) == "2 1 1"
    setattr(table, doubt, set())
    assert table.after(1) == "2 2 2"


def test_a_member_that_turns_unhealthy_soaks_again():
    table = Release(stage("a", soakSeconds=50))
    table.release("2")
    table.unhealthy = {"a"}
    table.after(40)
    table.unhealthy = set()
    assert table.after(1) == table.after(49) == "2 1 1"
    assert table.after(1) == "2 2 2"


def test_a_relapse_in_an_earlier_stage_holds_the_later_ones():
    table = Release(stage("a"), stage("b", soakSeconds=10), onFailure="Rollback")
    assert table.release("2") == "2 2 1"
    table.unhealthy = {"a"}
    assert table.after(20) == "2 2 1"
    assert table.after(100) == "1 1 1"


def test_a_new_change_starts_at_the_first_stage_and_needs_its_own_approval():
    table = Release(stage("a"), stage("b", approval="Manual", soakSeconds=50))
    table.release("2")
    assert table.command("approve", stage="b") == "2 2 1"
    assert (table.release("3"), table.phase) == ("3 2 1", "AwaitingApproval")
    assert table.history == [(1, "Complete"), (2, "Superseded"), (3, "Progressing")]
    assert (table.release("1"), table.phase) == ("1 1 1", "Complete")


def test_an_approval_is_not_used_for_a_later_attempt_at_the_same_revision():
    table = Release(stage("a"), stage("b", approval="Manual"), onFailure="Rollback")
    table.unhealthy = {"b"}
    table.release("2")
    assert table.command("approve", stage="b") == "2 2 1"
    assert table.after(100) == "1 1 1"
    assert (table.command("retry"), table.phase) == ("2 1 1", "AwaitingApproval")
    assert table.command("approve", stage="b") == "2 2 1"
    assert table.release("1") == "1 1 1"
    assert (table.release("2"), table.phase) == ("2 1 1", "AwaitingApproval")


def test_a_lost_binding_does_not_send_an_override_in_canary_everywhere():
    table = Release(stage("a"))
    table.others = [override(table.template, IMAGE, "bad", "a", "b", "c")]
    assert table.after(1) == "bad 1 1"
    table.binding = replace(Binding.parse(table.binding), progress=None).to_object()
    assert table.after(1) == "bad 1 1"


@pytest.mark.parametrize(
    ("stages", "idle"),
    [
        ([stage("misspelt"), stage("b")], "misspelt"),
        ([stage("a", "b"), stage("b", approval="Manual")], "b"),
        ([stage("a"), stage("c")], None),
    ],
)
def test_a_stage_that_holds_no_cluster_of_the_fleet_is_warned_of(stages, idle):
    warning = Release(*stages, placement=on("a", "b")).plan.summary.condition("FieldsIgnored")
    assert warning is None if idle is None else f"stage {idle} is skipped" in warning.message


def test_a_pause_stops_the_rollout_and_its_deadline():
    table = Release(stage("a"), onFailure="Rollback")
    table.command("pause")
    assert (table.release("bad"), table.phase) == ("1 1 1", "Paused")
    assert table.command("resume") == "bad 1 1"
    table.command("pause")
    assert table.after(1000) == table.command("resume") == table.after(99) == "bad 1 1"
    assert table.after(1) == "1 1 1"


def test_a_rollback_goes_to_a_kept_revision_and_holds_until_the_template_changes():
    table = Release(stage("a"), revisionHistoryLimit=2)
    for image in "234":
        table.release(image)
    assert [number for number, _outcome in table.history] == [2, 3, 4] and len(table.revisions) == 3
    with pytest.raises(InvalidInput, match="Those are: 2, 3"):
        table.command("rollback", revision=1)
    assert table.command("rollback") == table.command("rollback") == table.after(1000) == "3 3 3"
    assert table.command("rollback", revision=2) == "2 2 2"
    assert table.release("bad") == "bad 2 2"


def test_a_failover_gives_the_new_cluster_the_old_revision_and_a_lost_canary_passes_nothing():
    table = Release(stage("a"), placement=in_turn("a", "b"), policy_spec=CLUSTER_FAILOVER)
    assert table.release("bad") == "bad - -"
    table.down = {"a"}
    assert table.after(1) == "- 1 -"
    assert (table.after(1000), table.phase) == ("- 1 -", "Halted")


def test_application_failover_leaves_a_revision_in_canary_to_the_rollout():
    table = Release(
        stage("a"), placement=weighted(a=1, b=1, c=1), policy_spec=application_failover(1), onFailure="Rollback"
    )
    table.release("bad")
    assert table.after(50) == "bad 1 1"
    assert table.after(50) == "1 1 1"
    table.unhealthy = {"c"}
    table.after(1)
    assert table.after(5) == "1 1 -"


def test_a_dependency_stays_while_a_cluster_runs_a_revision_that_needs_it():
    table = Release(stage("a", soakSeconds=50), policy_spec={"propagateDeps": True})

    def needed_after(seconds):
        table.after(seconds)
        return sorted(dependency["name"] for dependency in table.plan.binding.dependencies)

    table.release("1", volumes=mounting(config_map("shop", "old")))
    assert needed_after(50) == ["old"]
    table.release("1", volumes=mounting(config_map("shop", "new")))
    assert needed_after(1) == ["new", "old"]
    assert needed_after(50) == ["new"]
    table.command("rollback")
    assert "old" in needed_after(1)


def test_a_rollout_that_comes_with_a_change_keeps_the_others_as_they_are_and_halts():
    web = deployment("shop", replicas=3, image="1")
    table = Release(stage("a"), onFailure="Rollback")
    staged, table.policy = table.policy, policy(web, on("a", "b", "c"))
    table.after(1)
    assert table.revisions == {}
    table.policy = staged
    assert table.release("bad") == "bad 1 1"
    assert (table.after(100), table.phase) == ("bad 1 1", "Halted")


@pytest.mark.parametrize("seed", range(12))
def test_a_bad_revision_never_reaches_a_later_stage(seed):
    chance = random.Random(seed)
    table = Release(
        stage("a", soakSeconds=chance.choice([0, 30])),
        stage("b", maxConcurrent=1),
        placement=weighted(a=1, b=1, c=1),
        policy_spec=application_failover(chance.choice([1, 300])),
        onFailure=chance.choice(["Halt", "Rollback"]),
    )
    assert table.release("bad") == "bad 1 1"
    for step in range(40):
        setattr(
            table,
            chance.choice(["down", "failing_probes", "unprobed"]),
            set(chance.sample("abc", chance.choice([0, 0, 1]))),
        )
        match chance.randrange(6):
            case 0 | 1:
                table.release(chance.choice(["bad", "bad", str(step)]), replicas=chance.choice([3, 6]))
            case 2:
                table.command(chance.choice(["retry", "pause", "resume", "resume"]))
            case _:
                table.after(chance.choice([1, 40, 200]))
        assert "bad" not in table.images.split()[1:]


def failed_over(placement, **policy_spec):
    web = deployment("shop", replicas=4)
    table = Tabletop(web, policy(web, placement, **CLUSTER_FAILOVER | policy_spec))
    table.run()
    table.down = {"a"}
    table.run(1)
    table.down = set()
    table.run(1)
    return table


FAILBACK = {"flotilla": {"failback": {"afterSeconds": 60}}}


def test_the_guides_example_of_failback_returns_to_the_primary():
    [example] = yaml_in("rollouts.md", "Failback")
    validate(example)
    spec = {key: example["spec"][key] for key in ("failover", "flotilla")}
    table = failed_over(in_turn("a", "b"), **spec)
    assert (table.run(299), table.run(1)) == ({"b": 4}, {"a": 4})


def test_without_failback_a_workload_stays_where_it_went():
    assert failed_over(in_turn("a", "b")).run(100_000) == {"b": 4}


@pytest.mark.parametrize(
    ("placement", "meanwhile", "at_last"),
    [(in_turn("a", "b"), {"a": 4, "b": 4}, {"a": 4}), (weighted(a=1, b=1), {"a": 2, "b": 4}, {"a": 2, "b": 2})],
)
def test_nothing_is_given_up_until_the_returning_copy_is_healthy(placement, meanwhile, at_last):
    table = failed_over(placement, **FAILBACK)
    table.unhealthy = {"a"}
    table.run(60)
    assert table.running == meanwhile
    table.run(100_000)
    assert table.running == meanwhile
    table.unhealthy = set()
    table.run(1)
    assert table.running == at_last


def test_a_relapse_starts_the_wait_for_a_failback_again():
    table = failed_over(in_turn("a", "b"), **FAILBACK)
    table.failing_probes = {"a"}
    table.run(50)
    table.failing_probes = set()
    assert (table.run(1), table.run(59), table.run(1)) == ({"b": 4}, {"b": 4}, {"a": 4})
