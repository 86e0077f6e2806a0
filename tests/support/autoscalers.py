"""FederatedHPAs and CronFederatedHPAs."""

from __future__ import annotations

from support.api import ref

AUTOSCALING_API = "autoscaling.karmada.io/v1alpha1"
LEAP_DAY = "0 0 29 2 *"


def _autoscaler(kind, target, name, spec):
    reference = {"apiVersion": target["apiVersion"], "kind": target["kind"], "name": target["metadata"]["name"]}
    return ref(AUTOSCALING_API, kind, name, target["metadata"]["namespace"]) | {
        "spec": {"scaleTargetRef": reference, **spec}
    }


def federated_hpa(target, *metrics, name="web", **spec):
    listed = {"metrics": list(metrics)} if metrics else {}
    return _autoscaler("FederatedHPA", target, name, {"maxReplicas": 20, **listed, **spec})


def cron_hpa(target, *rules, name="hours"):
    return _autoscaler("CronFederatedHPA", target, name, {"rules": list(rules)})


def cron_rule(name, schedule, replicas=None, **fields):
    return {"name": name, "schedule": schedule, **({} if replicas is None else {"targetReplicas": replicas}), **fields}


def metric(source, identity, **target):
    (field,) = target
    kind = {"averageUtilization": "Utilization", "averageValue": "AverageValue", "value": "Value"}[field]
    return {"type": source, source[0].lower() + source[1:]: identity | {"target": {"type": kind, **target}}}


def cpu(**target):
    return metric("Resource", {"name": "cpu"}, **target)


def make_due(server, cron, since="2024-01-01T00:00:00Z"):
    """As if no engine had run since then."""
    histories = [{"ruleName": rule["name"], "nextExecutionTime": since} for rule in cron["spec"]["rules"]]
    server.merge(cron, {"status": {"executionHistories": histories}}, "status")
