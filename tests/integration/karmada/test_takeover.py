"""A takeover from Karmada that is killed again and again, and the hub that comes of it."""

from __future__ import annotations

import asyncio
import re
from types import SimpleNamespace

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.marks import binding_label
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from support.api import ref
from support.auditing import audit, found
from support.autoscalers import LEAP_DAY, cron_hpa, cron_rule
from support.examples import POLICY_API, condition
from support.hubs import Hub
from support.karmada import API_SERVICE, BINDING_API, CLUSTER_API, WEBHOOKS, WORK_API, recorded_karmada, take_over
from support.playbooks import run_tasks
from support.waiting import until

pytestmark = pytest.mark.slow

UNIMPLEMENTED = ref("networking.karmada.io/v1alpha1", "MultiClusterService", "unimplemented")


class Killed(BaseException):
    pass


class Killer:
    """Ends a run right after its first write of a sort that no earlier run has made."""

    def __init__(self, monkeypatch):
        self.sorts = set()
        write = Client.write

        async def write_until_killed(client, request):
            async with self._one_at_a_time:
                if self._has_struck:
                    raise Killed
                reply = await write(client, request)
                sort = (client.name == "hub", request.method, self._resource(request))
                self._has_struck = sort not in self.sorts
                self.sorts.add(sort)
                if self._has_struck:
                    raise Killed
                return reply

        monkeypatch.setattr(Client, "write", write_until_killed)

    @staticmethod
    def _resource(request):
        """Patches go to many kinds in the same way, and a run for each would only cost time."""
        plural, *rest = re.sub(r"^/(api|apis/[^/]+)/[^/]+/(namespaces/[^/]+/)?", "", request.path).split("/")
        is_one_of_many = request.method == "PATCH" and plural not in ("customresourcedefinitions", "secrets")
        return () if is_one_of_many else (plural, *rest[1:])

    async def kills(self, run):
        self._one_at_a_time, self._has_struck = asyncio.Lock(), False
        try:
            await run
        except Killed:
            return True
        return False


class InheritedHub(Hub):
    async def set_up(self):
        return self.server.get(ref("v1", "ConfigMap", "flotilla-hub", "karmada-system"))["data"]["id"]


def uids(karmada):
    kinds = ((WORK_API, "Work"), (BINDING_API, "ResourceBinding"), (BINDING_API, "ClusterResourceBinding"))
    listed = (obj for kind in (*kinds, (POLICY_API, "PropagationPolicy")) for obj in karmada.server.list(*kind))
    return {obj["metadata"]["uid"]: obj["metadata"]["name"] for obj in listed}


def specs(karmada):
    kinds = (("apps/v1", "Deployment"), ("batch/v1", "Job"), ("v1", "Service"))
    return {
        obj["metadata"]["uid"]: obj["spec"]
        for member in karmada.members.values()
        for kind in kinds
        for obj in member.list(*kind, karmada.namespace)
    }


def yearly(karmada):
    return cron_hpa(karmada.named("Deployment", "release"), cron_rule("more", LEAP_DAY, 9))


@pytest.fixture(scope="module")
def taken(sandbox, fleet, tmp_path_factory):
    """What was seen on the way, since the tests go on to change things."""
    with recorded_karmada(sandbox, fleet) as karmada:
        karmada.play_back_failures()
        karmada.server.create(UNIMPLEMENTED)
        karmada.server.create(yearly(karmada))
        karmada["member1"].merge(karmada.named("Deployment", "scaled"), {"spec": {"replicas": 3}})
        until(lambda: sum("scaled" in name for _member, name, _uid in karmada.pods()) == 3, "the member has scaled")

        def look():
            clusters = karmada.server.list(CLUSTER_API, "Cluster")
            return SimpleNamespace(pods=karmada.pods(), uids=uids(karmada), specs=specs(karmada), clusters=clusters)

        before, warnings = look(), []
        with pytest.MonkeyPatch.context() as monkeypatch:
            killer = Killer(monkeypatch)
            while asyncio.run(killer.kills(take_over(karmada, warn=warnings.append))):
                pass
        after = look()
        karmada.server.merge(karmada.named("ConfigMap", "settings"), {"data": {"b": None}})
        tasks = [{"flotilla.kube.hub": {"takeover": True}}, {"flotilla.kube.reconcile": {}}]
        again, first_run = run_tasks(
            tasks, tmp_path_factory.mktemp("again"), "--diff", hub=karmada.kubeconfig
        ).succeeded()
        hub = InheritedHub(karmada.server, karmada.members.values(), {}, "native")
        hub.namespace = karmada.namespace
        yield SimpleNamespace(
            karmada=karmada,
            hub=hub,
            before=before,
            after=after,
            run=look(),
            again=again,
            first_run=first_run,
            warnings=warnings,
            kills=killer.sorts,
        )


