"""Where a workload's dependencies are sent."""

from __future__ import annotations

from dataclasses import replace

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import OfflinePlanner
from support.examples import config_map, deployment, on, policy
from support.plans import cluster

SETTINGS = config_map("shop")
WEB = deployment("shop", volumes=[{"name": "settings", "configMap": {"name": "settings"}}])


def plans(*records):
    objects = [cluster("a"), cluster("edge"), WEB, SETTINGS, policy(WEB, on("a"), propagateDeps=True), *records]
    with LuaPool() as lua:
        found = OfflinePlanner(objects, lua, 1_800_000_000).plans()
    return found[ObjectKey.of(WEB)], found[ObjectKey.of(SETTINGS)]


def test_a_work_that_its_agent_rewrote_draws_no_dependency_to_that_member():
    web, settings = plans()
    rewritten = replace(web.rendering.works["a"], cluster="edge", dependency=True, binding_uid="another")

    web, settings = plans(web.binding.to_object(), settings.binding.to_object(), rewritten.to_object())

    assert web.rendering.works.keys() == {"a", "edge"}
    assert settings.rendering.works.keys() == {"a"}
