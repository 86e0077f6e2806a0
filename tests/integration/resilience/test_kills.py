"""The engine may be killed between any two writes: the next run converges, and leaves nothing behind.

Workloads do not share writes, so one run can die at every point at once. Each ConfigMap's name says at which of its
own writes the engine dies for it; from then on nothing more about it is sent.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.hub.workload import missing_template
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.errors import Unreachable
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.removal import mass_deletion
from support.api import ref
from support.examples import condition, config_map, on, policy
from support.playbooks import start_tasks
from support.waiting import until

pytestmark = pytest.mark.slow

WORK_API = "work.karmada.io/v1alpha1"
BINDING_API = "work.karmada.io/v1alpha2"
HUB_LEASE = ref("coordination.k8s.io/v1", "Lease", "flotilla-hub", "karmada-system")
# More than any operation here needs, which each killed run checks.
MAX_WRITES = 16
VICTIMS = [f"{moment}-write-{number:02}" for moment in ("before", "after") for number in range(1, MAX_WRITES + 1)]
VICTIM = re.compile(r"(before|after)-write-(\d\d)")


@pytest.fixture(autouse=True)
def no_deletion_is_held(monkeypatch):
    for module in (mass_deletion, missing_template):
        monkeypatch.setattr(module, "MASS_DELETION", 1000)


def killed_run(hub):
    write, begun = Client.write, Counter()

    async def mortal_write(client, request):
        victim = VICTIM.search(f"{request.path} {request.body}")
        # A Cluster's status names the Works that are failing, but is no write of theirs.
        if victim is None or "/clusters/" in request.path:
            return await write(client, request)
        begun[victim[0]] += 1
        left = int(victim[2]) - begun[victim[0]]
        if left > 0:
            return await write(client, request)
        if left == 0 and victim[1] == "after":
            with contextlib.suppress(Exception):
                await write(client, request)
        raise Unreachable("killed")

    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(Client, "write", mortal_write)
        hub.converge()
    assert begun["before-write-01"], "nothing was killed"
    assert begun[VICTIMS[-1]] < MAX_WRITES, "some writes are past the last point of death"


def placed(hub):
    """For each member, the value in each of this hub's ConfigMaps there."""
    found = {
        name: {
            copy["metadata"]["name"]: copy["data"]["a"]
            for copy in member.list("v1", "ConfigMap", hub.namespace)
            if "a" in copy["data"]
        }
        for name, member in hub.members.items()
    }
    return {name: copies for name, copies in found.items() if copies}


def assert_next_run_reaches(hub, wanted):
    run = hub.converge()
    works = hub.server.list(WORK_API, "Work")
    bindings = hub.server.list(BINDING_API, "ResourceBinding", hub.namespace)
    assert (placed(hub), run.pending) == (wanted, [])
    assert len(works) == sum(map(len, wanted.values()))
    assert len(bindings) == len(set().union(*wanted.values()))
    assert all(condition(binding, "Healthy")["status"] == "True" for binding in bindings)


def store(hub, names, value, *clusters):
    templates = [config_map(hub.namespace, name, a=value) for name in names]
    hub.apply(policy(templates[0], on(*clusters), by_name=False), *templates)
    return dict.fromkeys(clusters, dict.fromkeys(names, value))


def delete(hub, names):
    for name in names:
        hub.server.delete(config_map(hub.namespace, name))


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def test_a_kill_at_any_write_of_a_create_an_update_or_a_delete_loses_nothing(hub):
    wanted = store(hub, VICTIMS, "1", "member1")
    killed_run(hub)
    assert_next_run_reaches(hub, wanted)

    wanted = store(hub, VICTIMS, "2", "member1")
    killed_run(hub)
    assert_next_run_reaches(hub, wanted)

    delete(hub, VICTIMS)
    killed_run(hub)
    assert_next_run_reaches(hub, {})


def test_a_move_that_was_killed_at_any_write_can_be_called_off(hub):
    wanted = store(hub, VICTIMS, "1", "member1")
    hub.converge()
    store(hub, VICTIMS, "1", "member2")
    killed_run(hub)
    assert set().union(*placed(hub).values()) == set(VICTIMS), "each is somewhere at every moment"

    store(hub, VICTIMS, "1", "member1")
    assert_next_run_reaches(hub, wanted)


def test_a_template_deleted_after_a_killed_create_leaves_nothing(hub):
    store(hub, VICTIMS, "1", "member1")
    killed_run(hub)
    delete(hub, VICTIMS)
    assert_next_run_reaches(hub, {})


def test_the_run_after_a_sigkill_of_the_playbook_finishes_its_work(hub, tmp_path):
    wanted = store(hub, [f"settings-{number}" for number in range(20)], "1", "member1", "member2")
    with start_tasks([{"flotilla.kube.reconcile": {"duration": 600}}], tmp_path, hub=hub.kubeconfig) as playbook:
        until(lambda: hub.server.list(BINDING_API, "ResourceBinding", hub.namespace), "the run has begun")
        # The worker goes first, so that it has no chance to tidy up. Its Lease names it.
        holder = hub.server.get(HUB_LEASE)["spec"]["holderIdentity"]
        worker = int(holder.split("/")[1])
        assert parent_of(worker) == playbook.process.pid
        os.kill(worker, signal.SIGKILL)
        playbook.process.kill()
    assert hub.server.get(HUB_LEASE)["spec"]["holderIdentity"] == holder
    assert_next_run_reaches(hub, wanted)
