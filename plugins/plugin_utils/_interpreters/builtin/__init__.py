"""Interpreters for Kubernetes' own kinds."""

from ..._api.objects import GroupKind
from ..interpreter import Interpreter
from .access import ClusterRole, Secret, ServiceAccount
from .apps import DaemonSet, Deployment, ReplicaSet, ReplicationController, StatefulSet
from .bare_pods import Pod
from .control_plane import APIService, CertificateSigningRequest, FlowSchema
from .foundations import CustomResourceDefinition, Namespace
from .jobs import CronJob, Job
from .networking import Ingress, Service, ServiceImport
from .scaling import HorizontalPodAutoscaler, PodDisruptionBudget
from .storage import PersistentVolume, PersistentVolumeClaim, VolumeAttachment

_BUILTIN: dict[GroupKind, Interpreter] = {
    GroupKind("", "Namespace"): Namespace(),
    GroupKind("", "PersistentVolume"): PersistentVolume(),
    GroupKind("", "PersistentVolumeClaim"): PersistentVolumeClaim(),
    GroupKind("", "Pod"): Pod(),
    GroupKind("", "ReplicationController"): ReplicationController(),
    GroupKind("", "Secret"): Secret(),
    GroupKind("", "Service"): Service(),
    GroupKind("", "ServiceAccount"): ServiceAccount(),
    GroupKind("apiextensions.k8s.io", "CustomResourceDefinition"): CustomResourceDefinition(),
    GroupKind("apiregistration.k8s.io", "APIService"): APIService(),
    GroupKind("apps", "DaemonSet"): DaemonSet(),
    GroupKind("apps", "Deployment"): Deployment(),
    GroupKind("apps", "ReplicaSet"): ReplicaSet(),
    GroupKind("apps", "StatefulSet"): StatefulSet(),
    GroupKind("autoscaling", "HorizontalPodAutoscaler"): HorizontalPodAutoscaler(),
    GroupKind("batch", "CronJob"): CronJob(),
    GroupKind("batch", "Job"): Job(),
    GroupKind("certificates.k8s.io", "CertificateSigningRequest"): CertificateSigningRequest(),
    GroupKind("flowcontrol.apiserver.k8s.io", "FlowSchema"): FlowSchema(),
    GroupKind("multicluster.x-k8s.io", "ServiceImport"): ServiceImport(),
    GroupKind("networking.k8s.io", "Ingress"): Ingress(),
    GroupKind("policy", "PodDisruptionBudget"): PodDisruptionBudget(),
    GroupKind("rbac.authorization.k8s.io", "ClusterRole"): ClusterRole(),
    GroupKind("storage.k8s.io", "VolumeAttachment"): VolumeAttachment(),
}


def builtin_interpreter(group_kind: GroupKind) -> Interpreter | None:
    return _BUILTIN.get(group_kind)
