"""When a member's pods are read, and how long what they said counts."""

from __future__ import annotations

from support.examples import NEVER_READY, condition, deployment, on, policy
from support.pods import NOT_FOUND, afflict, waiting
from support.waiting import until


def test_only_a_troubled_copys_pods_are_read_and_a_cause_lasts_as_long_as_it_is_true(hub, namespace):
    def told():
        [entry] = hub.binding(web)["status"]["aggregatedStatus"]
        return [(cause["reason"], cause.get("outdated", False)) for cause in entry["flotilla"].get("causes", ())]

    def later():
        hub.clock.skip(6)
        return hub.converge()

    member, well = hub["member1"], deployment(namespace, "well", replicas=1)
    web = deployment(namespace, replicas=1, image="web:2", pod_annotations=NEVER_READY)
    hub.apply(policy([web, well], on("member1")), web, well)
    hub.converge()
    afflict(member, namespace, "web", waiting("ErrImagePull", NOT_FOUND))
    until(lambda: member.get(well)["status"].get("availableReplicas"), "the other one runs")

    recording = member.record()
    later()
    reads = [each.uri for each in recording.requests(user="engine") if f"{namespace}/pods" in each.uri]
    assert reads and all("web" in uri.partition("labelSelector=")[2] for uri in reads)
    assert told() == [("ImagePullBackOff", False)]
    assert condition(hub.binding(web), "Healthy")["message"] == (
        "member1: it is progressing: 0 of 1 replicas are available "
        f"(ImagePullBackOff: container app cannot pull web:2: ErrImagePull: {NOT_FOUND})"
    )

    afflict(member, namespace, "web", waiting("ImagePullBackOff", 'Back-off pulling image "web:2"'))
    assert not later().changed

    # The new pod finds no node, so the old one stays.
    hub.apply(deployment(namespace, replicas=1, image="web:3", nodeSelector={"no": "node"}))
    until(lambda: later() and told() == [("Unschedulable", False), ("ImagePullBackOff", True)], lambda: str(told()))

    with hub.outage("member1"):
        hub.converge()
        assert told() == []
    hub.apply(deployment(namespace, replicas=1))
    hub.converge_until(lambda: hub.is_healthy(web), "it is mended")
    assert told() == []
