"""The fault test's observer finds each kind of breach, and takes no ordinary race for one."""

from __future__ import annotations

import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from support.api import ref
from support.examples import config_map, deployment
from support.faults import promises
from support.faults.history import HUB, History, Key, Span, State, Wait
from support.placements import job

SETTINGS, WEB, BATCH = config_map("shop"), deployment("shop"), job("shop")
NEW_WEB = deployment("shop", image="web:2")
COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}
ROLLED_OUT = {"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}


class Story(History):
    def __init__(self):
        super().__init__(["east", "west"])
        self.steady = {Key.of(template): set() for template in (SETTINGS, WEB, BATCH)}

    def see(self, time, server, obj, status=None, *, uid="first", created=0, generation=1, gone=False):
        stamp = datetime.fromtimestamp(created, UTC).isoformat()
        metadata = obj["metadata"] | {"uid": uid, "generation": generation, "creationTimestamp": stamp}
        return self.add(State(server, obj | {"metadata": metadata, "status": status}, time, gone))

    def breaches(self, state):
        return "\n".join(promises.breaches(self, state))

    def ready(self, time, member, status):
        self.see(time, HUB, ref("v1", "Cluster", member), {"conditions": [{"type": "Ready", "status": status}]})

    def healthy(self, time, template, uid="first", generation=1, observed=1, **shares):
        spec = {
            "resource": {"kind": template["kind"], **template["metadata"], "uid": uid},
            "clusters": [{"name": name, "replicas": share} for name, share in shares.items()],
        }
        condition = {"type": "Healthy", "status": "True"}
        status = {
            "conditions": [condition],
            "schedulerObservedGeneration": observed,
            "flotilla": {"templateGeneration": generation},
        }
        return self.see(time, HUB, ref("v1", "ResourceBinding", "any", "shop") | {"spec": spec}, status)


@pytest.fixture
def story():
    return Story()


@pytest.fixture
def placed(story):
    story.see(1, HUB, SETTINGS)
    story.see(2, "east", SETTINGS)
    return story


def removal(story):
    return story.breaches(story.see(50, "east", SETTINGS, gone=True))


def test_the_observer_imports_nothing_from_the_collection():
    code = "import sys, support.faults.observer; sys.exit(any('flotilla' in name for name in sys.modules))"
    subprocess.run([sys.executable, "-c", code], env={"PYTHONPATH": os.pathsep.join(sys.path)}, check=True)


def test_the_only_copy_must_not_go(placed):
    assert "no other member had one" in removal(placed)


@pytest.mark.parametrize(("created", "is_breach"), [(49, False), (51, True)])
def test_a_successor_counts_from_when_it_was_made_and_not_from_when_it_was_seen(placed, created, is_breach):
    placed.see(52, "west", SETTINGS, created=created)
    assert bool(removal(placed)) == is_breach


def test_a_foreign_object_is_no_successor(placed):
    placed.foreign.add(("west", Key.of(SETTINGS)))
    placed.see(2, "west", SETTINGS)
    assert "last live copy" in removal(placed)


@pytest.mark.parametrize(
    ("outage", "recorded", "engine_began", "asked", "is_breach"),
    [
        pytest.param(Span(10), 11, 0, 50, True, id="the hub knew"),
        pytest.param(Span(10), None, 20, 50, True, id="this engine never reached it"),
        pytest.param(Span(10), None, 0, 50, False, id="nobody has noticed yet"),
        pytest.param(Span(10), 49, 0, 50, False, id="the deletion was on its way"),
        pytest.param(Span(10), 11, 0, 9, False, id="the watch was late"),
        pytest.param(Span(10, 49), 11, 0, 50, False, id="it is back"),
    ],
)
def test_a_copy_on_a_member_that_is_known_to_be_down_is_not_live(
    placed, outage, recorded, engine_began, asked, is_breach
):
    placed.see(2, "west", SETTINGS)
    placed.ready(1, "west", "True")
    if recorded:
        placed.ready(recorded, "west", "False")
    placed.outages["west"].append(outage)
    placed.runs.append(Span(engine_began))
    placed.delete_requests["east", "settings"].append(asked)
    assert ("west could not be reached" in removal(placed)) == is_breach


def test_the_copy_of_a_deleted_template_may_go_but_not_that_of_its_successor(placed):
    successor = config_map("shop", a="2")
    placed.see(3, HUB, SETTINGS, gone=True)
    placed.see(4, HUB, successor, uid="second")
    assert not removal(placed)
    assert "last live copy" in placed.breaches(placed.see(60, "east", successor, uid="second", gone=True))


@pytest.mark.parametrize("steady", [{"east"}, {"west"}])
def test_a_copy_goes_only_from_a_member_that_an_edit_left_out(placed, steady):
    placed.see(2, "west", SETTINGS)
    placed.steady[Key.of(SETTINGS)] = steady
    assert ("no edit called for that" in removal(placed)) == ("east" in steady)


def test_a_preserved_copy_outlives_its_template(placed):
    placed.preserved.add(Key.of(SETTINGS))
    placed.see(3, HUB, SETTINGS, gone=True)
    assert "preserved" in removal(placed)


def test_a_foreign_object_is_neither_changed_nor_deleted(story):
    story.foreign.add(("east", Key.of(SETTINGS)))
    assert not story.breaches(story.see(1, "east", SETTINGS))
    assert "changed" in story.breaches(story.see(2, "east", config_map("shop", a="2")))
    assert "deleted" in removal(story)


@pytest.mark.parametrize(
    ("created", "is_remade", "is_breach"), [(20, False, True), (20, True, False), (9, False, False)]
)
def test_a_job_that_the_hub_knows_to_have_finished_starts_only_if_it_is_made_again(
    story, created, is_remade, is_breach
):
    story.see(8, "east", BATCH, COMPLETE, uid="first run")
    story.see(10, HUB, BATCH, COMPLETE)
    if is_remade:
        story.see(22, HUB, BATCH, uid="second", created=15)
    assert ("ran again" in story.breaches(story.see(21, "west", BATCH, created=created))) == is_breach


def test_a_job_is_complete_only_by_a_run_of_its_own(story):
    story.see(5, "east", BATCH)
    assert "completed on no member" in story.breaches(story.see(6, HUB, BATCH, COMPLETE))
    story.see(7, "east", BATCH, COMPLETE)
    assert not story.breaches(story.see(8, HUB, BATCH, COMPLETE))
    story.see(20, "east", BATCH, COMPLETE)
    assert "completed on no member" in story.breaches(story.see(21, HUB, BATCH, COMPLETE, uid="second", created=20))


def test_a_binding_is_healthy_only_for_the_version_members_and_shares_that_were(story):
    story.see(1, HUB, WEB)
    story.see(2, "east", WEB, ROLLED_OUT)
    story.see(2, "west", WEB, ROLLED_OUT | {"availableReplicas": 1})
    story.see(3, HUB, NEW_WEB, generation=2)
    story.see(4, HUB, NEW_WEB, uid="second")
    assert not story.breaches(story.healthy(5, WEB, east=2))
    assert "never was on west" in story.breaches(story.healthy(5, WEB, east=2, west=2))
    assert "never was on east" in story.breaches(story.healthy(5, WEB, east=3))
    assert "never was on east" in story.breaches(story.healthy(5, WEB, generation=2, east=2))
    assert "never was on east" in story.breaches(story.healthy(5, WEB, uid="second", east=2))
    assert not story.breaches(story.healthy(5, WEB, uid="second", observed=0, east=2))


def test_a_template_is_rolled_out_or_ready_only_in_a_version_that_ran(story):
    story.see(2, "east", WEB, ROLLED_OUT)
    assert not story.breaches(story.see(3, HUB, WEB | {"wrapperIsReady": True}, ROLLED_OUT))
    assert not story.breaches(story.see(4, HUB, NEW_WEB, ROLLED_OUT, generation=2))
    assert "2 replicas, but 0" in story.breaches(story.see(5, HUB, NEW_WEB, ROLLED_OUT, uid="second"))
    assert "ready, which it never was" in story.breaches(story.see(6, HUB, NEW_WEB | {"wrapperIsReady": True}))


@pytest.mark.parametrize(("began", "is_breach"), [(9, False), (11, True)])
def test_a_wait_ends_only_on_what_was_so_after_it_began(story, began, is_breach):
    story.see(2, "east", WEB, ROLLED_OUT)
    story.see(10, "east", NEW_WEB, ROLLED_OUT)
    assert any(promises.successful_wait(story, Wait(Key.of(WEB), "web:1", ("east",), began))) == is_breach
