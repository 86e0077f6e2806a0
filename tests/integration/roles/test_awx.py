"""The example's jobs through ansible-runner, as AWX runs them: with its Kubernetes credential and nothing else."""

from __future__ import annotations

import contextlib
import json
import shutil
import tempfile
import threading
from pathlib import Path

import ansible_runner
import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.manifests import ServiceSpec
from support.api import ref
from support.checkout import CHECKOUT
from support.examples import config_map, deployment, on, policy, weighted
from support.playbooks import isolated_environment
from support.services import holder_of, kubeconfig_of
from support.waiting import until

pytestmark = pytest.mark.slow

PROJECT = CHECKOUT / "examples" / "awx" / "project"


class Job:
    def __init__(self, directory, credential, playbook, **variables):
        self.folder = Path(tempfile.mkdtemp(prefix="job-", dir=directory))
        self.events = []
        self._cancelled = threading.Event()
        shutil.copytree(PROJECT, self.folder / "project")
        (self.folder / "ansible.cfg").touch()
        environment = {name: str(value) for name, value in isolated_environment(self.folder).items()}
        config = ansible_runner.RunnerConfig(
            str(self.folder), playbook=playbook, extravars=variables, envvars=environment, quiet=True
        )
        config.prepare()
        # The runner adds the caller's own environment, which could lead to a real cluster.
        inherited = [name for name in config.env if name.startswith(("K8S_AUTH_", "KUBERNETES_"))]
        config.env = {name: value for name, value in config.env.items() if name not in inherited} | credential
        self._runner = ansible_runner.Runner(config, self._cancelled.is_set, event_handler=self._receive)
        self._thread = threading.Thread(target=self._runner.run)
        self._thread.start()

    def _receive(self, event):
        self.events.append(event)
        return False

    @property
    def output(self):
        return "\n".join(event.get("stdout", "") for event in self.events)

    def wait(self):
        """The job's status."""
        self._thread.join()
        return self._runner.status

    def cancel(self):
        self._cancelled.set()
        return self.wait()

    def artifacts(self, status="successful"):
        assert self.wait() == status, self.output
        [stats] = (event for event in self.events if event["event"] == "playbook_on_stats")
        return stats["event_data"]["artifact_data"]


@pytest.fixture
def launch(hub, namespace, tmp_path):
    """`launch(playbook)` starts a job, whose token has only the rights that the guide gives it."""
    kinds = ["configmaps", "deployments.apps"]
    account, *rights = map(hub.real.apply, ServiceSpec(namespace, "karmada-system", template_kinds=kinds).hub_objects())
    kubeconfig = json.loads(kubeconfig_of(hub.real, account, tmp_path / "token").read_text())
    credential = {
        "K8S_AUTH_HOST": hub.server.url,
        "K8S_AUTH_API_KEY": kubeconfig["users"][0]["user"]["token"],
        "K8S_AUTH_VERIFY_SSL": "True",
        "K8S_AUTH_SSL_CA_CERT": hub.server.ca_file,
    }
    jobs = []

    def start(playbook, **variables):
        jobs.append(Job(tmp_path, credential, playbook, **variables))
        return jobs[-1]

    yield start
    for job in jobs:
        job.cancel()
    for obj in (account, *rights):
        hub.real.delete(obj)


def processes():
    """The parent of each living process, by its ID."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent = path.read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(path.parent.name)] = int(parent)
    return parents


def test_overlapping_jobs_both_succeed_and_write_each_copy_once(hub, namespace, launch):
    web, settings = deployment(namespace, replicas=3), config_map(namespace)
    hub.apply(policy(web, weighted(member1=2, member2=1)), policy(settings, on("member3"), "settings"), web, settings)
    recordings = [member.record() for member in hub.members.values()]

    # A job waits out the change of Ready that this causes, so neither ends before both are at work.
    with hub.outage("member3"):
        jobs = [launch("reconcile.yml", reconcile_failure_threshold=600, reconcile_probe_interval=1) for _ in range(2)]
        until(lambda: any("holds the Lease" in job.output for job in jobs), lambda: [job.output for job in jobs])
    summaries = [job.artifacts()["reconcile_summary"] for job in jobs]

    assert [summary["converged"] for summary in summaries] == [True, True]
    assert sum(summary["counts"]["applied"] for summary in summaries) == 3
    assert hub.replicas(web) == {"member1": 2, "member2": 1}
    assert list(hub.copies(settings)) == ["member3"]
    writes = [write for recording in recordings for write in recording.writes(user="engine")]
    assert len([write for write in writes if write.resource != "namespaces" and write.code < 300]) == 3, writes
    assert holder_of(hub.server, "flotilla-hub") is None


def test_an_audit_hands_its_counts_to_the_workflow_even_when_it_fails(hub, namespace, launch):
    settings = config_map(namespace)
    hub.apply(policy(settings, on("member1")), settings)
    hub.converge()
    hub["member1"].merge(settings, {"data": {"a": "edited"}})

    job = launch("audit.yml", audit_fail_on=["Drifted"], audit_recheck_after=0)

    summary = job.artifacts("failed")["audit_summary"]
    assert (summary["clean"], summary["types"]["Drifted"], summary["types"]["Unreachable"]) == (False, 1, 0), job.output


def test_progress_arrives_live_and_a_cancel_leaves_no_process_and_no_lease(hub, namespace, launch):
    web = deployment(namespace)
    script = {"healthInterpretation": {"luaScript": "function InterpretHealth(copy) return true end"}}
    target = {"apiVersion": "apps/v1", "kind": "Deployment"}
    scripted = ref("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", namespace)
    hub.apply(scripted | {"spec": {"target": target, "customizations": script}}, policy(web, on("member1")), web)

    job = launch("reconcile.yml", reconcile_duration=3600)
    until(lambda: "3 of 3 members ready; 1 workload, 1 healthy" in job.output, lambda: job.output)
    worker, parents = int(holder_of(hub.server, "flotilla-hub").split("/")[1]), processes()
    lua_workers = {process for process, parent in parents.items() if parent == worker}
    assert lua_workers

    assert job.cancel() == "canceled"

    until(lambda: processes().keys().isdisjoint({parents[worker], worker, *lua_workers}), "its processes are gone")
    assert holder_of(hub.server, "flotilla-hub") is None
