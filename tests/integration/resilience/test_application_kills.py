"""An application's task may be killed between any two writes, beside a reconciler that runs."""

from __future__ import annotations

import asyncio
import itertools

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.applications import ApplicationName
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.manifests import Manifest
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.application import release as releasing
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.generated_policy import InlinePlacement
from support.clients import client_for
from support.examples import config_map
from support.waiting import until


class Killed(Exception):
    pass


def store(hub, objects, writes):
    """Whether the task came to its end within that many writes."""

    async def run():
        async with client_for(hub.kubeconfig) as client:
            write, count = client.write, itertools.count(1)

            async def mortal_write(request):
                if next(count) > writes:
                    raise Killed
                return await write(request)

            client.write = mortal_write
            stored = await releasing.open_application(client, ApplicationName(hub.namespace, "shop"))
            manifests, placement = [Manifest("test", obj) for obj in objects], InlinePlacement(clusters=["member1"])
            options = MemberCredentials(), releasing.ReleaseOptions()
            await (await releasing.prepare_release(client, stored, manifests, placement, *options)).store(
                ChangeRecorder()
            )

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
