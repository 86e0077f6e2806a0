"""Random edits and faults, under the eyes of an observer that shares no code with the engine.

FLOTILLA_FAULTS and FLOTILLA_SEED set the length of the run and its seed. The seed fixes the edits and the faults,
though not the moment in the engine's work at which each lands.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import os
import random
import time
from collections import Counter

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.audit.collect import Auditor
from support.clients import client_for
from support.faults.editor import Editor
from support.faults.history import HUB, History
from support.faults.observer import Observer
from support.faults.saboteur import ROUND, Saboteur, shuffled_round
from support.faults.timeline import Timeline
from support.proxy import Proxy
from support.waiting import until

# One round has every kind of fault.
FAULTS = int(os.environ.get("FLOTILLA_FAULTS", ROUND))
SEED = int(os.environ.get("FLOTILLA_SEED", "1"))


def findings(hub):
    async def audit():
        async with client_for(hub.kubeconfig) as client:
            with LuaPool() as lua:
                return await Auditor(client, hub.settings(), lua, print).audit()

    found = [finding.to_json() for finding in asyncio.run(audit()).result.findings]
    return [finding for finding in found if finding["type"] == "Unreachable" or hub.namespace in json.dumps(finding)]


def settle(hub, editor, releaser, check):
    def left():
        check()
        return [*map(str, hub.converge().pending), *editor.differences(), *releaser.differences()]

    editor.make_feasible()
    until(lambda: not left(), left)


def forget_reconcilers(hub):
    """Those that were killed have left Leases behind, with times that are minutes off."""
    hub.real.delete("/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases")


@pytest.mark.slow
@pytest.mark.timeout(300 + 10 * FAULTS)
def test_no_fault_brings_a_wrong_deletion_or_a_false_status_and_all_is_put_right_afterwards(hub, tmp_path):
    rng, struck, began = random.Random(SEED), Counter(), time.monotonic()
    history, timeline, kubeconfig = History(hub.members), Timeline(), tmp_path / "kubeconfig"
    editor = Editor(hub, history, random.Random(rng.random()), timeline.note)
    kubeconfigs = {HUB: hub.real.kubeconfig} | {name: member.kubeconfig for name, member in hub.members.items()}

    def check():
        breaches = observer.verdict()
        assert not breaches, "\n".join([f"seed {SEED}, {struck.total()} faults; see {tmp_path}/timeline", *breaches])

    with contextlib.ExitStack() as stack:
        stack.callback(forget_reconcilers, hub)
        stack.callback(editor.clean_up)
        hub_proxy = stack.enter_context(Proxy(hub.server))
        kubeconfig.write_text(json.dumps(hub_proxy.kubeconfig()))
        stack.callback(lambda: timeline.write(tmp_path / "timeline", history, observer.breaches))
        observer = stack.enter_context(
            Observer(history, kubeconfigs, editor.widgets, wrapped=hub.templates == "wrapped")
        )
        saboteur = stack.enter_context(Saboteur(hub, hub_proxy, kubeconfig, editor, observer, history, timeline.note))
        editor.begin()
        saboteur.begin()
        settle(hub, editor, saboteur.releaser, check)
        rounds = (shuffled_round(rng, number) for number in itertools.count())
        while struck.total() < FAULTS:
            check()
            editor.start_afresh()
            for fault in next(rounds)[: FAULTS - struck.total()]:
                editor.edit()
                saboteur.carry_on(rng.uniform(0, 0.4))
                saboteur.strike(fault, rng.random())
                struck[fault] += 1
            timeline.note("no more faults")
            saboteur.relent()
            timeline.note("settling")
            settle(hub, editor, saboteur.releaser, check)
            timeline.note("settled")
            print(f"{struck.total()} faults in {time.monotonic() - began:.0f} s", flush=True)
        hub.converge_until(lambda: not findings(hub), lambda: findings(hub))
        check()

    print(f"seed {SEED}\nfaults: {dict(struck)}\nchecks: {dict(observer.checks)}")
    rules = {"last_copy_stays", "job_runs_once", "healthy_binding", "complete_template", "pruned_after_health"}
    assert rules <= observer.checks.keys()
