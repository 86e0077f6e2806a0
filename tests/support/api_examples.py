"""Objects of our API that must be accepted, and objects that must be refused for one field."""

from __future__ import annotations

import yaml

WEB = "{apiVersion: apps/v1, kind: Deployment, name: web}"


def own(api_version, kind, spec, **metadata):
    metadata = {"name": "example"} | metadata
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": yaml.safe_load(f"{{{spec}}}")}


def policy(spec="", selector=WEB, kind="PropagationPolicy", **metadata):
    scope = {"namespace": "default"} if kind == "PropagationPolicy" else {}
    return own("policy.karmada.io/v1alpha1", kind, f"resourceSelectors: [{selector}], {spec}", **scope, **metadata)


def placed(placement):
    return policy(f"placement: {{{placement}}}")


def spread(constraints):
    return placed(f"spreadConstraints: [{constraints}]")


def overflow(group, scheduling="replicaDivisionPreference: Aggregated"):
    return placed(f"clusterAffinities: [{{affinityName: a, {group}}}], replicaScheduling: {{{scheduling}}}")


def failover(application):
    return policy(f"propagateDeps: true, failover: {{application: {{decisionConditions: {{}}, {application}}}}}")


def override(spec):
    return own("policy.karmada.io/v1alpha1", "OverridePolicy", spec, namespace="default")


def overriding(overriders):
    return override(f"overrideRules: [{{overriders: {{{overriders}}}}}]")


def patching(patch):
    return overriding(f"fieldOverrider: [{{fieldPath: /data/a, yaml: [{{subPath: /b, {patch}}}]}}]")


def cluster(spec="", **metadata):
    return own("cluster.karmada.io/v1alpha1", "Cluster", spec, **metadata)


def tainting(spec):
    return own("policy.karmada.io/v1alpha1", "ClusterTaintPolicy", spec)


def customization(scripts):
    spec = f"target: {{apiVersion: a/v1, kind: A}}, customizations: {{{scripts}}}"
    return own("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", spec)


def rebalancer(spec):
    return own("apps.karmada.io/v1alpha1", "WorkloadRebalancer", spec)


def autoscaler(spec, kind="FederatedHPA", target=None):
    spec = f"scaleTargetRef: {target or WEB}, {spec}"
    return own("autoscaling.karmada.io/v1alpha1", kind, spec, namespace="default")


def measuring(metric):
    return autoscaler(f"maxReplicas: 5, metrics: [{{{metric}}}]")


def cron(*rules, target=None):
    listed = ", ".join(f"{{name: a, schedule: '@daily', {rule}}}" for rule in rules)
    return autoscaler(f"rules: [{listed}]", "CronFederatedHPA", target)


def binding(spec):
    return own("work.karmada.io/v1alpha2", "ResourceBinding", spec, namespace="default")


def work(spec):
    return own("work.karmada.io/v1alpha1", "Work", spec, namespace="default")


SPILL = "clusterNames: [x], overflowAffinities: [{affinityName: b}]"
TAINT = "{key: a, effect: NoSchedule}"
PATCH = "[{subPath: /a, operator: remove}]"

