"""Seeded states of a wrapped hub, and what the engine and check mode each make of one, with no server."""

from __future__ import annotations

import asyncio
import copy
import random
from types import SimpleNamespace

from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names, resources
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.crds import definitions
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.hubs import WRAPPED, HubIdentity
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Health, Report
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.wrappers import wrap
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind, ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time, format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import with_defaults
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.core.context import Context
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.core.hub_cache import HubCache
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.core.interpreter_threads import InterpreterThreads
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.core.options import EngineOptions
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.core.signals import Signals
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.hub.base import HubState
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.hub.workload.controller import WorkloadController
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine.manager import hub_scopes
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.write_counts import WriteCounts
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Page
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.scope import Scope
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.snapshot import with_wrapped_templates
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.work_status import identifier
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.converge import simulate
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import OfflinePlanner
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.state.policy_store import PolicyStore
from support.api import ref
from support.examples import config_map, deployment, on, policy, weighted
from support.plans import cluster, mounting, override

NOW = 1_800_000_000
IDENTITY = HubIdentity("hub", WRAPPED)
TENANT = "tenant"
MEMBERS = ("a", "b", "c")
BY_ROOM = {
    "replicaScheduling": {
        "replicaSchedulingType": "Divided",
        "replicaDivisionPreference": "Weighted",
        "weightPreference": {"dynamicWeight": "AvailableReplicas"},
    }
}
_JUNK = (None, True, -1, 1.5, 10**19, "", "x", "../x", "9999-12-31T23:59:59-23:00", "9" * 20, [], [1], [{}], {"a": []})
_EXTENSIONS = ({}, {"unclaimed": "Remove"}, {"rollout": {"stages": [{"name": "first", "clusters": {}}]}})


