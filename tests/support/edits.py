"""A small object of each built-in kind that people deploy, and ordinary edits to it."""

from __future__ import annotations

import base64
import copy
from dataclasses import dataclass

NAME = "the-name"
GONE = object()
POD = "spec.template.spec"
APP = f"{POD}.containers.0"
LABELS = {"app": NAME}
SELECTOR = {"matchLabels": LABELS}
HTTP = {"httpGet": {"path": "/", "port": 80}}


def changed(obj, changes):
    """`changes` maps dotted paths to their new values."""
    obj = copy.deepcopy(obj)
    for path, value in changes.items():
        *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
        holder = obj
        for step in parents:
            holder = holder[step] if isinstance(step, int) else holder.setdefault(step, {})
        if value is GONE:
            del holder[last]
        else:
            holder[last] = value
    return obj


def variables(*pairs):
    return [{"name": name, "value": value} for name, value in (pair.split("=") for pair in pairs)]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def _pod(**spec):
    container = {"name": "app", "image": "app:1", "env": variables("A=1"), "ports": [{"containerPort": 80}]}
    return {"containers": [container], "nodeSelector": {"runs": "nowhere"}, **spec}


def _controller(**spec):
    return {"spec": {"selector": SELECTOR, "template": {"metadata": {"labels": LABELS}, "spec": _pod()}, **spec}}


def _claim(size):
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}


def _webhooks():
    rule = {"apiGroups": ["none.example.com"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["nones"]}
    service = {"service": {"namespace": "default", "name": "none"}}
    hook = {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule]}
    return {"webhooks": [hook | {"clientConfig": service}]}


_JOB = {"suspend": True, "template": {"spec": _pod(restartPolicy="Never")}}
_RULES = {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}
_RBAC = "rbac.authorization.k8s.io"
_BINDING = {
    "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "view"},
    "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "a"}],
}
_BACKEND = {"service": {"name": "web", "port": {"number": 80}}}
_VERSION = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
_TWICE = variables("A=1", "B=$(A)", "A=2")

