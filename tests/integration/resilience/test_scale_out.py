"""Several services on one hub: they share the members, and stand in for one that is killed or frozen."""

from __future__ import annotations

import contextlib
import itertools
import signal

import aiohttp
import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import CONFIG_MAP
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.leader_election import NotLeader
from support.api import ref
from support.clients import client_for
from support.examples import config_map, on, policy
from support.fleet import MEMBERS
from support.services import Service, holder_of, kubeconfig_of
from support.waiting import until

HUB_LEASE = "flotilla-hub"
MEMBER_LEASES = [f"flotilla-member-{name}" for name in MEMBERS]
RBAC = "rbac.authorization.k8s.io"


def own_account(hub, namespace, name, directory):
    """So that the audit log tells the services apart."""
    account = hub.real.apply(ref("v1", "ServiceAccount", name, namespace))
    binding = ref(f"{RBAC}/v1", "ClusterRoleBinding", f"{namespace}-{name}")
    binding["roleRef"] = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    hub.real.apply(binding | {"subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]})
    return kubeconfig_of(hub.real, account, directory / name)


@pytest.mark.slow
def test_three_share_the_members_and_nothing_is_lost_when_one_is_killed_and_one_frozen(hub, namespace, tmp_path):
    templates = [config_map(namespace, f"settings-{number}") for number in range(10)]
    versions = map(str, itertools.count(1))

    def holders(leases=MEMBER_LEASES):
        return [holder_of(hub.server, name) for name in leases]

    def edit_all():
        version = next(versions)
        hub.apply(*(template | {"data": {"version": version}} for template in templates))
        return version

    def has_arrived(version):
        copies = [copy for name in MEMBERS for copy in hub[name].list("v1", "ConfigMap", namespace)]
        return [copy["data"].get("version") for copy in copies].count(version) == len(templates) * len(MEMBERS)

    def announced():
        leases = hub.server.list("coordination.k8s.io/v1", "Lease", "karmada-system")
        return {each["spec"]["holderIdentity"] for each in leases if "reconciler" in each["metadata"]["name"]}

    with contextlib.ExitStack() as stack:

        def start(name):
            kubeconfig = own_account(hub, namespace, name, tmp_path)
            return stack.enter_context(Service(tmp_path, f"--kubeconfig={kubeconfig}"))

        frozen = start("frozen")
        until(lambda: set(holders([HUB_LEASE, *MEMBER_LEASES])) == {frozen.identity}, "the first serves everything")
        killed, survivor = start("killed"), start("survivor")
        identities = {service.identity for service in (frozen, killed, survivor)}
        hub.apply(policy(templates[0], on(*MEMBERS), by_name=False))
        version = edit_all()
        until(lambda: set(holders()) == identities, "each serves one member")
        shares = holders()
        until(lambda: has_arrived(version), "every copy arrives")
        run = hub.converge()
        assert (run.changed, run.holder, holders()) == (False, frozen.identity, shares)

        hub.server.delete(templates.pop())
        edit_all()
        # A takeover waits for this and no longer, which tests/unit/runtime/test_leader_election.py shows.
        leases = hub.server.list("coordination.k8s.io/v1", "Lease", "karmada-system")
        ours = [each for each in leases if each["metadata"]["name"] in (HUB_LEASE, *MEMBER_LEASES)]
        assert {each["spec"]["leaseDurationSeconds"] for each in ours} == {15}
        frozen.process.send_signal(signal.SIGSTOP)
        killed.process.kill()
        version = edit_all()
        until(lambda: set(holders([HUB_LEASE, *MEMBER_LEASES])) == {survivor.identity}, "the survivor serves all")
        until(lambda: has_arrived(version), "the edits made meanwhile arrive")
        until(lambda: not hub.copies(config_map(namespace, "settings-9")), "the deletion made meanwhile arrives")
        until(lambda: announced() == {survivor.identity}, "the others' announcements are removed")

        on_hub, on_members = hub.server.record(), [hub[name].record() for name in MEMBERS]
        frozen.process.send_signal(signal.SIGCONT)
        until(lambda: holders().count(frozen.identity) == 1, "the one that woke is given a member again")
        writes = on_hub.writes(user=f"system:serviceaccount:{namespace}:frozen")
        before_that = itertools.takewhile(lambda write: write.name not in MEMBER_LEASES, writes)
        late = [write for write in before_that if write.resource != "leases" and write.code < 300]
        # The survivor sends a late Work on to its member, and then puts both right.
        outdated = {write.name.partition("-configmap")[0] for write in late if write.resource == "works"}
        applied = (write for recording in on_members for write in recording.writes(user="engine"))
        late += [write for write in applied if write.name not in outdated]
        # The signal can fall between one write's check and its sending. No Lease can prevent that.
        assert len([write for write in late if write.code < 300]) <= 1, late
        assert holder_of(hub.server, HUB_LEASE) == survivor.identity


async def test_a_write_that_is_frozen_between_its_headers_and_its_body_is_not_sent(fleet, namespace, monkeypatch):
    write_headers, lost = aiohttp.http.StreamWriter.write_headers, []

    async def write_headers_and_lose_the_lease(*arguments):
        await write_headers(*arguments)
        lost.append(True)

    def check():
        if lost:
            raise NotLeader

    monkeypatch.setattr(aiohttp.http.StreamWriter, "write_headers", write_headers_and_lose_the_lease)
    late = config_map("default", namespace)
    async with client_for(fleet.hub.kubeconfig) as client:
        with pytest.raises(NotLeader):
            await client.fenced(check).create(CONFIG_MAP, late)
        assert await client.get(CONFIG_MAP, "default", namespace) is None
