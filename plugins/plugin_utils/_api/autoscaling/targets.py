"""What an autoscaler scales, and the record that cron rules leave on it."""

import contextlib
from collections.abc import Mapping
from typing import NamedTuple

from ..names import FIRED_ANNOTATION
from ..objects import Object, ObjectKey, annotations_of
from ..times import format_time, parse_time

REPLICAS, MIN_REPLICAS, MAX_REPLICAS = "replicas", "minReplicas", "maxReplicas"
"""The counts that can be set: the first on a template, and the others on a FederatedHPA."""


def target_of(autoscaler: Object) -> ObjectKey:
    """Karmada's CRDs do not require an apiVersion."""
    reference = {"apiVersion": "v1", **autoscaler["spec"]["scaleTargetRef"]}
    return ObjectKey.from_reference(reference | {"namespace": autoscaler["metadata"]["namespace"]})


class Stamp(NamedTuple):
    """Names a firing. Of two that set the same count, the greater wins."""

    time: float
    cron: str


def stamps_on(target: Object) -> dict[str, Stamp]:
    """The firing that last set each count. An entry that cannot be read counts as none."""
    stamps = {}
    for entry in (annotations_of(target).get(FIRED_ANNOTATION) or "").split(","):
        with contextlib.suppress(ValueError):
            count, time, cron = entry.split()
            stamps[count] = Stamp(parse_time(time) or 0, cron)
    return stamps


def stamps_patch(stamps: Mapping[str, Stamp]) -> Object:
    entries = (f"{count} {format_time(stamp.time)} {stamp.cron}" for count, stamp in sorted(stamps.items()))
    return {"metadata": {"annotations": {FIRED_ANNOTATION: ", ".join(entries)}}}
