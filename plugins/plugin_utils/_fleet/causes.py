"""Reads from a member why a copy does not run: its pods, and ReplicaSets and Events where those leave a question."""

import contextlib
from dataclasses import replace

from .._api.kinds.causes import Cause
from .._api.objects import Object
from .._api.resources import EVENT, POD, REPLICA_SET
from .._interpreters.verdict import one_line
from .._kube.client import Client
from .._kube.errors import ApiError, Forbidden
from .._planning.member.causes import PodEvidence, pod_selector

_TIMEOUT_SECONDS = 10


async def read_causes(member: Client, live: Object) -> list[Cause]:
    """One for each trouble of each pod. Pods that cannot be read are a cause too, and never taken to be well."""
    try:
        async with member.deadline(_TIMEOUT_SECONDS):
            return list((await _read_evidence(member, live)).causes())
    except (ApiError, TimeoutError) as error:
        detail = error.detail if isinstance(error, ApiError) else f"no answer within {_TIMEOUT_SECONDS} s"
        return [Cause("PodsUnreadable", "its pods cannot be read", one_line(detail))]


async def _read_evidence(member: Client, live: Object) -> PodEvidence:
    namespace, selector = live["metadata"]["namespace"], pod_selector(live)
    evidence = PodEvidence(live, await member.list(POD, namespace, labels=selector), member.now())
    if evidence.needs_replica_sets:
        replica_sets = await member.list(REPLICA_SET, namespace, labels=selector, metadata_only=True)
        evidence = replace(evidence, replica_sets=replica_sets)
    if subject := evidence.event_subject:
        fields = f"involvedObject.uid={subject['metadata']['uid']},type=Warning"
        with contextlib.suppress(Forbidden):  # What the pods said is still worth reporting.
            events = [event async for page in member.pages(EVENT, namespace, fields=fields) for event in page]
            evidence = replace(evidence, events=events)
    return evidence
