"""Members that scale a workload keep their counts, and a divided template follows their total."""

from __future__ import annotations

import contextlib
import itertools
import threading

import pytest
from support.api import ref
from support.examples import condition, deployment, on, policy, weighted
from support.waiting import until
from support.widgets import served_widgets

RETAIN = {"resourcetemplate.karmada.io/retain-replicas": "true"}
MEMBERS = ("member1", "member2")
SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}


def autoscaler(target):
    reference = {"apiVersion": target["apiVersion"], "kind": target["kind"], "name": target["metadata"]["name"]}
    hpa = ref("autoscaling/v2", "HorizontalPodAutoscaler", "web", target["metadata"]["namespace"])
    return hpa | {"spec": {"scaleTargetRef": reference, "maxReplicas": 20}}


def scale(member, obj, replicas):
    member.merge(obj, {"spec": {"replicas": replicas}}, "scale")


def on_hub(hub, template):
    return hub.server.get(template)["spec"]["replicas"]


@contextlib.contextmanager
def another_writer(member, obj):
    """Changes the object's resourceVersion again and again."""
    stop = threading.Event()

    def write():
        for count in itertools.count():
            member.merge(obj, {"metadata": {"labels": {"touched": str(count)}}})
            if stop.wait(0.02):
                return

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def scalable(hub, namespace, request):
    if request.param == "Deployment":
        yield deployment(namespace, replicas=4)
        return
    with served_widgets(hub, *MEMBERS, scale=SCALE) as widgets:
        yield widgets.new(replicas=4)


@pytest.mark.parametrize(
    ("scalable", "form"),
    [("Deployment", "label"), ("Deployment", "autoscaler"), ("custom", "label"), ("custom", "autoscaler")],
    indirect=["scalable"],
)
def test_the_template_returns_to_the_members_total_whoever_else_writes(hub, scalable, form):
    hub.apply(policy(scalable, weighted(member1=1, member2=1)))
    if form == "label":
        scalable["metadata"]["labels"] |= RETAIN
    else:
        hub.apply(policy(autoscaler(scalable), on(*MEMBERS), "autoscaler"), autoscaler(scalable))
    hub.apply(scalable)

    with hub.reconciler() as reconciler:
        until(lambda: hub.replicas(scalable) == {"member1": 2, "member2": 2}, "it is divided")
        reconciler.settle()
        with another_writer(hub["member1"], scalable):
            for name in MEMBERS:
                scale(hub[name], scalable, 3)
            until(lambda: on_hub(hub, scalable) == 6, "the template follows")

            hub.server.merge(scalable, {"spec": {"replicas": 10, "minReadySeconds": 1}})
            until(lambda: on_hub(hub, scalable) == 6, "the template returns")
            until(
                lambda: all(copy["spec"].get("minReadySeconds") for copy in hub.copies(scalable).values()),
                "the rest of the edit arrives",
            )
            assert hub.replicas(scalable) == {"member1": 3, "member2": 3}

            scale(hub["member1"], scalable, 1)
            until(lambda: on_hub(hub, scalable) == 4, "the template follows downwards")
        until(lambda: condition(hub.binding(scalable), "FullyApplied")["status"] == "True", "all is applied")
        reconciler.settle()
    assert (hub.replicas(scalable), on_hub(hub, scalable)) == ({"member1": 1, "member2": 3}, 4)


def test_a_duplicated_template_keeps_its_count_and_rules_again_without_the_label(hub, namespace):
    web = deployment(namespace, labels=RETAIN)
    hub.apply(policy(web, on(*MEMBERS)), web)
    with hub.reconciler() as reconciler:
        until(lambda: hub.is_healthy(web), "it is placed")
        scale(hub["member1"], web, 3)
        hub.apply(deployment(namespace, image="web:2", labels=RETAIN))
        until(lambda: hub.server.get(web)["status"].get("observedGeneration") == 2, "the edit arrives")
        reconciler.settle()
        assert (hub.replicas(web), on_hub(hub, web)) == ({"member1": 3, "member2": 2}, 2)

        hub.apply(deployment(namespace, image="web:2"))
        until(lambda: hub.replicas(web) == {"member1": 2, "member2": 2}, "the template's count is applied")


def test_a_scaling_between_runs_is_not_undone_by_an_edit_between_the_same_runs(hub, namespace):
    web = deployment(namespace, replicas=4)
    hub.apply(policy(web, weighted(member1=1, member2=1)), web)
    hub.apply(policy(autoscaler(web), on(*MEMBERS), "autoscaler"), autoscaler(web))
    hub.converge()
    scale(hub["member1"], web, 5)
    hub.apply(deployment(namespace, replicas=4, image="web:2"))
    hub.converge()
    assert (hub.replicas(web), on_hub(hub, web)) == ({"member1": 5, "member2": 2}, 7)

    spec = hub.binding(web)["spec"]
    hub.clock.skip(60)
    hub.converge()
    assert hub.binding(web)["spec"] == spec, "counts that differ from the weights are no reason to write"


def test_a_member_without_a_copy_gets_its_share_when_another_raises_the_total(hub, namespace):
    web = deployment(namespace, replicas=1, labels=RETAIN)
    hub.apply(policy(web, weighted(member1=1, member2=1)), web)
    hub.converge()
    (first,) = hub.replicas(web)
    scale(hub[first], web, 4)
    hub.converge()
    assert (hub.replicas(web), on_hub(hub, web)) == (dict.fromkeys(MEMBERS, 2) | {first: 4}, 6)


def test_a_failover_adds_the_lost_share_to_a_member_that_keeps_its_own_count(hub, namespace):
    web = deployment(namespace, replicas=4, labels=RETAIN)
    hub.apply(policy(web, weighted(member1=1, member2=1), failover={"cluster": {}}), web)
    with hub.reconciler() as reconciler:
        until(lambda: hub.is_healthy(web), "it is healthy")
        scale(hub["member1"], web, 3)
        until(lambda: on_hub(hub, web) == 5, "the template follows")
        with hub.outage("member1"):
            until(lambda: hub.replicas(web)["member2"] == 5 and hub.is_healthy(web), "member2 takes over")
            reconciler.settle()
            assert on_hub(hub, web) == 5
            scale(hub["member2"], web, 6)
            until(lambda: on_hub(hub, web) == 6, "member2 keeps its own count again")