GOOD = {
    "a bare policy": policy(),
    "a cluster-wide policy": policy("preemption: Always", kind="ClusterPropagationPolicy"),
    "null fields": policy("priority: null, placement: {clusterAffinity: null, clusterAffinities: []}"),
    "a selector in its own namespace": policy(selector="{apiVersion: v1, kind: Secret, namespace: default}"),
    "static weights": placed(
        "replicaScheduling: {weightPreference: {staticWeightList: [{targetCluster: {}, weight: 2}]}}"
    ),
    "a timed toleration": placed("clusterTolerations: [{key: a, operator: Exists, tolerationSeconds: 5}]"),
    "spreading by the default field": spread("{minGroups: 2, maxGroups: 0}, {spreadByField: region}"),
    "spreading by a label": spread("{spreadByLabel: a}, {spreadByLabel: b}"),
    "aggregated overflow": overflow(SPILL),
    "dynamic overflow": overflow(SPILL, "weightPreference: {dynamicWeight: AvailableReplicas}"),
    "failover by default": failover(""),
    "Graciously": failover("purgeMode: Graciously, gracePeriodSeconds: 5"),
    "Immediately": failover("purgeMode: Immediately"),
    "some clusters suspended": policy("suspension: {dispatching: false, dispatchingOnClusters: {clusterNames: [a]}}"),
    "the older override": override("targetCluster: {}, overriders: {plaintext: [{path: /a, operator: remove}]}"),
    "an override as Karmada stores it": override("overriders: {}, overrideRules: [{overriders: {}}]"),
    "a patch with any value": patching("operator: add, value: {a: [1, null]}"),
    "a patch with a false value": patching("operator: replace, value: false"),
    "capitals in an annotation": overriding("annotationsOverrider: [{operator: add, value: {Example.com/a: b c}}]"),
    "a bare cluster": cluster(name="a" * 48),
    "a joined cluster": cluster(
        "apiEndpoint: 'https://[::1]:6443/k8s', proxyURL: 'socks5://proxy', zones: [a], flotilla: {credentials: copy},"
        f"taints: [{TAINT}, {{key: a, effect: NoExecute, timeAdded: '2026-01-01T00:00:00Z'}}],"
        "resourceModels: [{grade: 0, ranges: [{name: cpu, min: 0, max: 1500m}]}]"
    ),
    "a taint policy": tainting(f"taints: [{TAINT}]"),
    "a customization": customization("retention: {luaScript: x}"),
    "a rebalancer": rebalancer(f"workloads: [{WEB}]"),
    "a FederatedHPA": autoscaler("maxReplicas: 5, behavior: {scaleDown: {selectPolicy: Min, tolerance: 50m}}"),
    "a metric": measuring(
        "type: Pods, pods: {metric: {name: a, selector: {matchLabels: {a: b}}},"
        "target: {type: AverageValue, averageValue: 1k}}"
    ),
    "a cron rule": cron("targetReplicas: 0, timeZone: Asia/Tokyo"),
    "a cron rule for a FederatedHPA": cron(
        "targetMinReplicas: 2", target="{apiVersion: autoscaling.karmada.io/v1alpha1, kind: FederatedHPA, name: a}"
    ),
    "a bare binding": binding(f"resource: {WEB}"),
    "a Work": work("workload: {manifests: [{anything: 1}]}, flotilla: {a: b}"),
}

_GROUPS = "spec.placement.clusterAffinities"
_SPREAD = "spec.placement.spreadConstraints"
_OVERRIDERS = "spec.overrideRules[0].overriders"

