"""An application's task may be killed between any two writes, beside a reconciler that runs."""

from __future__ import annotations

import asyncio
import itertools

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.applications import ApplicationName
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.manifests import Manifest
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.application import release as releasing
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.application.record import Overtaken
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.generated_policy import InlinePlacement
from support.api import ref
from support.clients import client_for
from support.examples import POLICY_API, config_map
from support.waiting import until


class Killed(Exception):
    pass


async def prepared(client, hub, objects, member):
    stored = await releasing.open_application(client, ApplicationName(hub.namespace, "shop"))
    manifests, placement = [Manifest("test", obj) for obj in objects], InlinePlacement(clusters=[member])
    options = MemberCredentials(), releasing.ReleaseOptions()
    return await releasing.prepare_release(client, stored, manifests, placement, *options)


def store(hub, objects, writes, member="member1"):
    """Whether the task came to its end within that many writes."""

    async def run():
        async with client_for(hub.kubeconfig) as client:
            write, count = client.write, itertools.count(1)

            async def mortal_write(request):
                if next(count) > writes:
                    await asyncio.sleep(0.2)  # Or the error would cancel the writes that went out with this one.
                    raise Killed
                return await write(request)

            client.write = mortal_write
            await (await prepared(client, hub, objects, member)).store(ChangeRecorder())

    try:
        asyncio.run(run())
    except Killed:
        return False
    return True


@pytest.mark.slow
def test_a_member_has_all_of_one_release_or_all_of_the_next(hub, namespace):
    def held():
        copies = hub["member1"].list("v1", "ConfigMap", namespace, {"flotilla.kube/hub": hub.id})
        return {copy["metadata"]["name"]: copy["data"]["a"] for copy in copies}

    before = {}
    with hub.reconciler() as reconciler:
        for writes in itertools.count():
            wanted = dict.fromkeys(("kept", f"only-{writes}"), str(writes))
            objects = [config_map(namespace, name, a=value) for name, value in wanted.items()]
            if has_ended := store(hub, objects, writes):
                assert writes > 4
            else:
                reconciler.settle()
                assert held() == before
                assert store(hub, objects, 100)
            before = until(lambda wanted=wanted: held() == wanted and wanted, held)
            if has_ended:
                break


@pytest.mark.slow
def test_a_new_placement_moves_all_objects_or_none(hub, namespace):
    """The ClusterRole has a policy of its own, so the placement takes two writes."""
    objects = [config_map(namespace), ref("rbac.authorization.k8s.io/v1", "ClusterRole", namespace)]

    def places():
        hub.converge()
        return [list(hub.copies(obj)) for obj in objects]

    here, there = "member1", "member2"
    assert store(hub, objects, 100, here) and places() == [[here]] * 2
    for writes in itertools.count():
        if store(hub, objects, writes, there):
            break
        assert places() == [[here]] * 2
        assert store(hub, objects, 100, here)
    assert places() == [[there]] * 2


@pytest.mark.slow
def test_a_task_that_another_has_overtaken_writes_nothing_and_reports_nothing(hub, namespace):
    first, added, recorder = config_map(namespace, "first"), config_map(namespace, "added"), ChangeRecorder()
    assert store(hub, [first], 100)
    hub.converge()

    async def race():
        async with client_for(hub.kubeconfig) as client:
            late = await prepared(client, hub, [first], "member2")
            await (await prepared(client, hub, [first, added], "member1")).store(ChangeRecorder())
            await late.store(recorder)

    with pytest.raises(Overtaken):
        asyncio.run(race())
    (shared,) = hub.server.list(POLICY_API, "PropagationPolicy", namespace)
    assert [selector["name"] for selector in shared["spec"]["resourceSelectors"]] == ["added", "first"]
    assert recorder.changes == []
