"""Where a workload's dependencies are sent."""

from __future__ import annotations

from dataclasses import replace

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import OfflinePlanner
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.view import View
from support.customizations import customization, widget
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


def test_a_dependent_in_another_namespace_is_on_record_however_many_there_are_at_home():
    crowd = [
        deployment("shop", f"web-{number}", volumes=WEB["spec"]["template"]["spec"]["volumes"]) for number in range(40)
    ]
    stranger = widget(metadata={"namespace": "zoo", "name": "web"})
    script = """function GetDependencies(obj)
        return {{apiVersion = "v1", kind = "ConfigMap", namespace = "shop", name = "settings"}}
    end"""

    _web, settings = plans(
        *crowd,
        policy(crowd, on("a"), "crowd", propagateDeps=True),
        stranger,
        policy(stranger, on("a"), propagateDeps=True),
        customization(dependencyInterpretation=script),
    )

    assert not View("shop").suffices_for(SETTINGS, settings.binding)
