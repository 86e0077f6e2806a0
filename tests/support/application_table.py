"""Applications with no server: `store` leaves what a task would, and members carry out their Works at once."""

from __future__ import annotations

from dataclasses import replace

from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.editing import without_annotations
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.applications import (
    Application,
    ApplicationName,
    Entry,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Health, Report, Withdrawal
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey, dig, reference_to
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import with_metadata
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import with_defaults
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.application.plan import plan_application
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.application.releases import strategy_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.clusters.taints import wanted_taints
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.features.rollout.commands import (
    Command,
    apply_command,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.work_status import identifier
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.generated_policy import InlinePlacement
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import OfflinePlanner
from support.api import ref
from support.applications import annotated
from support.examples import config_map, deployment
from support.placements import job

NAMESPACE = "shop"
_MAX_ROUNDS = 60


def web(version="1", name="web", replicas=2):
    return deployment(NAMESPACE, name, replicas, version)


def settings(version="1", name="settings"):
    return config_map(NAMESPACE, name, a=version)


def migration(version="1"):
    template = annotated(job(NAMESPACE, "migrate"), wave="-1", recreate="true")
    template["spec"]["template"]["spec"]["containers"][0]["image"] = version
    return template


def canary():
    """A placement on a, and after an approval on b."""
    stages = [{"name": name, "clusters": {"clusterNames": [name]}} for name in "ab"]
    stages[1]["approval"] = "Manual"
    return {"clusters": ["a", "b"], "rollout": {"stages": stages, "onFailure": "Rollback"}}


def version_of(obj):
    """A pod's image, or a ConfigMap's `a`."""
    [container] = dig(obj, "spec", "template", "spec", "containers", default=[{}])
    return container.get("image") or dig(obj, "data", "a")


class ApplicationTable:
    """The members a, b and c. The version `bad` is never healthy, and a Job of the version `slow` never ends."""

    def __init__(self):
        self.now = 1_800_000_000
        self.clusters = {name: ref("cluster.karmada.io/v1alpha1", "Cluster", name) | {"spec": {}} for name in "abc"}
        self.down, self.unhealthy = set(), set()
        self.objects, self.applications, self.plans = {}, {}, {}
        self.events = []
        """What members did, in order, such as `a: delete old`."""
        self.on_removal = lambda _work: None
        """It is called for each Work that gets the order to go."""
        self._works, self._copies = {}, {}

    def release(self, *templates, **options):
        self.store(*templates, **options)
        return self.run(1)

    def store(self, *templates, name="shop", depends_on=(), killed=False, **placement):
        """Without templates, it removes the application."""
        placement = InlinePlacement(**placement)
        stored = self.applications.get(name) or Application(ApplicationName(NAMESPACE, name))
        entries = {key: replace(entry, retired=entry.retired or not killed) for key, entry in stored.by_key.items()}
        for template in templates:
            self.put(template, with_defaults(placement.policy_for(template)))
            self.claim(template, name)
            entries[ObjectKey.of(template)] = Entry(reference_to(template))
        stored = replace(stored, entries=tuple(entries.values()), sequence=stored.sequence + 1, storing=killed)
        settings = {"raw_rollout": placement.rollout or {}, "depends_on": tuple(depends_on), "removing": not templates}
        self.applications[name] = stored if killed else replace(stored, together=True, **settings)

    def put(self, *objects):
        self.objects |= {ObjectKey.of(obj): obj for obj in objects}

    def claim(self, template, *applications):
        unclaimed = without_annotations(self.objects[ObjectKey.of(template)], names.APPLICATION_ANNOTATION)
        claims = {names.APPLICATION_ANNOTATION: ",".join(f"{NAMESPACE}/{name}" for name in applications)}
        self.put(with_metadata(unclaimed, annotations=claims) if applications else unclaimed)

    def share(self, template, holder, other):
        self.claim(template, holder, other)
        stored = self.applications[other]
        entries = (*stored.entries, Entry(reference_to(template), shared=True))
        self.applications[other] = replace(stored, entries=entries, sequence=stored.sequence + 1)

    def unlist(self, template, name="shop"):
        """As `prune: false` does."""
        self.claim(template)
        stored = self.applications[name]
        entries = tuple(entry for entry in stored.entries if entry.key != ObjectKey.of(template))
        self.applications[name] = replace(stored, entries=entries)

    def command(self, operation, **arguments):
        stored, command = self.applications["shop"], Command(operation, **arguments)
        strategy = strategy_of(self.plan.parts)
        controls = apply_command(stored.controls, command, stored.state.progress, strategy, str(self.now))
        self.applications["shop"] = replace(stored, controls=controls)
        return self.run(1)

    def run(self, after=0, rounds=None):
        """Reconciles until nothing changes, or that many times. Returns `held`."""
        self.now += after
        for name in self.clusters:
            self._probe(name)
        earlier = None
        for _round in range(rounds or _MAX_ROUNDS):
            self._report()
            if earlier == (earlier := self._stored()):
                return self.held
            self._reconcile(earlier)
        assert rounds, "it never comes to rest"
        return self.held

    @property
    def plan(self):
        return self.plans["shop"]

    @property
    def held(self):
        """For each member that has anything, such as `settings:1 web:2`."""
        held = {}
        for (member, key), (manifest, *_health) in sorted(self._copies.items()):
            held.setdefault(member, []).append(f"{key.name}:{version_of(manifest)}")
        return {member: " ".join(sorted(copies)) for member, copies in held.items()}

    def replicas(self, name):
        copies = {member: copy[0] for (member, key), copy in self._copies.items() if key.name == name}
        return {member: manifest["spec"]["replicas"] for member, manifest in copies.items()}

    def _probe(self, name):
        cluster = self.clusters[name]
        status = cluster.setdefault("status", {"flotilla": {}})
        times = ["lastProbeTime"] if name in self.down else ["lastProbeTime", "lastSeenTime", "lastSyncTime"]
        status["flotilla"] |= dict.fromkeys(times, format_micro_time(self.now))
        status["conditions"] = [{"type": "Ready", "status": str(name not in self.down)}]
        cluster["spec"]["taints"] = wanted_taints(cluster, [], self.now)

    def _report(self):
        for place, work in sorted(self._works.items()):
            if work.cluster in self.down:
                continue
            if not work.withdrawal:
                self._works[place] = self._applied(place, work)
                continue
            del self._works[place]
            self._copies.pop(place, None)
            verb = "release" if work.withdrawal is Withdrawal.KEEP else "delete"
            self.events.append(f"{work.cluster}: {verb} {work.key.name}")

    def _applied(self, place, work):
        [manifest], before = work.manifests, self._copies.get(place, ({},))
        version, is_job = version_of(manifest), manifest["kind"] == "Job"
        is_ill = version == "bad" or (work.cluster in self.unhealthy and manifest["kind"] == "Deployment")
        health = Health.UNHEALTHY if is_ill else Health.HEALTHY
        if before[:2] != (manifest, health):
            self._copies[place] = (manifest, health, format_micro_time(self.now))
        if not before[0] or version_of(before[0]) != version:
            self.events.append(f"{work.cluster}: apply {work.key.name}:{version}")
        report = Report(
            identifier(0, manifest, None),
            {},
            health,
            health_since=self._copies[place][2],
            finished=is_job and version != "slow",
            incarnation=work.incarnation,
        )
        status = {"conditions": [{"type": "Applied", "status": "True"}], "manifestStatuses": [report.to_json()]}
        return replace(work, stored={"status": status})

    def _stored(self):
        works = [work.to_object() | work.stored for work in self._works.values()]
        applications = [application.to_object() for application in self.applications.values()]
        return [*self.clusters.values(), *self.objects.values(), *applications, *works]

    def _reconcile(self, objects):
        with LuaPool() as lua:
            planner = OfflinePlanner(objects, lua, self.now)
            planner.snapshot = snapshot = replace(planner.snapshot, fresh_since=self.now)
            self.workloads = planner.plans()
        assert not planner.failures, planner.failures
        for key, plan in self.workloads.items():
            writes = plan.writes()
            self.put(plan.binding.to_object(), *(revision.to_object() for revision in writes.new_revisions))
            for revision in writes.dropped_revisions:
                del self.objects[ObjectKey.of(revision.to_object())]
            self._works |= {(work.cluster, key): replace(work, stored={}) for work in writes.works}
            for member, decision in writes.withdrawals.items():
                self.on_removal(self._works[member, key])
                self._works[member, key] = decision.recorded_in(self._works[member, key])
        for (_namespace, name), application in snapshot.applications.items():
            self.plans[name] = plan = plan_application(application, self.workloads.get, snapshot)
            stored = application.stored | {"status": plan.status(self.now)}
            self.applications[name] = replace(plan.application, stored=stored)
