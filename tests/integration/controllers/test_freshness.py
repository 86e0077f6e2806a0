"""A task beside another reconciler believes only what that one has seen since the task began."""

from __future__ import annotations

import asyncio

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Work
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine import EngineStatus
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run.runner import Runner
from support.clients import client_for
from support.examples import config_map, on, policy
from support.playbooks import run_tasks
from support.services import holder_of, lease
from support.waiting import until

LEASE = "flotilla-member-member1"


@pytest.fixture
def placed(hub, namespace):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    return settings


@pytest.fixture
def held_elsewhere(hub, placed):
    """`held_elsewhere(seconds)` gives member1 to a reconciler that does nothing, and whose clock is a day ahead."""

    def hold(seconds):
        tomorrow = format_micro_time(hub.clock() + 86400)
        spec = {"holderIdentity": "far", "leaseDurationSeconds": seconds, "renewTime": tomorrow}
        hub.server.merge(lease(LEASE), {"spec": spec})
        report_probe(hub, 86400)

    yield hold
    hub.server.delete(lease(LEASE))
    hub.converge()


def report_probe(hub, skew):
    times = dict.fromkeys(("lastProbeTime", "lastSeenTime", "lastSyncTime"), format_micro_time(hub.clock() + skew))
    hub.server.merge(hub.cluster("member1"), {"status": {"flotilla": times}}, "status")
    return times["lastProbeTime"]


def test_a_run_does_not_converge_on_what_a_frozen_holder_left(hub, placed, held_elsewhere):
    async def run():
        async with client_for(hub.kubeconfig) as client:
            return await Runner(client, hub.settings(), print, 2).converge()

    held_elsewhere(15)
    result = asyncio.run(run())
    assert not result.reached
    assert ("NotObserved", "member1") in [(entry.reason, entry.cluster) for entry in result.pending]


def test_a_wait_beside_a_frozen_holder_ends_once_the_task_has_looked_itself(hub, placed, held_elsewhere, tmp_path):
    hub["member1"].delete(placed)
    held_elsewhere(1)
    tasks = [
        {"flotilla.kube.cluster_info": {"name": ["member1"]}, "until": "seen.clusters[0].reconciler == 'lost'"}
        | {"register": "seen", "retries": 10, "delay": 1},
        {"flotilla.kube.workload": {"definition": placed, "wait": True}},
    ]
    info, _waited = run_tasks(tasks, tmp_path, hub=hub.kubeconfig).succeeded()
    assert info["clusters"][0]["age"] > 0
    assert hub["member1"].get(placed)


def test_a_holder_that_answers_no_request_is_believed_from_its_second_probe(hub, placed, held_elsewhere):
    def has_taken_in(probed):
        times = task.ask(lambda status: status.clusters["member1"].observations)
        return format_micro_time(times.probed) == probed

    held_elsewhere(15)
    work, seen = Work.parse(hub.works(placed)["member1"]), []
    with hub.reconciler() as task:
        until(lambda: task.ask(lambda status: status.is_synced), "it has read the hub")
        for _ in range(2):
            probed = report_probe(hub, -86400)
            until(lambda probed=probed: has_taken_in(probed), "the probe arrives")
            seen.append(task.ask(lambda status: status.has_seen(work)))
    assert seen == [False, True]


def test_a_live_holder_probes_when_a_task_asks_and_an_idle_task_writes_nothing_else(hub, placed):
    with hub.reconciler(probe_interval=3600) as service:
        identity = service.ask(lambda status: status.identity)
        until(lambda: holder_of(hub.server, LEASE) == identity, "the service serves the member")
        service.settle()
        assert service.ask(EngineStatus.pending) == []
        recording = hub.server.record()
        run = hub.converge(timeout=30)
        assert (run.holder, run.changed, run.pending) == (identity, False, [])
    assert {write.resource for write in recording.writes(user="engine")} == {"leases", "clusters"}