class GeneratedHub:
    """Three namespaces whose workloads were placed a while ago. `objects` is what the hub stores."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.objects = {}
        self.history = []
        """Earlier versions, which a live engine would have seen."""
        self._serial = 0
        self.put(*definitions([resources.WRAPPER]), *map(_member, MEMBERS))
        for namespace in ("shop", "bank", TENANT):
            self._fill(namespace)
        self._place(NOW - 1000)

    def put(self, *objects):
        for obj in objects:
            self._serial += 1
            if earlier := self.objects.get(ObjectKey.of(obj)):
                self.history.append(earlier)
            made = {"uid": f"uid-{self._serial}", "generation": 1, "creationTimestamp": format_time(self._serial)}
            metadata = made | obj["metadata"] | {"resourceVersion": str(self._serial)}
            self.objects[ObjectKey.of(obj)] = obj | {"metadata": metadata}

    def of_kind(self, *kinds, namespace=None):
        found = (obj for key, obj in self.objects.items() if key.kind in kinds and namespace in (None, key.namespace))
        return copy.deepcopy(list(found))

    def delete(self, *objects):
        self.history += (self.objects.pop(ObjectKey.of(obj)) for obj in objects)

    def limit_to(self, view):
        """Forgets what a task with this view would not list."""
        for resource in resources.HUB_API:
            namespaces, labels = view.scope_of(resource)
            scopes = [Scope(resource, namespace, labels) for namespace in namespaces]
            self.delete(*(obj for obj in self.of_kind(resource.kind) if not any(each.holds(obj) for each in scopes)))

    def _fill(self, namespace):
        choose = self.random.choice
        maps = [config_map(namespace, f"map-{number}") for number in range(choose([1, 4, 11]))]
        secret = ref("v1", "Secret", "key", namespace) | {"data": {"key": "eA=="}}
        web = deployment(namespace, replicas=4, **mounting(config_map(namespace)))
        placement = choose([on("a"), on("a", "b"), weighted(a=1, c=3)])
        policies = [
            policy(web, placement, "web", propagateDeps=True, flotilla=choose(_EXTENSIONS)),
            policy([*maps, secret], on(choose(MEMBERS)), "maps", flotilla=choose(_EXTENSIONS[:2])),
            override(web, {"labelsOverrider": [{"operator": "add", "value": {"team": namespace}}]}),
        ]
        self.put(*map(wrap, (web, config_map(namespace), secret, *maps)), *map(with_defaults, policies))

    def _place(self, now):
        with LuaPool() as lua:
            outcomes = simulate(self.planner(lua, now))
        for key, outcome in outcomes.items():
            binding = outcome.last.binding.to_object()
            self.put(binding, *(each.to_object() for each in outcome.last.bound.rollout_state.kept.values()))
            uid = self.objects[ObjectKey.of(binding)]["metadata"]["uid"]
            for work in outcome.works.values():
                report = Report(identifier(0, work.manifests[0], None), {}, Health.HEALTHY)
                applied = {"type": "Applied", "status": "True", "observedGeneration": 1}
                stored = work.to_object() | {
                    "status": {"conditions": [applied], "manifestStatuses": [report.to_json()]}
                }
                stored["spec"]["flotilla"]["bindingUID"] = uid
                assert stored["metadata"]["name"] == names.unique_name(key)
                self.put(stored)

    def live_on(self, namespace):
        """One thing that happens to an honest team."""
        choose = self.random.choice
        wrappers, bindings, policies = (
            self.of_kind(kind, namespace=namespace)
            for kind in ("ResourceTemplate", "ResourceBinding", "PropagationPolicy")
        )
        match choose(["delete", "delete all", "move", "unclaim", "restore", "confirm", "add"]):
            case "delete" if wrappers:
                self.delete(choose(wrappers))
            case "delete all":
                self.delete(*wrappers)
            case "move" if policies:
                moved = choose(policies)
                moved["spec"]["placement"] = on(choose(MEMBERS))
                self.put(moved)
            case "unclaim":
                self.delete(*policies)
                for binding in bindings:
                    binding["spec"].setdefault("flotilla", {})["unclaimedSince"] = format_time(NOW - 900)
                self.put(*bindings)
            case "restore":
                self.put(*(each | {"metadata": each["metadata"] | {"uid": "restored"}} for each in bindings))
            case "confirm":
                binding = choose(bindings)
                binding["metadata"]["annotations"][names.CONFIRMED_ANNOTATION] = binding["spec"]["resource"]["uid"]
                self.put(binding)
            case _:
                self.add_by_room(namespace)

    def add_by_room(self, namespace):
        api = deployment(namespace, "api", replicas=30)
        api["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
        self.put(wrap(api), with_defaults(policy(api, BY_ROOM, "api")))

    def terminate_the_wrappers_crd(self):
        [crd] = self.of_kind("CustomResourceDefinition")
        self.put(crd | {"metadata": crd["metadata"] | {"deletionTimestamp": format_time(NOW)}})

    def write_junk(self):
        """One edit of what the tenant may write, with no regard for schemas."""
        choose = self.random.choice
        own = self.of_kind(
            *("ResourceBinding", "Work", "WorkloadRevision", "PropagationPolicy", "OverridePolicy", "ResourceTemplate"),
            namespace=TENANT,
        )
        match choose(["damage", "damage", "annotate", "copy", "forge", "forge", "flood"]):
            case "damage":
                obj = choose(own)
                part = choose([part for part in ("spec", "status") if part in obj])
                self.put(obj | {part: self._damaged(obj[part])})
            case "annotate":
                obj = choose(own)
                keys = [value for name, value in vars(names).items() if name.endswith("_ANNOTATION")]
                keys += ["propagationpolicy.karmada.io/namespace", "propagationpolicy.karmada.io/name"]
                obj["metadata"]["annotations"] = {key: choose(["shop", "web", "9" * 20, "[[1]]"]) for key in keys}
                self.put(obj)
            case "copy":
                self._copy_in(choose(self.of_kind("ResourceBinding", "Work", "WorkloadRevision", "ResourceTemplate")))
            case "forge":
                self._forge()
            case "flood":
                for number in range(30):
                    resource = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": TENANT, "name": f"gone-{number}"}
                    spec = {"resource": resource, "flotilla": {"unclaimedSince": format_time(0)}}
                    self.put(
                        ref(resources.BINDING.api_version, "ResourceBinding", f"gone-{number}", TENANT) | {"spec": spec}
                    )

    def _damaged(self, value):
        if isinstance(value, dict | list) and value and self.random.random() < 0.85:
            step = self.random.choice(list(value) if isinstance(value, dict) else range(len(value)))
            value[step] = self._damaged(value[step])
            return value
        return copy.deepcopy(self.random.choice(_JUNK))

    def _copy_in(self, obj):
        if obj["kind"] == "ResourceBinding" and isinstance(obj["spec"], dict):
            obj["spec"]["clusters"] = [{"name": "c"}]
        name = self.random.choice([obj["metadata"]["name"], "another"])
        self.put(obj | {"metadata": {"namespace": TENANT, "name": name}})

    def _forge(self):
        """Well-formed fields, which speak of what is not the tenant's."""
        secret = {"apiVersion": "v1", "kind": "Secret", "namespace": "shop"}
        web = {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "bank", "name": "web"}
        many = dict.fromkeys(MEMBERS, 10**9)
        forgeries = [
            {"flotilla": {"dependencies": [secret | {"name": "key"}, web]}},
            {"flotilla": {"dependencies": [secret | {"labelSelector": {}}]}},
            {"flotilla": {"scales": web}},
            {
                "flotilla": {
                    "reserved": many,
                    "reservedAt": self.random.choice([format_time(NOW), "9000-01-01T00:00:00Z"]),
                }
            },
            {"requiredBy": [{"namespace": "shop", "name": "web-deployment", "clusters": [{"name": "c"}]}]},
        ]
        name = self.random.choice(["web", "gone"])
        spec = {
            "resource": web | {"namespace": TENANT, "name": name},
            "propagateDeps": True,
            "conflictResolution": "Overwrite",
            "replicaRequirements": {"resourceRequest": {"cpu": "1000"}},
            "clusters": [{"name": member, "replicas": count} for member, count in many.items()],
        }
        binding = ref(resources.BINDING.api_version, "ResourceBinding", f"{name}-deployment", TENANT)
        self.put(binding | {"spec": spec | self.random.choice(forgeries)})

    def planner(self, lua, now=NOW):
        return self.planner_factory(lua, now)()

    def planner_factory(self, lua, now=NOW):
        """Reads the hub as check mode does. Each call of the result starts a planner from that."""
        listed = {key: obj for key, obj in self.objects.items() if key.kind != resources.WRAPPER.kind}
        objects, coverage = asyncio.run(with_wrapped_templates(_Reads(self.objects), IDENTITY, listed))
        return lambda: OfflinePlanner(objects.values(), lua, now, coverage)

    def engine_plans(self, lua):
        """The plans of a workload controller without the Lease, and the keys whose reconciles failed."""
        return asyncio.run(self._run_engine(lua))

    async def _run_engine(self, lua):
        reads = _Lists(self.objects, self.random, str(self._serial))
        hub_cache = HubCache(reads, [*hub_scopes(), Scope(resources.WRAPPER)])
        context = Context(
            hub=reads,
            hub_id="hub",
            holder="test",
            options=EngineOptions(clock=lambda: NOW, deletion_window=0),
            hub_cache=hub_cache,
            freshness=SimpleNamespace(since=None, without_agent=frozenset()),
            policy_store=PolicyStore(lua),
            threads=InterpreterThreads(),
            write_counts=WriteCounts(lambda line: None),
            signals=Signals(SimpleNamespace(request_probe=lambda name: None)),
        )
        state = HubState(context, IDENTITY)
        controller = WorkloadController(context, state)
        hub_cache.subscribe(controller)
        kinds = [*resources.OWN_RESOURCES, resources.WRAPPER, resources.CRD, resources.SECRET, resources.LEASE]
        self.random.shuffle(kinds)
        for resource in kinds:
            cache = hub_cache[resource]
            for obj in self.history:
                if GroupKind.of(obj) == resource.group_kind:
                    cache.record_event(obj, deleted=False)
            await cache.list_once()
        failed = set()
        for key in sorted({*state.binding_index.bindings, *state.templates.keys()}):
            try:
                await controller.reconcile(key)
            except Exception:  # As its queue would.
                failed.add(key)
        context.threads.close()
        return state.plans, failed


