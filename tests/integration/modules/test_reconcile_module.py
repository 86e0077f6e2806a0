"""`reconcile` as a playbook sees it: results, progress, and how it ends."""

from __future__ import annotations

import re
import signal

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._runtime.holder_identity import has_died
from support.api import ref
from support.examples import config_map, on, policy
from support.playbooks import run_tasks, start_tasks
from support.waiting import until

HUB_LEASE = ref("coordination.k8s.io/v1", "Lease", "flotilla-hub", "karmada-system")


def reconcile(**options):
    return {"flotilla.kube.reconcile": options}


def holders(hub):
    leases = hub.server.list(HUB_LEASE["apiVersion"], "Lease", "karmada-system")
    return {lease["metadata"]["name"]: holder for lease in leases if (holder := lease["spec"].get("holderIdentity"))}


def test_it_serves_the_chosen_clusters_reports_what_is_pending_and_then_changes_nothing(hub, namespace, tmp_path):
    settings, namespace_missing = config_map(namespace), config_map(namespace, "homeless")
    hub.apply(
        policy(settings, on("member1", "member2")),
        policy(namespace_missing, on("mars"), "lost"),
        settings,
        namespace_missing,
    )
    tasks = [reconcile(clusters=["member1"]), reconcile(), reconcile(), reconcile(clusters=["mars"])]

    partial, whole, again, unknown = run_tasks(tasks, tmp_path, hub=hub.kubeconfig)

    def pending(result):
        return [(entry["object"]["name"], entry["cluster"], entry["reason"]) for entry in result["pending"]]

    assert (partial["changed"], partial["converged"], partial["counts"]["applied"]) == (True, True, 1)
    assert pending(partial) == [("homeless", None, "NoClusterFit"), ("settings", "member2", "NotApplied")]
    assert (whole["counts"]["applied"], pending(whole)) == (1, [("homeless", None, "NoClusterFit")])
    assert (again["changed"], again["pending"]) == (False, whole["pending"])
    assert unknown["failed"] and "no member is named mars" in unknown["msg"]


def test_a_run_that_times_out_fails_with_the_cause_and_shows_progress_meanwhile(hub, tmp_path):
    with hub.outage("member3"):
        run = run_tasks([reconcile(timeout=4, failure_threshold=600)], tmp_path, hub=hub.kubeconfig)

    assert (run[0]["failed"], run[0]["converged"]) == (True, False)
    assert run[0]["msg"].startswith("Not converged after 4 s.\n- ")
    assert re.search(r"\[ +\d+s\] (\d of 3 members ready|reading the hub)", run.output)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_it_gives_up_its_leases_and_is_gone_once_the_playbook_is_stopped(hub, tmp_path, number):
    with start_tasks([reconcile(duration=600)], tmp_path, hub=hub.kubeconfig) as playbook:
        until(lambda: len(holders(hub)) == 4, "it holds every Lease")
        worker = holders(hub)["flotilla-hub"]
        playbook.process.send_signal(number)
        until(lambda: has_died(worker), "the worker is gone")
    assert holders(hub) == {}