# Each with the path of the field at fault.
BAD = [
    (policy(name="Web"), "metadata.name"),
    (policy(labels={"a": "b c"}), "metadata.labels"),
    (policy(annotations={"a b": "c"}), "metadata.annotations"),
    (policy("placment: {}"), "spec.placment"),
    (policy("priority: high"), "spec.priority"),
    (policy("priority: true"), "spec.priority"),
    (policy("priority: 3000000000"), "spec.priority"),
    (policy("conflictResolution: overwrite"), "spec.conflictResolution"),
    (policy(selector=""), "spec.resourceSelectors"),
    (policy(selector="{kind: Secret}"), "spec.resourceSelectors[0].apiVersion"),
    (policy("preemption: Always", selector="{apiVersion: v1, kind: Secret}"), "spec.resourceSelectors"),
    (policy("failover: {application: {decisionConditions: {}}}"), "spec.propagateDeps"),
    (policy("failover: {cluster: {purgeMode: Never}}"), "spec.failover.cluster.purgeMode"),
    (
        policy("suspension: {dispatching: true, dispatchingOnClusters: {clusterNames: [a]}}"),
        "spec.suspension.dispatchingOnClusters",
    ),
    (failover("purgeMode: Never, gracePeriodSeconds: 5"), "spec.failover.application.gracePeriodSeconds"),
    (failover("gracePeriodSeconds: 0"), "spec.failover.application.gracePeriodSeconds"),
    (placed("clusterAffinity: {}, clusterAffinities: []"), _GROUPS),
    (placed("clusterAffinities: [{affinityName: a}, {affinityName: a}]"), _GROUPS),
    (placed("clusterAffinities: [{affinityName: a b}]"), f"{_GROUPS}[0].affinityName"),
    (placed('clusterAffinities: [{affinityName: "a\\n"}]'), f"{_GROUPS}[0].affinityName"),
    (placed("clusterAffinity: {clusterNames: [null]}"), "spec.placement.clusterAffinity.clusterNames[0]"),
    (
        placed("clusterAffinity: {labelSelector: {matchExpressions: [{key: a, operator: NotIn}]}}"),
        "spec.placement.clusterAffinity.labelSelector.matchExpressions[0].values",
    ),
    (
        placed("clusterAffinity: {fieldSelector: {matchExpressions: [{key: city, operator: In}]}}"),
        "spec.placement.clusterAffinity.fieldSelector.matchExpressions[0].key",
    ),
    (placed("clusterTolerations: [{operator: Gt}]"), "spec.placement.clusterTolerations[0].operator"),
    (
        placed("workloadAffinity: {affinity: {groupByLabelKey: a}, antiAffinity: {groupByLabelKey: a}}"),
        "spec.placement.workloadAffinity.antiAffinity",
    ),
    (overflow(SPILL, ""), _GROUPS),
    (overflow(SPILL, "replicaSchedulingType: Duplicated, replicaDivisionPreference: Aggregated"), _GROUPS),
    (overflow("overflowAffinities: [{affinityName: b}]"), f"{_GROUPS}[0].overflowAffinities"),
    (overflow("exclude: [x], overflowAffinities: [{affinityName: a}]"), f"{_GROUPS}[0].overflowAffinities"),
    (
        overflow("exclude: [x], overflowAffinities: [{affinityName: b}, {affinityName: b}]"),
        f"{_GROUPS}[0].overflowAffinities",
    ),
    (spread("{spreadByField: region}"), _SPREAD),
    (spread("{spreadByField: cluster}, {}"), _SPREAD),
    (spread("{}, {spreadByField: zone}, {spreadByField: zone}"), _SPREAD),
    (spread("{minGroups: 3, maxGroups: 2}"), f"{_SPREAD}[0].maxGroups"),
    (spread("{minGroups: -1}"), f"{_SPREAD}[0].minGroups"),
    (spread("{spreadByField: cluster, spreadByLabel: a}"), f"{_SPREAD}[0].spreadByLabel"),
    (override("overrideRules: [], targetCluster: {}"), "spec.targetCluster"),
    (override("overrideRules: [], overriders: {plaintext: [{path: /a, operator: remove}]}"), "spec.overriders"),
    (overriding("labelsOverrider: [{operator: add, value: {a b: c}}]"), f"{_OVERRIDERS}.labelsOverrider[0].value"),
    (overriding("labelsOverrider: [{operator: add, value: {a: b c}}]"), f"{_OVERRIDERS}.labelsOverrider[0].value.a"),
    (
        overriding("annotationsOverrider: [{operator: add, value: {a/b/c: d}}]"),
        f"{_OVERRIDERS}.annotationsOverrider[0].value",
    ),
    (
        overriding("imageOverrider: [{component: Tag, operator: add, predicate: {path: spec}}]"),
        f"{_OVERRIDERS}.imageOverrider[0].predicate.path",
    ),
    (overriding("fieldOverrider: [{fieldPath: /a}]"), f"{_OVERRIDERS}.fieldOverrider[0]"),
    (
        overriding(f"fieldOverrider: [{{fieldPath: /a, json: {PATCH}, yaml: {PATCH}}}]"),
        f"{_OVERRIDERS}.fieldOverrider[0]",
    ),
    (patching("operator: add"), f"{_OVERRIDERS}.fieldOverrider[0].yaml[0]"),
    (patching("operator: remove, value: 1"), f"{_OVERRIDERS}.fieldOverrider[0].yaml[0]"),
    (cluster(name="a" * 49), "metadata.name"),
    (cluster(name="a.b"), "metadata.name"),
    (cluster("zone: a, zones: [b]"), "spec.zone"),
    (cluster("region: eu west"), "spec.region"),
    (cluster("apiEndpoint: 'https://me:word@host'"), "spec.apiEndpoint"),
    (cluster("proxyURL: 'ftp://host'"), "spec.proxyURL"),
    (cluster("secretRef: {name: a, namespace: ''}"), "spec.secretRef.namespace"),
    (cluster(f"taints: [{TAINT}, {TAINT}]"), "spec.taints"),
    (cluster("taints: [{key: a, effect: NoExecute, timeAdded: today}]"), "spec.taints[0].timeAdded"),
    (cluster("resourceModels: [{grade: 1, ranges: []}, {grade: 1, ranges: []}]"), "spec.resourceModels"),
    (cluster("flotilla: {credentials: token}"), "spec.flotilla.credentials"),
    (tainting("taints: []"), "spec.taints"),
    (customization("retain: {luaScript: x}"), "spec.customizations.retain"),
    (customization("retention: {}"), "spec.customizations.retention.luaScript"),
    (rebalancer("workloads: []"), "spec.workloads"),
    (autoscaler("minReplicas: 3, maxReplicas: 2"), "spec.maxReplicas"),
    (measuring("type: Resource"), "spec.metrics[0]"),
    (
        measuring("type: Resource, resource: {name: cpu, target: {type: Utilization, value: 1}}"),
        "spec.metrics[0].resource.target",
    ),
    (cron("targetMinReplicas: 1"), "spec.rules"),
    (cron("targetReplicas: 1", "targetReplicas: 2"), "spec.rules"),
    (cron("targetReplicas: 1, failedHistoryLimit: 33"), "spec.rules[0].failedHistoryLimit"),
    (binding("replicas: 1"), "spec.resource"),
    (
        binding(f"resource: {WEB}, replicaRequirements: {{resourceRequest: {{cpu: 0.5}}}}"),
        "spec.replicaRequirements.resourceRequest.cpu",
    ),
    (work("workload: {manifests: [text]}"), "spec.workload.manifests[0]"),
]
