"""Deletion needs evidence: a record on the hub, this hub's mark on the object, and its UID."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from support.api import ref
from support.examples import condition, config_map, definition, on, policy
from support.waiting import until

NO_MARK = {"metadata": {"labels": {names.HUB_LABEL: None}, "annotations": {names.OWNER_ANNOTATION: None}}}


def uid(obj):
    return obj and obj["metadata"]["uid"]


def is_marked(copy):
    return names.HUB_LABEL in copy["metadata"].get("labels", {})


def is_made_again(now, before):
    return now is not None and uid(now) != uid(before) and "deletionTimestamp" not in now["metadata"]


def hold_on(hub, template):
    return condition(hub.binding(template), "DeletionHeld").get("reason")


def place(hub, *templates, **spec):
    """Returns the copies on member1."""
    hub.apply(policy(list(templates), on("member1"), **spec), *templates)
    hub.converge()
    copies = [hub["member1"].get(template) for template in templates]
    assert all(copies)
    return copies


def standalone_works(*manifests):
    work = ref("work.karmada.io/v1alpha1", "Work", "by-hand", "karmada-es-member1")
    return work | {"spec": {"workload": {"manifests": list(manifests)}}}


@pytest.fixture
def widget(hub, namespace):
    """An instance of a kind that the hub and member1 serve."""
    crd = definition(f"{namespace}.example.com")
    for server in (hub.server, hub["member1"]):
        server.apply(crd)
    yield ref(f"{namespace}.example.com/v1", "Widget", "db", namespace), crd
    for server in (hub.server, hub["member1"]):
        server.delete(crd)


@pytest.mark.parametrize("how", ["delete", "force_away"])
def test_a_deleted_work_or_binding_is_made_again_and_the_copy_stays(hub, namespace, how):
    settings = config_map(namespace)
    remove = hub.server.delete if how == "delete" else hub.force_away
    [copy] = place(hub, settings)

    with hub.reconciler() as reconciler:
        work = hub.works(settings)["member1"]
        remove(work)
        until(lambda: is_made_again(hub.works(settings).get("member1"), work), "the Work is made again")
        binding = hub.binding(settings)
        remove(binding)
        until(lambda: is_made_again(hub.binding(settings), binding), "the binding is made again")
        until(lambda: hub.is_healthy(settings), "the binding is healthy")
        reconciler.settle()
        assert hub.copies(settings) == {"member1": copy}

        hub.server.delete(settings)
        until(lambda: not (hub.binding(settings) or hub.copies(settings)), "the new records serve for a deletion")


def test_a_copy_that_lost_its_ownership_labels_or_was_replaced_is_not_deleted(hub, namespace):
    templates = unmarked, replaced, taken = [config_map(namespace, name) for name in ("unmarked", "replaced", "taken")]
    place(hub, *templates)
    member = hub["member1"]
    member.merge(unmarked, NO_MARK)
    member.delete(replaced)
    member.create(replaced)
    other_hubs = {"labels": {names.HUB_LABEL: "other"}, "annotations": {names.OWNER_ANNOTATION: "other/work"}}
    member.merge(taken, {"metadata": other_hubs})
    before = list(map(member.get, templates))

    for template in templates:
        hub.server.delete(template)
    run = hub.converge()

    assert list(map(member.get, templates)) == before
    assert (list(map(hub.binding, templates)), run.pending) == ([None] * 3, [])


def test_an_object_that_replaces_the_copy_at_the_last_moment_is_not_deleted(hub, namespace, monkeypatch):
    settings = config_map(namespace)
    place(hub, settings)
    write, replacements = Client.write, []

    async def write_after_a_replacement(client, request):
        if request.method == "DELETE" and request.path.endswith("/configmaps/settings") and not replacements:
            hub["member1"].delete(settings)
            replacements.append(hub["member1"].create(settings))
        return await write(client, request)

    monkeypatch.setattr(Client, "write", write_after_a_replacement)
    hub.server.delete(settings)
    hub.converge()

    assert ([hub["member1"].get(settings)], hub.binding(settings)) == (replacements, None)


def test_a_copy_that_the_hub_has_no_record_of_stays(hub, namespace):
    forgotten, unbound = config_map(namespace, "forgotten"), config_map(namespace, "unbound")
    copies = place(hub, forgotten, unbound)
    for obj in (forgotten, unbound, hub.binding(forgotten), hub.binding(unbound), hub.works(forgotten)["member1"]):
        hub.force_away(obj)
    hub.server.delete(policy(unbound, {}))

    run = hub.converge()
    assert [(entry.reason, entry.subject["name"]) for entry in run.pending] == [("NoBinding", "unbound")]

    hub.server.delete(hub.works(unbound)["member1"])
    run = hub.converge()
    assert (hub.works(unbound), run.pending) == ({}, [])
    assert [hub["member1"].get(forgotten), hub["member1"].get(unbound)] == copies


@pytest.mark.native_hub("only there do templates go with their CRD")
def test_copies_stay_when_their_kind_leaves_the_hub_even_after_it_returns(hub, widget):
    instance, crd = widget
    [copy] = place(hub, instance)
    hub.server.delete(crd)
    until(lambda: hub.server.get(crd) is None, "the CRD is gone")
    hub.converge()
    assert hold_on(hub, instance) == "KindWithdrawn"

    hub.apply(crd)
    hub.converge()
    assert (hold_on(hub, instance), hub["member1"].get(instance)) == ("KindWithdrawn", copy)

    hub.converge(confirm_deletions=True)
    assert (hub.binding(instance), hub.copies(instance)) == (None, {})


@pytest.mark.native_hub("only there do templates go with their CRD")
@pytest.mark.parametrize("finalizers", [[], ["example.com/slow"]], ids=["at once", "slowly"])
def test_copies_stay_while_their_crd_is_being_deleted(hub, widget, finalizers):
    instance, crd = widget
    straggler = ref(instance["apiVersion"], "Widget", "straggler", hub.namespace)
    straggler["metadata"]["finalizers"] = finalizers
    hub.apply(policy(instance, on("member1")), instance, straggler)
    with hub.reconciler() as reconciler:
        until(lambda: hub.is_healthy(instance), "the binding is healthy")
        hub.server.delete(crd)
        until(lambda: hold_on(hub, instance) == "KindWithdrawn", "the deletion is held")
        reconciler.settle()
    hub.force_away(straggler)
    assert set(hub.copies(instance)) == {"member1"}


def test_a_mass_deletion_is_held_until_each_template_is_back_or_confirmed(hub, namespace):
    templates = [config_map(namespace, f"settings-{number}") for number in range(12)]
    restored, confirmed, rest = templates[:9], templates[9], templates[10:]
    copies = place(hub, *templates)
    for template in templates:
        hub.server.delete(template)
    run = hub.converge()
    assert [entry.reason for entry in run.pending] == ["MassDeletion"] * 12

    hub.apply(*restored)
    binding = hub.binding(confirmed)
    confirmation = {names.CONFIRMED_ANNOTATION: binding["spec"]["resource"]["uid"]}
    hub.server.merge(binding, {"metadata": {"annotations": confirmation}})
    run = hub.converge()
    assert [entry.subject["name"] for entry in run.pending] == ["settings-10", "settings-11"]
    assert list(map(hub["member1"].get, templates)) == [*copies[:9], None, *copies[10:]]

    run = hub.converge(confirm_deletions=True)
    assert (list(map(hub["member1"].get, rest)), run.pending) == ([None, None], [])


def test_a_live_engine_counts_deletions_that_follow_each_other_together(hub, namespace):
    templates = [config_map(namespace, f"settings-{number}") for number in range(12)]
    hub.apply(policy(templates, on("member1")), *templates)
    with hub.reconciler():
        until(lambda: all(map(hub.is_healthy, templates)), "all are placed")
        hub.server.request("DELETE", hub.server.path(hub.stored(templates[0])).rpartition("/")[0])
        until(lambda: all(hold_on(hub, template) for template in templates), "all deletions are held")
    assert all(map(hub["member1"].get, templates))


def test_deleting_a_namespace_on_the_hub_removes_its_copies_but_not_the_members_namespace(hub, namespace):
    settings, itself = config_map(namespace), ref("v1", "Namespace", namespace)
    place(hub, settings)
    hub.server.delete(itself)
    with hub.reconciler():
        until(lambda: not (hub.binding(settings) or hub.works(settings)), "the records are gone")
    assert hub.copies(settings) == {}
    assert hub["member1"].get(itself)["status"]["phase"] == "Active"


def test_protected_kinds_are_orphaned_by_a_move_and_taken_back_by_the_next(hub, namespace):
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": namespace}
    claim = ref("v1", "PersistentVolumeClaim", "data", namespace)
    claim["spec"] = storage | {"resources": {"requests": {"storage": "2Gi"}}}
    volume = ref("v1", "PersistentVolume", namespace)
    volume["spec"] = storage | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    protected = [ref("v1", "Namespace", namespace), volume, definition(f"{namespace}.example.com"), claim]

    def move_to(cluster):
        hub.apply(policy(protected, on(cluster)))
        assert hub.converge().pending == []
        copies = list(map(hub["member1"].get, protected))
        assert not any("deletionTimestamp" in copy["metadata"] for copy in copies)
        return list(map(uid, copies)), set(map(is_marked, copies))

    hub.apply(*protected)
    try:
        uids, marked = move_to("member1")
        assert marked == {True}
        assert move_to("member2") == (uids, {False})
        assert move_to("member1") == (uids, {True})
    finally:
        for server in (hub.server, hub["member1"], hub["member2"]):
            for obj in protected[1:]:
                server.delete(obj)


def test_a_preserved_copy_outlives_its_template_and_policy_without_ownership_labels(hub, namespace):
    settings = config_map(namespace)
    [copy] = place(hub, settings, preserveResourcesOnDeletion=True)
    hub.server.delete(policy(settings, {}))
    assert [entry.reason for entry in hub.converge().pending] == ["Unclaimed"]

    hub.server.delete(settings)
    hub.converge()
    kept = hub["member1"].get(settings)
    assert (uid(kept), is_marked(kept), hub.binding(settings), hub.works(settings)) == (uid(copy), False, None, {})


def test_a_standalone_work_takes_what_it_dropped_and_what_it_held_with_it(hub, namespace):
    first, second, third, fourth = manifests = [config_map(namespace, name) for name in ("a", "b", "c", "d")]

    def present():
        return [manifest for manifest in manifests if hub["member1"].get(manifest)]

    with hub.reconciler() as reconciler:
        hub.apply(standalone_works(first, second))
        until(lambda: present() == [first, second], "both arrive")
        hub.apply(standalone_works(first, third), standalone_works(first, fourth))
        until(lambda: hub["member1"].get(fourth), "the last edit arrives")
        reconciler.settle()
        assert present() == [first, fourth]

    hub.apply(standalone_works(second), standalone_works(first))
    hub.server.delete(standalone_works())
    hub.converge()
    assert (present(), hub.server.get(standalone_works())) == ([], None)


def test_a_copy_that_a_finalizer_holds_is_reported_until_it_is_gone(hub, namespace):
    settings = config_map(namespace)
    place(hub, settings)
    hub["member1"].merge(settings, {"metadata": {"finalizers": ["example.com/slow"]}})
    hub.server.delete(settings)
    with hub.reconciler():
        until(lambda: "example.com/slow" in condition(hub.binding(settings), "CleanedUp").get("message", ""), "told")
        hub["member1"].merge(settings, {"metadata": {"finalizers": None}})
        until(lambda: hub.binding(settings) is None, "the binding goes")
