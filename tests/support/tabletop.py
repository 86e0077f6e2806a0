"""The planner with no server: each step stores the plans, and members that are up carry out their Works at once."""

from __future__ import annotations

from dataclasses import replace

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Health, Report
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey, dig
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_micro_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.validation.own_kinds import with_defaults
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.clusters.taints import wanted_taints
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.work_status import identifier
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.planner import OfflinePlanner
from support.api import ref

_RECONCILES = 8


class Tabletop:
    """One workload on the members a, b and c. Change `down`, `unhealthy` and the like, and then `run`."""

    def __init__(self, template, policy, *others):
        self.template, self.policy, self.others = template, policy, list(others)
        self.now = self._began = 1_800_000_000
        self.down, self.unhealthy, self.finished, self.unprobed = set(), set(), set(), set()
        self.failing_probes = set()
        """Their probes fail, and `Ready` does not say so yet."""
        self.refusing = set()
        """They apply nothing."""
        self.status = {}
        self.conventions = False
        self.clusters = {name: ref("cluster.karmada.io/v1alpha1", "Cluster", name) | {"spec": {}} for name in "abc"}
        self.plan = self.binding = None
        self.works, self.revisions = {}, {}
        self.bad_images = set()
        """A copy that runs one of these is unhealthy."""
        self.failed = set()
        """Their copies are unhealthy for good."""
        self.causes = {}
        """What the pods of unhealthy copies say, by member."""
        self.own_counts = {}
        """The replicas that members' own autoscalers have chosen."""
        self._health = {}

    def run(self, after=0, *, same_run=False, rounds=_RECONCILES):
        """Plans again `after` seconds, as a rule in a new run of the engine. Returns the shares."""
        self.now += after
        if not same_run:
            self._began = self.now
        for name in self.clusters.keys() - self.unprobed:
            self._probe(name)
        earlier = None
        for _round in range(rounds):
            self.report()
            objects = self._objects()
            if objects == earlier:
                break  # Planning is pure, so the plan would be the same.
            self._reconcile(objects)
            earlier = objects
        return dict(self.plan.binding.clusters)

    @property
    def running(self):
        """The replicas in each Work that has no order to go."""
        return {name: work.replicas for name, work in self.works.items() if not work.withdrawal}

    @property
    def blocked(self):
        condition = self.plan.summary.condition("FailoverBlocked")
        return condition and condition.reason

    @staticmethod
    def image_in(work):
        return dig(work.manifests[0], "spec", "template", "spec", "containers", default=[{}])[0].get("image")

    def taint(self, name, key, effect="NoExecute"):
        self.clusters[name]["spec"].setdefault("taints", []).append({"key": key, "effect": effect})

    def _answers(self, name):
        return name not in self.down | self.failing_probes | self.unprobed

    def _probe(self, name):
        cluster = self.clusters[name]
        status = cluster.setdefault("status", {"flotilla": {}})
        times = ["lastProbeTime", "lastSeenTime", "lastSyncTime"] if self._answers(name) else ["lastProbeTime"]
        status["flotilla"] |= dict.fromkeys(times, format_micro_time(self.now))
        status["conditions"] = [{"type": "Ready", "status": str(name not in self.down)}]
        policies = [other for other in self.others if other["kind"] == "ClusterTaintPolicy"]
        cluster["spec"]["taints"] = wanted_taints(cluster, policies, self.now)

    def report(self):
        """The members that answer carry out their Works, and report on them."""
        for name in filter(self._answers, list(self.works)):
            work = self.works.pop(name)
            if work.withdrawal:
                self._health.pop(name, None)
                continue
            health = (
                Health.UNHEALTHY
                if name in self.unhealthy | self.failed or self.image_in(work) in self.bad_images
                else Health.HEALTHY
            )
            if self._health.get(name, ())[:2] != (health, work.manifests):
                self._health[name] = (health, work.manifests, format_micro_time(self.now))
            report = Report(
                identifier(0, work.manifests[0], None),
                self.status,
                health,
                failed=name in self.failed,
                reason="OutOfLuck" if name in self.failed else "",
                health_since=self._health[name][2],
                finished=name in self.finished,
                incarnation=work.incarnation,
                replicas=self.own_counts.get(name),
                causes=self.causes.get(name, ()),
            )
            outcome = {"type": "Applied", "status": str(name not in self.refusing), "message": "it was refused"}
            status = {"conditions": [outcome], "manifestStatuses": [] if name in self.refusing else [report.to_json()]}
            self.works[name] = replace(work, stored={"status": status})

    def _objects(self):
        works = [work.to_object() | work.stored for work in self.works.values()]
        stored = filter(None, [self.binding, *works, *self.revisions.values()])
        return [*self.clusters.values(), self.template, with_defaults(self.policy), *self.others, *stored]

    def _reconcile(self, objects):
        with LuaPool() as lua:
            planner = OfflinePlanner(objects, lua, self.now)
            planner.snapshot = self.snapshot = replace(
                planner.snapshot, fresh_since=self._began, conventions=self.conventions
            )
            self.plan = plan = planner.plans()[ObjectKey.of(self.template)]
        self.binding = None if plan.bound.unbound else plan.binding.to_object()
        writes = plan.writes()
        self.revisions |= {revision.digest: revision.to_object() for revision in writes.new_revisions}
        for revision in writes.dropped_revisions:
            del self.revisions[revision.digest]
        for work in writes.works:
            self.works[work.cluster] = replace(work, stored={})
        for name, decision in writes.withdrawals.items():
            self.works[name] = decision.recorded_in(self.works[name])
