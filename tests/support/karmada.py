"""A control plane as Karmada left it, played back from `tests/data/karmada` onto real API servers.

Karmada's own CRDs and webhooks have stand-ins. So has its aggregated server: a second API server holds the Clusters.
"""

from __future__ import annotations

import base64
import contextlib
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.client import Client
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.hub.record_labels import label_records
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.takeover.steps import Takeover
from support.api import ApiError, ref
from support.egress import Egress
from support.examples import NEVER_READY, POLICY_API, condition, definition
from support.fleet import start_servers, unique_name
from support.waiting import until

DATA = Path(__file__).parents[1] / "data" / "karmada"
CLUSTER_API, WORK_API, BINDING_API = (
    "cluster.karmada.io/v1alpha1",
    "work.karmada.io/v1alpha1",
    "work.karmada.io/v1alpha2",
)
API_SERVICE = ref("apiregistration.k8s.io/v1", "APIService", "v1alpha1.cluster.karmada.io")
WEBHOOKS = ref("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutating-config")

_MANAGER = "karmada-controller-manager"
# The hub has no such Service, so every call fails, as when Karmada's webhook server is stopped.
_STOPPED = {"service": {"namespace": "karmada-system", "name": "karmada-webhook"}}
_KINDS = {
    POLICY_API: ("PropagationPolicy", "ClusterPropagationPolicy", "OverridePolicy", "ClusterOverridePolicy"),
    WORK_API: ("Work",),
    "work.karmada.io/v1alpha1,v1alpha2": ("ResourceBinding", "ClusterResourceBinding"),
    "config.karmada.io/v1alpha1": ("ResourceInterpreterCustomization",),
    "apps.karmada.io/v1alpha1": ("WorkloadRebalancer",),
    "networking.karmada.io/v1alpha1": ("MultiClusterService",),
    "autoscaling.karmada.io/v1alpha1": ("FederatedHPA", "CronFederatedHPA"),
}
_NAMESPACED = ("PropagationPolicy", "OverridePolicy", "Work", "ResourceBinding", "FederatedHPA", "CronFederatedHPA")


@contextlib.contextmanager
def recorded_karmada(sandbox, fleet):
    """With the healthy recording played back, on member1 and member2 of the shared fleet."""
    hub, storage = start_servers(sandbox, {unique_name("karmada"): "hub", unique_name("clusters"): "bare"})
    karmada = Karmada(hub, storage, fleet.members[:2])
    try:
        with Egress(hub, storage):
            karmada.install()
            karmada.play_back("healthy")
            yield karmada
    finally:
        karmada.clear_members()
        hub.remove()
        storage.remove()


async def take_over(karmada, *, warn=print, watch_seconds=0, **options):
    async with Client(Connection(karmada.kubeconfig), name="hub") as hub:
        identity = await Takeover(hub, ChangeRecorder(), print, warn, watch_seconds=watch_seconds, **options).run()
        await label_records(hub, ChangeRecorder())
        return identity


