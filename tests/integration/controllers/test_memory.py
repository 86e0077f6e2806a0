"""A service runs for months, so it may keep nothing of what has gone."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.applications import (
    Application,
    ApplicationName,
    Entry,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import reference_to
from support.examples import config_map, deployment, on, policy
from support.heap import mentions
from support.placements import mounting
from support.waiting import until

# What it said lately, the count of the last deletions, and the hub's Namespaces, of which the test's stays.
EXPECTED = ("EventRecorder:_said", "MissingTemplateCheck:_mass_deletion", "HubNamespaces:cache")


@pytest.mark.slow
def test_the_engine_keeps_nothing_of_workloads_that_have_gone(hub, namespace):
    def held():
        paths = reconciler.ask(lambda status: mentions(status, namespace))
        return {path for path in paths if not any(part in path for part in EXPECTED)}

    settings, unplaced, listed = (config_map(namespace, name) for name in ("settings", "unplaced", "listed"))
    web = deployment(namespace, volumes=mounting(settings))
    application = Application(ApplicationName(namespace, "shop"), (Entry(reference_to(listed)),)).to_object()
    policies = [
        policy(web, on("member1"), propagateDeps=True),
        policy(unplaced, {"clusterAffinity": {"labelSelector": {"matchLabels": {"on": "none"}}}}, name="nowhere"),
    ]
    with hub.reconciler() as reconciler:
        hub.apply(*policies, settings, unplaced, web, application)
        until(lambda: hub.copies(web) and hub.binding(unplaced), "the workloads are placed")
        assert held()
        for obj in (web, settings, unplaced, *policies, application):
            hub.server.delete(obj)
        until(lambda: not held(), lambda: f"it holds nothing at {held()}")
