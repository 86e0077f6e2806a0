"""From the members' pods and metrics to a count."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.autoscaling.federated_hpa import HpaSpec
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.bindings import Binding
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.times import format_time
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.autoscaling.horizontal import (
    decide_replicas,
    why_unable,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.autoscaling.proposal import (
    Proposal,
    Shares,
    propose,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.autoscaling.samples import MemberSample, sample_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.autoscaling.targets import ScaleTarget
from support.autoscalers import cpu, federated_hpa, metric
from support.examples import condition, deployment, policy
from support.placing import EVEN
from support.tabletop import Tabletop

NOW, WEB = 1_800_000_000, deployment("shop")
HALF = cpu(averageUtilization=50)
DOWN = "down"


def pod(usage, *, phase="Running", ready=True, age=600, request="100m"):
    """A pod with two containers, and what the first one uses."""
    requests = {"resources": {"requests": {"cpu": request}}} if request else {}
    containers = [{"name": "app", **requests}, {"name": "proxy", "resources": {"requests": {"cpu": "0"}}}]
    since = format_time(NOW - age)
    conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": since}]
    return {
        "spec": {"containers": containers},
        "status": {"phase": phase, "startTime": since, "conditions": conditions},
    }, usage


def sample(spec, pods, value=None):
    if pods == DOWN:
        return MemberSample(problem="it is not ready")
    pods = [each if isinstance(each, tuple) else pod(each) for each in pods]
    stored = [body | {"metadata": {"name": str(index)}} for index, (body, _usage) in enumerate(pods)]
    items = [
        {
            "metadata": {"name": str(index)},
            "describedObject": {"name": str(index)},
            "value": f"{usage}m",
            "timestamp": format_time(NOW),
            "window": "1m0.5s",
            "containers": [{"name": "app", "usage": {"cpu": f"{usage}m"}}, {"name": "proxy", "usage": {"cpu": "0"}}],
        }
        for index, (_body, usage) in enumerate(pods)
        if usage is not None
    ]
    return sample_of(spec, stored, items if spec.is_per_pod else [{"value": value}], NOW)


def proposed(members, *metrics, divided=True, values=None, **spec):
    """A member that is down has two replicas."""
    parsed = HpaSpec.of(federated_hpa(WEB, *(metrics or [HALF]), **spec))
    shares = {name: 2 if pods == DOWN else len(pods) for name, pods in members.items()}
    samples = {
        name: [sample(each, pods, (values or {}).get(name)) for each in parsed.metrics]
        for name, pods in members.items()
    }
    return propose(parsed, (sum if divided else max)(shares.values()), Shares(shares, divided), samples)


@pytest.mark.parametrize(
    ("members", "replicas"),
    [
        pytest.param({"a": [100, 100], "b": [100, 100]}, 8, id="twice the target"),
        pytest.param({"a": [10, 10], "b": [20, 20]}, 2, id="idle"),
        pytest.param({"a": [90, 90], "b": [10, 10]}, 4, id="the average is on target"),
        pytest.param({"a": [55] * 10, "b": [55] * 10}, 20, id="within the tolerance"),
        pytest.param({"a": [56] * 10, "b": [56] * 10}, 23, id="beyond the tolerance"),
        pytest.param({"a": [100, None], "b": [150, 150]}, 8, id="an unmeasured pod is idle on the way up"),
        pytest.param({"a": [10, None], "b": [10, 10]}, 3, id="and fully used on the way down"),
        pytest.param({"a": [60, None], "b": [60, None]}, 4, id="and never turns the direction"),
        pytest.param({"a": [50, pod(900, age=30)]}, 2, id="the CPU of a start does not count"),
        pytest.param({"a": [50, pod(900, ready=False)]}, 2, id="nor that of a pod that was never ready"),
        pytest.param({"a": [50, pod(900, phase="Failed")]}, 2, id="nor that of a failed one"),
        pytest.param(
            {"a": [10, 10], "b": [pod(None, phase="Pending")]}, 1, id="a member without room holds nothing up"
        ),
    ],
)
def test_the_count_for_a_load(members, replicas):
    proposal = proposed(members)
    assert (proposal.replicas, proposal.missing) == (replicas, [])


@pytest.mark.parametrize(("other", "why"), [(DOWN, "it is not ready"), ([None, None], "none of its pods is measured")])
def test_a_member_without_metrics_keeps_its_share_and_is_named(other, why):
    proposal = proposed({"a": [100, 100], "b": other})
    assert (proposal.replicas, proposal.missing) == (6, [f"cpu on b: {why}"])


def test_a_duplicated_workloads_count_is_that_of_one_member():
    assert proposed({"a": [100, 100], "b": [50, 50], "c": DOWN}, divided=False).replicas == 3


def test_utilization_needs_a_request():
    proposal = proposed({"a": [pod(100, request=None)]})
    assert (proposal.replicas, proposal.missing) == (None, ["cpu: a container has no request for cpu"])


def test_each_direction_has_its_own_tolerance():
    behavior = {"scaleUp": {"tolerance": "0.01"}, "scaleDown": {"tolerance": "500m"}}
    assert [proposed({"a": [usage] * 4}, behavior=behavior).replicas for usage in (52, 26)] == [5, 4]


NAMED = {"metric": {"name": "requests"}}
INGRESS = NAMED | {"describedObject": {"kind": "Ingress", "name": "web"}}


@pytest.mark.parametrize(
    ("spec", "replicas", "current"),
    [
        (HALF, 8, {"averageUtilization": 100, "averageValue": "100m"}),
        (cpu(averageValue="200m"), 2, {"averageValue": "100m"}),
        (
            metric("ContainerResource", {"name": "cpu", "container": "proxy"}, averageValue="1m"),
            0,
            {"averageValue": "0"},
        ),
        (metric("Pods", NAMED, averageValue="25m"), 16, {"averageValue": "100m"}),
        (metric("Object", INGRESS, value=25), 8, {"value": "50"}),
        (metric("Object", INGRESS, averageValue=10), 5, {"averageValue": "12500m"}),
        (metric("External", NAMED, value=10), 12, {"value": "30"}),
        (metric("External", NAMED, averageValue=10), 3, {"averageValue": "7500m"}),
    ],
)
def test_each_source_of_metrics(spec, replicas, current):
    proposal = proposed({"a": [100, 100], "b": [100, 100]}, spec, values={"a": "30", "b": "20"})
    (status,) = proposal.current_metrics
    field = next(name for name in spec if name != "type")
    assert (proposal.replicas, status["type"], status[field]["current"]) == (replicas, spec["type"], current)


def test_the_metric_that_asks_for_the_most_wins():
    proposal = proposed({"a": [100, 100]}, HALF, metric("Pods", NAMED, averageValue="25m"))
    assert (proposal.replicas, proposal.cause) == (8, "requests")


def target(replicas):
    return ScaleTarget(ObjectKey.of(WEB), WEB, {"replicas": replicas})


def counts(hpa, replicas, steps):
    """Each step is a second and a proposal. Nothing but the status lasts from one to the next."""
    seen = []
    for second, proposal in steps.items():
        proposal = proposal if isinstance(proposal, Proposal) else Proposal(proposal)
        decision = decide_replicas(hpa, target(replicas), proposal, NOW + second)
        hpa["status"] = decision.status()
        seen.append(replicas := decision.desired)
    return seen


def rules(*policies, **more):
    listed = [dict(zip(("type", "value", "periodSeconds"), policy, strict=True)) for policy in policies]
    return {"stabilizationWindowSeconds": 0, **({"policies": listed} if listed else {}), **more}


BOTH = ("Pods", 1, 60), ("Percent", 50, 60)
PARTLY = Proposal(1, missing=["cpu on b: it is not ready"])


@pytest.mark.parametrize(
    ("behavior", "start", "steps", "expected"),
    [
        pytest.param({}, 1, {0: 20, 5: 20, 16: 20, 32: 20}, [5, 5, 10, 20], id="up by 4 or double in 15 s"),
        pytest.param({}, 8, {0: 2, 299: 2, 301: 2}, [8, 8, 2], id="a new autoscaler waits out its window"),
        pytest.param({}, 8, {0: 2, 100: 6, 200: 2, 301: 2, 501: 2}, [8, 8, 8, 6, 2], id="the window's highest"),
        pytest.param({}, 8, {0: 8, 3600: 2, 7200: 2}, [8, 8, 2], id="one low sample after a gap is not enough"),
        pytest.param({}, 8, {0: PARTLY, 900: PARTLY, 910: 1, 1211: 1}, [8, 8, 8, 1], id="missing metrics hold it"),
        pytest.param({}, 2, {0: Proposal(5, missing=["b"])}, [5], id="but not on the way up"),
        pytest.param({}, 30, {0: Proposal(missing=["all"])}, [20], id="the bounds need no metrics"),
        pytest.param({}, 0, {0: 5}, [0], id="0 replicas turn it off"),
        pytest.param({"scaleDown": rules()}, 3, {0: 0}, [1], id="never below the minimum"),
        pytest.param(
            {"scaleUp": rules(stabilizationWindowSeconds=60)}, 2, {0: 6, 30: 4, 61: 6}, [2, 2, 4], id="up window"
        ),
        pytest.param({"scaleDown": rules(*BOTH)}, 9, {0: 1, 30: 1, 61: 1}, [4, 4, 2], id="the larger change"),
        pytest.param({"scaleDown": rules(*BOTH, selectPolicy="Min")}, 9, {0: 1, 61: 1}, [8, 7], id="the smaller"),
        pytest.param({"scaleDown": rules(selectPolicy="Disabled")}, 9, {0: 1, 1: 12}, [9, 12], id="one way only"),
    ],
)
def test_behavior(behavior, start, steps, expected):
    assert counts(federated_hpa(WEB, behavior=behavior), start, steps) == expected


def test_a_steady_load_changes_the_status_once_a_minute_at_most():
    hpa, statuses = federated_hpa(WEB), []
    for second in range(0, 120, 15):
        counts(hpa, 4, {second: Proposal(4, "cpu", [{"sample": second}])})
        statuses += [hpa["status"]] if hpa["status"] not in statuses else []
    assert [each["currentMetrics"] for each in statuses] == [[{"sample": 0}], [{"sample": 60}]]


def test_the_history_holds_no_more_than_its_windows():
    counts(hpa := federated_hpa(WEB), 4, {second: 3 + second % 7 for second in range(0, 7200, 15)})
    history = hpa["status"]["flotilla"]
    assert len(history["recommendations"]) <= 21
    assert len(history["scaleEvents"]) == 1


def test_the_conditions_say_what_holds_it():
    counts(hpa := federated_hpa(WEB), 20, {0: Proposal(30, missing=["cpu on b: it is not ready"])})
    assert condition(hpa, "ScalingLimited")["reason"] == "TooManyReplicas"
    assert condition(hpa, "ScalingActive")["message"].endswith("missing: cpu on b: it is not ready")


def test_two_autoscalers_of_one_target_both_stand_still():
    hpas = [federated_hpa(WEB), federated_hpa(WEB, name="other")]
    assert [why_unable(each, target(2), hpas)[0] for each in hpas] == ["AmbiguousSelector"] * 2
    assert why_unable(hpas[0], target(2), hpas[:1]) is None


@pytest.mark.parametrize("placement", [EVEN, {}], ids=["divided", "duplicated"])
def test_it_says_so_when_the_members_are_not_given_its_count(placement):
    web = deployment("shop", replicas=3)
    table = Tabletop(web, policy(web, placement))
    table.run()

    def limited(scheduled, replicas):
        conditions = [{"type": "Scheduled", "status": str(scheduled), "message": "it would exceed a quota"}]
        shares = Shares.of(Binding.parse(table.binding | {"status": {"conditions": conditions}}))
        samples = {name: [MemberSample(problem="it is not ready")] for name in "abc"}
        hpa = federated_hpa(web)
        counts(hpa, replicas, {0: propose(HpaSpec.of(hpa), replicas, shares, samples)})
        return condition(hpa, "ScalingLimited")["message"]

    assert limited(False, 9) == "only 3 of its 9 replicas are placed: it would exceed a quota"
    assert limited(False, 3) == limited(True, 9) == ""
