"""What a repair, and a reconciler after a recovery, delete and refuse to delete."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from support.api import ref
from support.auditing import audit, found
from support.examples import config_map, deployment, on, policy
from support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_leftovers(hub):
    """A repair counts the residuals of the whole fleet, so those of earlier tests must not be there."""
    for finding in audit(hub)["findings"]:
        if finding["type"] == "Residual":
            found_at = finding["object"]
            obj = ref(found_at["apiVersion"], found_at["kind"], found_at["name"], found_at["namespace"])
            hub[finding["cluster"]].delete(obj)


def deploy(hub, *templates, clusters=("member1",), **spec):
    hub.apply(*templates, policy(list(templates), on(*clusters), **spec))
    hub.converge()


def forget(hub, template):
    for obj in (*hub.works(template).values(), hub.binding(template), template):
        hub.force_away(obj)


def claim(namespace):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return ref("v1", "PersistentVolumeClaim", "data", namespace) | {"spec": spec}


def is_there(hub, template):
    return any("deletionTimestamp" not in copy["metadata"] for copy in hub.copies(template).values())


def test_owed_deletions_count_against_the_limit_and_nothing_is_deleted_over_it(hub, namespace):
    settings = config_map(namespace)
    deploy(hub, settings, clusters=("member1", "member2"))
    hub.server.delete(settings)
    hub.force_away(hub.works(settings)["member1"])

    refused = audit(hub, repair=True, max_deletions=1)

    assert found(hub, refused) == {("Residual", "member1", "settings"), ("StuckDeletion", "member2", "settings")}
    assert refused["failed"] and not refused["changed"] and "would delete 2 objects" in refused["msg"]
    assert hub.copies(settings).keys() == {"member1", "member2"}

    result = audit(hub, repair=True, max_deletions=2)

    assert result["changed"] and found(hub, result) == set()
    assert found(hub, result, "repaired") == found(hub, refused)
    assert hub.copies(settings) == {}


def test_the_deletions_at_the_end_of_a_move_are_counted_beforehand(hub, namespace):
    web = deployment(namespace, replicas=1, volumes=[{"name": "settings", "configMap": {"name": "settings"}}])
    hub.apply(config_map(namespace))
    deploy(hub, web, propagateDeps=True)
    hub.apply(policy(web, on("member2"), propagateDeps=True))

    preview = audit(hub, repair=True, check_mode=True)

    doomed = {(each["cluster"], each["object"]["name"]) for each in preview["deletions"]}
    assert doomed == {("member1", "web"), ("member1", "settings")}
    assert hub.copies(web).keys() == {"member1"}


def test_a_plain_repair_costs_a_partly_restored_hub_nothing(hub, namespace):
    orphan, held, unselected = (config_map(namespace, name) for name in ("orphan", "held", "unselected"))
    deploy(hub, unselected, name="lost")
    deploy(hub, orphan, held)
    for obj in (hub.binding(orphan), orphan, policy(unselected, on("member1"), "lost")):
        hub.force_away(obj)
    for obj in (hub.works(unselected)["member1"], hub.binding(unselected)):
        hub.force_away(obj)
    binding = hub.binding(held)
    for obj in (binding, held):
        hub.force_away(obj)
    hub.server.create({**binding, "metadata": {"name": binding["metadata"]["name"], "namespace": namespace}})
    hub.apply(trigger := config_map(namespace, "new"), policy(trigger, on("member1"), "new"))

    result = audit(hub, repair=True)

    assert found(hub, result) == {
        ("OrphanWork", "member1", "orphan"),
        ("StuckDeletion", None, "held"),
        ("Unclaimed", "member1", "unselected"),
    }
    assert all(is_there(hub, template) for template in (orphan, held, unselected, trigger))

    result = audit(hub, repair=True, remove_orphans=True)

    assert found(hub, result, "repaired") == {("OrphanWork", "member1", "orphan")}
    assert not hub.works(orphan) and not hub.copies(orphan)
    assert is_there(hub, held) and is_there(hub, unselected)


def test_a_claim_is_deleted_only_with_its_own_option(hub, namespace):
    residual, owed = claim(namespace), claim(namespace)
    owed["metadata"]["name"] = "owed"
    deploy(hub, residual, owed, settings := config_map(namespace))
    forget(hub, residual)
    hub.server.merge(owed, {"metadata": {"finalizers": None}})
    for template in (owed, settings):
        hub.force_away(template)

    result = audit(hub, repair=True)

    assert found(hub, result) == {("Residual", "member1", "data"), ("StuckDeletion", "member1", "owed")}
    assert is_there(hub, residual) and is_there(hub, owed) and not is_there(hub, settings)

    audit(hub, repair=True, remove_protected_kinds=True)

    assert not is_there(hub, residual) and not is_there(hub, owed)


def test_a_residual_whose_template_returns_during_the_repair_stays(hub, namespace, monkeypatch):
    settings = config_map(namespace)
    deploy(hub, settings)
    forget(hub, settings)
    hub.server.delete(policy(settings, on("member1")))

    write, restored = Client.write, []

    async def restore_at_the_first_write(client, request):
        if not restored:
            restored.extend(hub.apply(settings))
        return await write(client, request)

    monkeypatch.setattr(Client, "write", restore_at_the_first_write)
    on_hub, on_member = hub.real.record(), hub["member1"].record()
    result = audit(hub, repair=True)

    assert [deletion["object"]["name"] for deletion in result["deletions"]] == ["settings"]
    assert is_there(hub, settings) and not on_member.writes(user="engine")
    # A wrapper that has just been stored gets a status.
    assert result["changed"] == bool(on_hub.writes(resource="resourcetemplates")), on_hub.writes()
    assert found(hub, result) == {("Unclaimed", "member1", "settings")}
    assert found(hub, result, "repaired") == set()


def residuals_in(run):
    return {(entry.cluster, entry.subject["name"]) for entry in run.pending if entry.reason == "Residual"}


def recover(hub, **settings):
    with hub.outage("member1"):
        hub.converge()
    return hub.converge(**settings)


def test_the_reconciler_reports_residuals_after_a_recovery_and_removes_them_if_told_to(hub, namespace):
    settings, data = config_map(namespace), claim(namespace)
    deploy(hub, settings, data)
    forget(hub, settings)
    forget(hub, data)
    assert residuals_in(hub.converge(remove_residuals=True)) == set()

    assert residuals_in(recover(hub)) == {("member1", "settings"), ("member1", "data")}
    assert is_there(hub, settings)

    assert residuals_in(recover(hub, remove_residuals=True)) == {("member1", "data")}
    assert not is_there(hub, settings) and is_there(hub, data)


def test_the_reconciler_removes_no_residual_where_there_are_too_many(hub, namespace):
    member = hub["member1"]
    member.create_namespace(namespace)
    marks = {"labels": {"flotilla.kube/hub": hub.id}, "annotations": {"flotilla.kube/owner": f"{hub.id}/lost"}}
    for number in range(21):
        obj = config_map(namespace, f"left-{number}")
        member.apply(obj | {"metadata": obj["metadata"] | marks}, "flotilla")

    run = recover(hub, remove_residuals=True)

    assert len(residuals_in(run)) == 21 and run.counts["deleted"] == 0
    member.request("DELETE", f"/api/v1/namespaces/{namespace}/configmaps")
    until(lambda: not member.list("v1", "ConfigMap", namespace, marks["labels"]), "they are cleared away")