class Karmada:
    def __init__(self, server, storage, members):
        self.server = server
        self.kubeconfig = server.engine_kubeconfig
        self.members = {member.name: member for member in members}
        self.namespace = unique_name("shop")
        self._storage = storage
        self._widgets = definition(f"{self.namespace}.example.com")
        self._uids = {}
        self._sent = []

    def __getitem__(self, name):
        return self.members[name]

    def named(self, kind, name):
        """A reference to one of the recorded templates."""
        api_version = {"Deployment": "apps/v1", "Job": "batch/v1", "Widget": f"{self.namespace}.example.com/v1"}
        return ref(api_version.get(kind, "v1"), kind, name, self.namespace)

    def pods(self):
        return {
            (name, pod["metadata"]["name"], pod["metadata"]["uid"])
            for name, member in self.members.items()
            for pod in member.list("v1", "Pod", self.namespace)
        }

    def install(self):
        execution = [f"karmada-es-{name}" for name in self.members]
        for name in ("karmada-system", "karmada-cluster", self.namespace, *execution):
            self.server.create_namespace(name)
        for server in (self.server, *self.members.values()):
            server.apply(self._widgets)
        for api_versions, kinds in _KINDS.items():
            for kind in kinds:
                self._define(api_versions, kind)
        self._aggregate_clusters()
        rule = {"apiGroups": ["work.karmada.io"], "apiVersions": ["*"], "resources": ["*"], "operations": ["UPDATE"]}
        webhook = {"clientConfig": _STOPPED, "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]}
        self.server.create(WEBHOOKS | {"webhooks": [{"name": "work.karmada.io", **webhook}]})

    def _define(self, api_versions, kind):
        group, _slash, versions = api_versions.partition("/")
        first, *later = versions.split(",")
        crd = self.server.create(_stand_in(group, first, kind))
        for version in later:  # As after an upgrade, both count as stored.
            (old,) = crd["spec"]["versions"]
            conversion = {
                "strategy": "Webhook",
                "webhook": {"clientConfig": _STOPPED, "conversionReviewVersions": ["v1"]},
            }
            spec = {"versions": [old | {"storage": False}, old | {"name": version}], "conversion": conversion}
            self.server.merge(crd, {"spec": spec})
            until(lambda api=f"{group}/{version}": self.server.serves(api, kind), f"{kind} is served")

    def _aggregate_clusters(self):
        self._storage.create(_stand_in("cluster.karmada.io", "v1alpha1", "Cluster"))
        rbac = "rbac.authorization.k8s.io"
        rules = [
            {"apiGroups": ["cluster.karmada.io"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
            {"nonResourceURLs": ["/apis", "/apis/*"], "verbs": ["get"]},
        ]
        # The hub has no certificate for a front proxy, so what it passes on arrives without a user.
        self._storage.create(ref(f"{rbac}/v1", "ClusterRole", "clusters") | {"rules": rules})
        self._storage.create(
            ref(f"{rbac}/v1", "ClusterRoleBinding", "clusters")
            | {"roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "clusters"}}
            | {"subjects": [{"apiGroup": rbac, "kind": "User", "name": "system:anonymous"}]}
        )
        address = urlsplit(self._storage.url)
        service = {"namespace": "karmada-system", "name": "aggregated", "port": address.port}
        alias = {"type": "ExternalName", "externalName": address.hostname}
        self.server.create(ref("v1", "Service", "aggregated", "karmada-system") | {"spec": alias})
        spec = {"group": "cluster.karmada.io", "version": "v1alpha1", "groupPriorityMinimum": 1, "versionPriority": 1}
        self.server.create(API_SERVICE | {"spec": spec | {"service": service, "insecureSkipTLSVerify": True}})
        until(
            lambda: condition(self.server.get(API_SERVICE), "Available").get("status") == "True", "Clusters are served"
        )

    def play_back(self, recording):
        text = (DATA / f"{recording}.jsonl").read_text()
        text = re.sub(r"\bshop\b", self.namespace, text).replace('"example.com', f'"{self.namespace}.example.com')
        objects = [json.loads(line) for line in text.splitlines()]
        self._send([obj for obj in objects if obj["kind"] == "Work"])
        for obj in objects:
            if obj["kind"] == "Cluster":
                self._join(obj)
            else:
                self._store(self._as_sent_now(obj))

    def play_back_failures(self):
        """A status that stayed behind, a release that failed everywhere, and two deletions during an outage."""
        self.play_back("troubled")
        self["member1"].merge(self.named("Widget", "report"), {"status": {"phase": "Ready"}}, "status")

    def _send(self, works):
        """As Karmada does: a plain create of each manifest."""
        sendings = [
            (self.members[work["metadata"]["namespace"].removeprefix("karmada-es-")], manifest)
            for work in works
            for manifest in work["spec"]["workload"]["manifests"]
        ]
        self._sent += sendings
        for member, manifest in sorted(sendings, key=lambda sending: sending[1]["kind"] != "Namespace"):
            _create(member, manifest)
        until(lambda: all(_has_settled(member.get(manifest)) for member, manifest in sendings), "the copies settle")

    def _as_sent_now(self, obj):
        """The copies have just been made, so what was recorded of their generations and times is replaced."""
        status = obj.get("status", {})
        for entry in status.get("manifestStatuses") or status.get("aggregatedStatus") or ():
            if "generation" in entry.get("status", ()):
                entry["status"] |= {"generation": 1, "observedGeneration": 1}
            elif "completionTime" in entry.get("status", ()):
                live = self["member1"].get(self.named("Job", "migrate"))["status"]
                entry["status"] = {name: live[name] for name in entry["status"]}
        return obj

    def _join(self, cluster):
        member = self.members[cluster["metadata"]["name"]]
        cluster["spec"]["apiEndpoint"] = member.url
        if cluster["spec"]["id"] != member.name:
            cluster["spec"]["id"] = member.get(ref("v1", "Namespace", "kube-system"))["metadata"]["uid"]
        stored = self._store(cluster, self._storage)
        token = json.loads(Path(member.engine_kubeconfig).read_text())["users"][0]["user"]["token"]
        data = {"token": token.encode(), "caBundle": Path(member.ca_file).read_bytes()}
        secret = ref("v1", "Secret", member.name, "karmada-cluster")
        owner = {"apiVersion": CLUSTER_API, "kind": "Cluster", "name": member.name, "uid": stored["metadata"]["uid"]}
        secret["metadata"]["ownerReferences"] = [owner]
        self.server.create(secret | {"data": {key: base64.b64encode(value).decode() for key, value in data.items()}})

    def _store(self, obj, server=None):
        """With the UIDs and generations that this server gives in place of the recorded ones."""
        server = server or self.server
        metadata, status = obj["metadata"], obj.pop("status", None)
        recorded_uid, generation = metadata.pop("uid"), metadata.pop("generation", None)
        is_deleted = metadata.pop("deletionTimestamp", None)
        for reference in (*metadata.get("ownerReferences", ()), *filter(None, [obj.get("spec", {}).get("resource")])):
            reference["uid"] = self._uids.get(reference["uid"]) or self._uid_of(reference)
        stored = (
            _create(server, obj) if "karmada.io" in obj["apiVersion"] else _create_template(server, obj, generation)
        )
        self._uids[recorded_uid] = stored["metadata"]["uid"]
        if status:
            if "schedulerObservedGeneration" in status:
                status["schedulerObservedGeneration"] += stored["metadata"]["generation"] - generation
            path = f"{server.path(stored)}/status?fieldManager={_MANAGER}"
            server.request("PATCH", path, {"status": status}, "application/merge-patch+json")
        if is_deleted:
            server.delete(stored)
        return stored

    def _uid_of(self, reference):
        return self.server.get(ref(reference["apiVersion"], reference["kind"], reference["name"]))["metadata"]["uid"]

    def clear_members(self):
        for member, manifest in self._sent:
            with contextlib.suppress(ApiError):
                member.merge(manifest, {"metadata": {"labels": {"work.karmada.io/permanent-id": None}}})
            member.delete(manifest)
        for member in self.members.values():
            member.delete(self._widgets)


def _create(server, obj):
    collection = server.path(obj).rpartition("/")[0]
    return server.request("POST", f"{collection}?fieldManager={_MANAGER}", obj)


def _create_template(server, template, generation):
    """Works name their template's generation. A Deployment's counts each change of annotations, such as a claim."""
    edits = (generation or 1) - 1
    if not edits:
        return server.create(template)
    metadata = template["metadata"]
    server.create(template | {"metadata": metadata | {"annotations": {"edit": "0"}}})
    for edit in range(1, edits):
        server.merge(template, {"metadata": {"annotations": {"edit": str(edit)}}})
    return server.merge(template, {"metadata": {"annotations": {"edit": None, **metadata["annotations"]}}})


def _has_settled(copy):
    if copy["kind"] == "Deployment":
        is_broken = copy["spec"]["template"]["metadata"].get("annotations") == NEVER_READY
        return copy["status"].get("updatedReplicas" if is_broken else "availableReplicas") == copy["spec"]["replicas"]
    return copy["kind"] != "Job" or "completionTime" in copy["status"]


def _stand_in(group, version, kind):
    plural = re.sub("y$", "ie", kind.lower()) + "s"
    crd = definition(group, kind)
    crd["metadata"]["name"] = f"{plural}.{group}"
    crd["spec"] |= {
        "names": {"kind": kind, "plural": plural},
        "scope": "Namespaced" if kind in _NAMESPACED else "Cluster",
    }
    crd["spec"]["versions"][0]["name"] = version
    return crd