def test_a_takeover_that_is_killed_at_each_sort_of_write_is_finished_by_running_it_again(taken):
    assert {(True, "DELETE", ("apiservices",)), (True, "PUT", ("works",)), (False, "PATCH", ())} <= taken.kills
    server = taken.hub.server
    assert not taken.again["changed"]
    assert server.get(WEBHOOKS) is None
    assert "service" not in server.get(API_SERVICE)["spec"]
    assert server.list("v1", "Secret", "karmada-system") == []


def test_clusters_keep_their_specs_and_credentials(taken):
    for old, new in zip(taken.before.clusters, taken.after.clusters, strict=True):
        name = old["metadata"]["name"]
        real_id = taken.hub[name].get(ref("v1", "Namespace", "kube-system"))["metadata"]["uid"]
        assert (new["spec"], new["status"]) == (old["spec"] | {"id": real_id}, old["status"])
        assert "finalizers" not in new["metadata"]
        assert "ownerReferences" not in taken.hub.server.get(ref("v1", "Secret", name, "karmada-cluster"))["metadata"]


def test_every_record_stays_but_the_works_that_karmada_made_for_itself(taken):
    before, after = taken.before.uids, taken.after.uids
    assert after.keys() <= before.keys()
    assert {before[uid].rpartition("-")[0] for uid in before.keys() - after.keys()} == {
        taken.hub.namespace,
        "karmada-impersonator",
    }
    assert taken.run.uids.keys() <= after.keys()
    namespace = taken.hub["member1"].get(ref("v1", "Namespace", taken.hub.namespace))
    assert list(namespace["metadata"]["labels"]) == ["kubernetes.io/metadata.name"]


def test_no_pod_restarts_and_nothing_moves_or_changes(taken):
    assert taken.before.pods
    assert taken.run.pods == taken.before.pods
    assert taken.run.specs == taken.before.specs
    told = {(change["action"], change["object"]["name"]) for change in taken.first_run["changes"]}
    assert told <= {("update", "settings"), ("update", "scaled"), ("delete", "obsolete")}


def test_a_kind_that_is_not_implemented_stays_with_a_warning(taken):
    assert taken.hub.server.get(UNIMPLEMENTED)
    assert any("MultiClusterService is not implemented" in warning for warning in taken.warnings)


def test_an_autoscaler_goes_on(taken):
    assert condition(taken.hub.server.get(yearly(taken.karmada)), "AbleToScale")["status"] == "True"
    assert not any("HPA" in warning for warning in taken.warnings)


def test_what_karmada_left_stale_stuck_or_behind_is_put_right(taken):
    hub, named = taken.hub, taken.karmada.named
    assert hub.server.get(named("Widget", "report"))["status"] == {"phase": "Ready"}
    assert condition(hub.binding(named("Deployment", "release")), "Scheduled")["status"] == "True"
    assert hub.copies(named("ConfigMap", "obsolete")) == {}
    hub.server.merge(named("Deployment", "release"), {"spec": {"template": {"metadata": {"annotations": None}}}})
    hub.converge_until(lambda: found(hub) == {("Residual", "member2", "lost")}, "only the residual is left")
    assert audit(hub, repair=True)["findings"] == []
    assert hub.copies(named("ConfigMap", "lost")) == {}


def test_a_field_that_was_removed_before_the_first_run_leaves_the_members(taken):
    copies = taken.hub.copies(taken.karmada.named("ConfigMap", "settings"))
    assert [copy["data"] for copy in copies.values()] == [{"a": "1"}] * 2


def test_fields_that_karmada_sent_can_be_removed(taken):
    hub, web = taken.hub, taken.karmada.named("Deployment", "web")
    paths = ("/spec/template/spec/containers/0/env", "/spec/minReadySeconds", "/metadata/labels/tier")
    removals = [{"op": "remove", "path": path} for path in paths]
    hub.server.request("PATCH", hub.server.path(web), removals, "application/json-patch+json")
    hub.converge()
    copies = hub.copies(web).values()
    labels = {"app": "web", names.HUB_LABEL: hub.id, **binding_label(ObjectKey.of(web))}
    assert [copy["metadata"]["labels"] for copy in copies] == [labels] * 2
    for copy in copies:
        assert "env" not in copy["spec"]["template"]["spec"]["containers"][0]
        assert "minReadySeconds" not in copy["spec"]


def test_deleting_a_template_a_policy_or_a_standalone_work_takes_effect(taken):
    hub, named = taken.hub, taken.karmada.named
    role = ref("rbac.authorization.k8s.io/v1", "ClusterRole", f"{hub.namespace}:reader")
    roles = ref(POLICY_API, "ClusterPropagationPolicy", "roles")
    doomed = (role, named("Service", "web"), named("ConfigMap", "by-hand"))
    assert all(map(hub.copies, doomed))
    for obj in (*doomed[:2], roles, ref(WORK_API, "Work", "by-hand", "karmada-es-member1")):
        hub.server.delete(obj)
    hub.converge_until(lambda: not any(map(hub.copies, doomed)), "the copies are gone")
    assert hub.server.get(roles) is None
    assert hub.binding(role) is None