# For each kind: its fields, and its edits. An edit that is a pair first changes the object to start from.
_KINDS = {
    "apps/v1 Deployment": (
        _controller(replicas=0),
        {
            "image": {f"{APP}.image": "app:2"},
            "recreate": {"spec.strategy": {"type": "Recreate"}},
            "rolling": ({"spec.strategy": {"type": "Recreate"}}, {"spec.strategy": GONE}),
            "variable twice": {f"{APP}.env": _TWICE},
            "born with a variable twice": ({f"{APP}.env": _TWICE}, {f"{APP}.image": "app:2", f"{APP}.ports": GONE}),
            "variable once again": ({f"{APP}.env": _TWICE}, {f"{APP}.env": variables("A=3")}),
            "doubled variable dropped": ({f"{APP}.env": _TWICE}, {f"{APP}.env": variables("B=1")}),
            "port twice": {f"{APP}.ports": [{"containerPort": 80, "name": name} for name in ("http", "metrics")]},
            "value from": {f"{APP}.env.0": {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}},
            "probe handler": ({f"{APP}.livenessProbe": HTTP}, {f"{APP}.livenessProbe": {"tcpSocket": {"port": 80}}}),
            "volume source": (
                {f"{POD}.volumes": [{"name": "data"}]},
                {f"{POD}.volumes": [{"name": "data", "configMap": {"name": "data"}}]},
            ),
            "nameless pull secret": {f"{POD}.imagePullSecrets": [{}]},
            "container renamed": {f"{APP}.name": "web"},
            "selector": {"spec.selector.matchLabels": {"a": "b"}, "spec.template.metadata.labels": {"a": "b"}},
            "invalid": {"spec.minReadySeconds": -1},
        },
    ),
    "apps/v1 StatefulSet": (
        _controller(
            replicas=0, serviceName="a", volumeClaimTemplates=[{"metadata": {"name": "a"}, "spec": _claim("1Gi")}]
        ),
        {
            "image": {f"{APP}.image": "app:2"},
            "on delete": {"spec.updateStrategy": {"type": "OnDelete"}},
            "claim size": {"spec.volumeClaimTemplates.0.spec": _claim("2Gi")},
        },
    ),
    "apps/v1 DaemonSet": (_controller(), {"on delete": {"spec.updateStrategy": {"type": "OnDelete"}}}),
    "apps/v1 ReplicaSet": (_controller(replicas=0), {"variable dropped": {f"{APP}.env": GONE}}),
    "v1 ReplicationController": (_controller(replicas=0, selector=LABELS), {"image": {f"{APP}.image": "app:2"}}),
    "v1 PodTemplate": ({"template": {"spec": _pod()}}, {"variable twice": {"template.spec.containers.0.env": _TWICE}}),
    "v1 Pod": (
        {"spec": _pod(automountServiceAccountToken=False)},
        {"image": {"spec.containers.0.image": "app:2"}, "variable": {"spec.containers.0.env": variables("A=2")}},
    ),
    "batch/v1 Job": ({"spec": _JOB}, {"deadline": {"spec.activeDeadlineSeconds": 9}, "image": {f"{APP}.image": "a:2"}}),
    "batch/v1 CronJob": (
        {"spec": {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": _JOB}}},
        {"variable twice": {f"spec.jobTemplate.{APP}.env": _TWICE}, "schedule": {"spec.schedule": "0 1 1 1 *"}},
    ),
    "v1 Service": (
        {"spec": {"selector": LABELS, "ports": [{"name": "http", "port": 80}]}},
        {
            "port": {"spec.ports.0.port": 8080},
            "both protocols": {
                "spec.ports": [{"name": "http", "port": 80}, {"name": "udp", "port": 80, "protocol": "UDP"}]
            },
            "node port": {"spec.type": "NodePort"},
            "cluster ip": ({"spec.type": "LoadBalancer"}, {"spec.type": GONE}),
            "external name": {"spec": {"type": "ExternalName", "externalName": "a.example.com"}},
            "affinity dropped": ({"spec.sessionAffinity": "ClientIP"}, {"spec.sessionAffinity": GONE}),
            "headless": {"spec.clusterIP": "None"},
        },
    ),
    "v1 ConfigMap": (
        {"data": {"a": "1", "b": "2"}},
        {
            "key dropped": {"data.b": GONE},
            "binary": {"data.b": GONE, "binaryData": {"b": encoded("2")}},
            "immutable": ({"immutable": True}, {"data.a": "2"}),
        },
    ),
    "v1 Secret": ({"data": {"a": encoded("1")}}, {"key": {"data": {"b": encoded("2")}}, "type": {"type": "a.io/b"}}),
    "v1 ServiceAccount": (
        {"imagePullSecrets": [{"name": "a"}, {"name": "b"}]},
        {
            "pull secret replaced": {"imagePullSecrets.0.name": "c"},
            "pull secrets dropped": {"imagePullSecrets": GONE},
        },
    ),
    "v1 PersistentVolumeClaim": (
        {"spec": _claim("1Gi") | {"storageClassName": "none"}},
        {"label": {"metadata.labels": LABELS}, "class": {"spec.storageClassName": "other"}},
    ),
    "v1 LimitRange": (
        {"spec": {"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": "1Ti"}}]}},
        {"maximum": {"spec.limits.0.max.storage": "2Ti"}},
    ),
    "v1 ResourceQuota": (
        {"spec": {"hard": {"count/nones.example.com": "1"}}},
        {"limit": {"spec.hard": {"count/others.example.com": "1"}}, "scope": {"spec.scopes": ["Terminating"]}},
    ),
    "autoscaling/v2 HorizontalPodAutoscaler": (
        {"spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}, "maxReplicas": 3}},
        {"behavior": {"spec.behavior": {"scaleDown": {"stabilizationWindowSeconds": 9}}}},
    ),
    "policy/v1 PodDisruptionBudget": (
        {"spec": {"selector": SELECTOR, "minAvailable": 1}},
        {"max unavailable": {"spec.minAvailable": GONE, "spec.maxUnavailable": 1}},
    ),
    "networking.k8s.io/v1 Ingress": (
        {"spec": {"defaultBackend": _BACKEND}},
        {"port name": {"spec.defaultBackend.service.port": {"name": "http"}}},
    ),
    "networking.k8s.io/v1 NetworkPolicy": (
        {"spec": {"podSelector": SELECTOR}},
        {"egress": {"spec.egress": [{}], "spec.policyTypes": ["Egress"]}},
    ),
    "discovery.k8s.io/v1 EndpointSlice": (
        {"addressType": "IPv4", "endpoints": [{"addresses": ["192.0.2.1"]}]},
        {"address": {"endpoints.0.addresses": ["192.0.2.2"]}, "type": {"addressType": "FQDN", "endpoints": []}},
    ),
    f"{_RBAC}/v1 Role": (_RULES, {"verb": {"rules.0.verbs": ["list"]}}),
    f"{_RBAC}/v1 RoleBinding": (_BINDING, {"subject": {"subjects.0.name": "b"}, "role": {"roleRef.name": "edit"}}),
    f"{_RBAC}/v1 ClusterRole": (_RULES, {"rules dropped": {"rules": GONE}}),
    f"{_RBAC}/v1 ClusterRoleBinding": (_BINDING, {"role": {"roleRef.name": "edit"}}),
    "v1 Namespace": ({}, {"label dropped": ({"metadata.labels": LABELS}, {"metadata.labels": GONE})}),
    "v1 PersistentVolume": (
        {"spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/a"}}},
        {"size": {"spec.capacity.storage": "2Gi"}, "source": {"spec.hostPath.path": "/b"}},
    ),
    "storage.k8s.io/v1 StorageClass": (
        {"provisioner": "example.com/a"},
        {"expansion": {"allowVolumeExpansion": True}, "parameters": {"parameters": {"a": "1"}}},
    ),
    "storage.k8s.io/v1 CSIDriver": (
        {"spec": {"attachRequired": False}},
        {"capacity": {"spec.storageCapacity": True}, "attach": {"spec.attachRequired": True}},
    ),
    "scheduling.k8s.io/v1 PriorityClass": ({"value": 1}, {"text": {"description": "a"}, "value": {"value": 2}}),
    "node.k8s.io/v1 RuntimeClass": ({"handler": "a"}, {"handler": {"handler": "b"}}),
    "networking.k8s.io/v1 IngressClass": (
        {"spec": {"controller": "example.com/a"}},
        {"controller": {"spec.controller": "example.com/b"}},
    ),
    "flowcontrol.apiserver.k8s.io/v1 PriorityLevelConfiguration": (
        {"spec": {"type": "Limited", "limited": {"limitResponse": {"type": "Queue", "queuing": {}}}}},
        {"reject": {"spec.limited.limitResponse": {"type": "Reject"}}},
    ),
    "flowcontrol.apiserver.k8s.io/v1 FlowSchema": (
        {"spec": {"priorityLevelConfiguration": {"name": "catch-all"}}},
        {"precedence": {"spec.matchingPrecedence": 900}},
    ),
    "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration": (
        _webhooks(),
        {"renamed": {"webhooks.0.name": "b.example.com"}},
    ),
    "admissionregistration.k8s.io/v1 MutatingWebhookConfiguration": (
        _webhooks(),
        {"url": {"webhooks.0.clientConfig": {"url": "https://127.0.0.1:1/"}}},
    ),
    "apiextensions.k8s.io/v1 CustomResourceDefinition": (
        {
            "metadata": {"name": f"things.{NAME}.example.com"},
            "spec": {
                "group": f"{NAME}.example.com",
                "scope": "Namespaced",
                "names": {"plural": "things", "kind": "Thing"},
                "versions": [_VERSION],
            },
        },
        {"version": {"spec.versions": [_VERSION, _VERSION | {"name": "v2", "storage": False}]}},
    ),
}


@dataclass(frozen=True)
class Edit:
    title: str
    before: dict
    after: dict

    @property
    def is_garbled_by_kubectl_apply(self):
        """It merges the items that share a name or a port into one, and says nothing."""
        return any(words in self.title for words in ("twice", "once again", "both protocols"))


def _edits():
    for typed, (fields, edits) in _KINDS.items():
        api_version, kind = typed.split()
        # A Job without labels would get its pods', but not beside our ownership label.
        base = {"apiVersion": api_version, "kind": kind, "metadata": {"name": NAME, "labels": {"a": "1"}}, **fields}
        for title, edit in edits.items():
            first, second = edit if isinstance(edit, tuple) else ({}, edit)
            before = changed(base, first)
            yield Edit(f"{kind}: {title}", before, changed(before, second))


EDITS = list(_edits())
