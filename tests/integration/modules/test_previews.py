"""A preview says what a run then does, and writes nothing."""

from __future__ import annotations

import asyncio
import json
import random

from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.preview import preview
from support.api import ref
from support.clients import client_for
from support.examples import config_map, deployment, on, policy, weighted
from support.plans import mounting, override
from support.playbooks import run_tasks


def preview_hub(hub, deleted=()):
    async def ask():
        async with client_for(hub.kubeconfig) as client:
            return await preview(client, deleted=[ObjectKey.of(obj) for obj in deleted])

    return asyncio.run(ask())


def member_copies(hub, templates):
    """By name and cluster: whether the copy is ours, and its content."""
    return {
        (template["metadata"]["name"], cluster): (
            names.HUB_LABEL in copy["metadata"].get("labels", {}),
            copy.get("spec") or copy["data"],
        )
        for template in templates
        for cluster, copy in hub.copies(template).items()
    }


def what_happened(before, after):
    for place in before.keys() | after.keys():
        (was_ours, old), (is_ours, new) = before.get(place, (False, None)), after.get(place, (False, None))
        if is_ours and not was_ours:
            yield "create", *place
        elif was_ours and not is_ours:
            yield "delete" if new is None else "release", *place
        elif old != new:
            yield "update", *place


def test_a_preview_predicts_what_a_run_does_on_the_members(hub, namespace):
    chance, seen = random.Random(7), set()
    settings = [config_map(namespace, f"settings-{number}") for number in range(2)]
    apps = [deployment(namespace, f"app-{number}") for number in range(3)]
    hub.apply(*settings)
    for round_number in range(4):
        for app in apps if round_number == 0 else chance.sample(apps, 2):
            name, some = app["metadata"]["name"], chance.sample(sorted(hub.members), chance.randint(1, 2))
            placement = chance.choice([on(*some), weighted(**dict.fromkeys(some, 1))])
            policy_spec = {"propagateDeps": True, "preserveResourcesOnDeletion": name == "app-2"}
            edited = deployment(namespace, name, 2, f"web:{round_number}", **mounting(settings[name == "app-2"]))
            hub.apply(policy(app, placement, name, **policy_spec), edited)
        deleted = apps[1:] if round_number == 3 else []
        before, previewed = member_copies(hub, apps + settings), preview_hub(hub, deleted)

        for app in deleted:
            hub.server.delete(app)
        hub.converge()

        happened = set(what_happened(before, member_copies(hub, apps + settings)))
        assert {(change.action, change.key.name, change.cluster) for change in previewed.changes} == happened
        assert not preview_hub(hub).changed
        seen |= {action for action, _name, _cluster in happened}
    assert seen == {"create", "update", "delete", "release"}


def test_plan_and_check_mode_write_nothing_and_show_no_secret(hub, namespace, tmp_path):
    web, other = deployment(namespace), deployment(namespace, "other")
    secret = ref("v1", "Secret", "key", namespace) | {"data": {"password": "aHVudGVyMg=="}}
    hub.apply(web, policy(web, on("member1"), by_name=False))
    hub.converge()
    hub.apply(secret, policy(secret, on("member3"), "secret"))
    operator = "replace" if hub.templates == "native" else "add"  # A wrapped template has no defaults.
    of_a_default = override(
        other, {"plaintext": [{"operator": operator, "path": "/spec/revisionHistoryLimit", "value": 1}]}
    )
    moved, idle = policy(web, on("member2"), by_name=False), policy(secret, {}, "idle")
    recordings = [server.record() for server in (hub.server, *hub.members.values())]

    run = run_tasks(
        [
            {"flotilla.kube.plan": {"definition": [moved, other, of_a_default]}},
            {"flotilla.kube.reconcile": {}, "check_mode": True, "diff": True},
            {"flotilla.kube.plan": {"definition": policy(web, {"clusterAfinity": {}})}},
            {
                "flotilla.kube.plan": {
                    "definition": [hub.cluster("member1"), web, policy(web, {}), idle],
                    "offline": True,
                }
            },
        ],
        tmp_path,
        hub=hub.kubeconfig,
    )

    plan, check, refused, offline = run
    assert [recording.writes(user="engine") for recording in recordings] == [[]] * 4
    assert [(change["action"], change["object"]["name"], change["cluster"]) for change in plan["changes"]] == [
        ("delete", "web", "member1"),
        ("create", "other", "member2"),
        ("create", "web", "member2"),
        ("create", "key", "member3"),
    ]
    entries = {entry["template"]["name"]: entry for entry in plan["workloads"]}
    assert entries["other"]["manifests"]["member2"]["spec"]["revisionHistoryLimit"] == 1
    assert (entries["web"]["present"], entries["web"]["clusters"]) == ({"member1": 2}, {"member2": 2})
    assert (check["changed"], check["changes"]) == (True, plan["changes"][-1:])
    assert f"create Secret {namespace}/key on member3" in run.output
    assert "aHVudGVyMg" not in run.output + json.dumps(run.results)
    assert "spec.placement.clusterAfinity" in refused["msg"]
    assert offline["workloads"][0]["clusters"] == {"member1": 2}
    assert run.output.count("governs none") == 1 and f"{namespace}/idle governs none" in run.output