class _Reads:
    """The two reads with which evidence is gathered."""

    def __init__(self, objects):
        self._objects = objects

    def of(self, resource):
        return [obj for key, obj in self._objects.items() if key.group_kind == resource.group_kind]

    async def pages(self, resource, namespace, labels):
        yield self.of(resource)

    async def get(self, resource, namespace, name):
        return self._objects.get(ObjectKey(*resource.group_kind, namespace, name))

    def urgent(self):
        return self

    def fenced(self, check):
        return None

    def now(self):
        return NOW


class _Lists(_Reads):
    """Also answers an informer's list, in a random order."""

    def __init__(self, objects, chance, version):
        super().__init__(objects)
        self._chance, self._version = chance, version

    async def page(self, resource, namespace, params):
        listed = self.of(resource)
        self._chance.shuffle(listed)
        return Page(listed, self._version, "")


def _member(name):
    times = dict.fromkeys(("lastProbeTime", "lastSeenTime", "lastSyncTime"), format_micro_time(NOW))
    status = {
        "conditions": [{"type": "Ready", "status": "True"}],
        "resourceSummary": {"allocatable": {"cpu": "100", "pods": "100000"}},
        "flotilla": times | {"lastCapacityTime": format_micro_time(NOW - 5)},
    }
    return cluster(name) | {"status": status}
