"""The translation of what was recorded from Karmada, and what the engine would make of it."""

from __future__ import annotations

import asyncio
import contextlib
import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds import karmada
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.hubs import KARMADA, UnusableHub
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.karmada import is_karmadas_work_name
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Withdrawal, Work
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey, clone
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import Mark
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.discovery import Catalog
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.preview import Preview
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.snapshot import HubSnapshot
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.takeover.preflight import check_first_run
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.residuals import UntrackedObject
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.karmada.hub_objects import translated
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import Coverage
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.record_index import RecordIndex
from support.examples import weighted
from support.karmada import DATA

WEB = ObjectKey("apps", "Deployment", "shop", "web")
JOB = ObjectKey("batch", "Job", "shop", "migrate")
SETTINGS = ObjectKey("", "ConfigMap", "shop", "settings")
DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def binding(name):
    return ObjectKey("work.karmada.io", "ResourceBinding", "shop", name)


def policy(name):
    return ObjectKey("policy.karmada.io", "PropagationPolicy", "shop", name)


@pytest.fixture
def stored():
    objects = map(json.loads, (DATA / "healthy.jsonl").read_text().splitlines())
    return {ObjectKey.of(obj): obj for obj in objects}


def works_of(objects, template):
    works = (Work.parse(obj) for key, obj in objects.items() if key.kind == "Work")
    return [work for work in works if ObjectKey.of(work.manifests[0]) == template]


def test_translating_twice_is_translating_once(stored):
    once = translated(stored)
    assert once != stored
    assert translated(once) == once


@pytest.mark.parametrize(
    ("gone", "preserve", "order"),
    [
        ([WEB], False, Withdrawal.DELETE),
        ([WEB], True, Withdrawal.KEEP),
        ([policy("web")], False, Withdrawal.DELETE),
        ([], False, None),
    ],
    ids=["template deleted", "preserved", "no longer selected", "still wanted"],
)
def test_a_deleted_binding_orders_a_removal_only_of_what_is_unwanted(stored, gone, preserve, order):
    stored[binding("web-deployment")]["metadata"] |= DELETED
    for work in works_of(stored, WEB):
        work.stored["spec"]["preserveResourcesOnDeletion"] = preserve
    result = translated({key: obj for key, obj in stored.items() if key not in gone})
    assert binding("web-deployment") not in result
    assert [work.withdrawal for work in works_of(translated(result), WEB)] == [order] * 2


@pytest.mark.parametrize(
    ("deleted", "gone", "order"),
    [
        ([], [], None),
        (["web-deployment"], [], None),
        (["web-deployment"], [WEB], Withdrawal.DELETE),
        (["web-deployment"], [policy("web")], Withdrawal.DELETE),
    ],
    ids=["still needed", "both lost their bindings", "workload deleted", "workload no longer selected"],
)
def test_a_dependency_that_lost_its_binding_stays_while_a_workload_needs_it(stored, deleted, gone, order):
    for name in ("settings-configmap", *deleted):
        stored[binding(name)]["metadata"] |= DELETED
    result = translated({key: obj for key, obj in stored.items() if key not in gone})
    assert [work.withdrawal for work in works_of(result, SETTINGS)] == [order] * 2


def test_removing_the_copies_of_a_template_that_was_deleted_without_its_binding_needs_leave(stored):
    del stored[JOB], stored[binding("migrate-job")]["metadata"]["ownerReferences"]
    contents = HubSnapshot(KARMADA, Catalog(()), translated(stored), Coverage(frozenset({JOB.group_kind})))
    with pytest.raises(UnusableHub, match="delete Job shop/migrate on member1"):
        asyncio.run(check_first_run(contents, (), print, allowed=False))


@pytest.mark.parametrize(("count", "refused"), [(9, False), (10, True)])
def test_the_deletions_that_karmada_owes_need_leave_when_they_are_most_of_the_hub(stored, count, refused):
    model, owed = stored[ObjectKey.of(works_of(translated(stored), WEB)[0].stored)], {}
    for number in range(count):
        work = clone(model)
        work["metadata"] |= DELETED | {"name": f"gone-{number}-5c8d9"}
        work["spec"]["workload"]["manifests"][0]["metadata"]["name"] = f"gone-{number}"
        owed[ObjectKey.of(work)] = work
    contents, warnings = HubSnapshot(KARMADA, Catalog(()), translated(owed), Coverage()), []
    with pytest.raises(UnusableHub, match="delete Deployment shop/gone-0") if refused else contextlib.nullcontext():
        asyncio.run(check_first_run(contents, (), warnings.append, allowed=False))
    assert any("delete Deployment shop/gone-0" in warning for warning in warnings) != refused


@pytest.mark.parametrize("text", ["{", "[1]"])
def test_a_damaged_annotation_sets_only_its_own_binding_aside(stored, text):
    stored[binding("web-deployment")]["metadata"]["annotations"][karmada.DEPENDENCIES_ANNOTATION] = text
    assert list(RecordIndex(translated(stored).values()).rejections) == [binding("web-deployment")]


def test_works_that_only_lack_their_binding_and_template_are_not_withdrawn(stored):
    del stored[WEB], stored[binding("web-deployment")]
    assert [work.withdrawal for work in works_of(translated(stored), WEB)] == [None] * 2


@pytest.mark.parametrize("shares", [(1, 2), (2, 1)])
def test_a_tie_stays_as_karmada_broke_it(stored, shares):
    placed = dict(zip(("member1", "member2"), shares, strict=True))
    stored[binding("web-deployment")]["spec"]["clusters"] = [
        {"name": name, "replicas": placed[name]} for name in placed
    ]
    assert Preview.of(translated(stored)).outcomes[WEB].last.binding.clusters == placed


def test_a_placement_that_karmada_had_yet_to_carry_out_is_carried_out(stored):
    stored[policy("web")]["spec"]["placement"] = weighted(member2=1)
    assert Preview.of(translated(stored)).outcomes[WEB].last.binding.clusters == {"member2": 3}


@pytest.mark.parametrize("shares", [(1, 2), (2, 1)])
def test_a_jobs_completions_stay_as_karmada_divided_them(stored, shares):
    stored[JOB]["spec"] |= {"parallelism": 2, "completions": 3}
    stored[policy("first")]["spec"]["placement"] = weighted(member1=1, member2=1)
    (first,) = works_of(stored, JOB)
    for cluster, share in zip(("member1", "member2"), shares, strict=True):
        work = json.loads(json.dumps(first.stored).replace("member1", cluster))
        work["spec"]["workload"]["manifests"][0]["spec"]["completions"] = share
        stored[ObjectKey.of(work)] = work
    works = Preview.of(translated(stored)).outcomes[JOB].works
    assert tuple(works[name].manifests[0]["spec"]["completions"] for name in sorted(works)) == shares


def test_an_inherited_copy_whose_template_is_there_is_no_residual(stored):
    work, _other = works_of(stored, WEB)
    assert not is_karmadas_work_name("web-by-hand", WEB)
    assert not UntrackedObject("member1", work.manifests[0], Mark("hub", work.name)).is_residual(
        None, has_template=True
    )
