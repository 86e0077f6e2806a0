"""The changes to objects on members that a simulation predicts."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from ..._api.errors import InvalidInput
from ..._api.kinds.drift import DRIFTED, PAUSED
from ..._api.kinds.works import Withdrawal, Work
from ..._api.objects import Object, ObjectKey, dig, digest, reference_to
from ..._api.patches import same, sparse
from ..member.apply import without_bookkeeping
from ..member.inventory import inventory, listed_keys
from ..state.snapshot import Snapshot
from .converge import SimulatedResult

_NOT_READY = "the member is not ready"


class ChangeType(StrEnum):
    """What would happen to an object on a member."""

    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    """It is deleted and made again. Only a dry run on the member can tell this from an update."""
    DELETE = "delete"
    RELEASE = "release"
    """The object stays, and loses the ownership mark."""


@dataclass(frozen=True, slots=True)
class MemberChange:
    """One predicted change to one object on a member."""

    cluster: str
    action: ChangeType
    subject: Object
    """A reference to the object."""
    before: Object | None = field(default=None, repr=False)
    """What the member was last sent; None also where the hub no longer knows."""
    after: Object | None = field(default=None, repr=False)
    delay: str = ""
    """Why it cannot happen now."""
    work: Work | None = field(default=None, repr=False)
    """The Work that would send a template's manifest."""
    refusal: str = ""
    """Why the member refused it in a dry run."""
    refused_for_good: bool = False

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.from_reference(self.subject)

    def to_json(self) -> Object:
        entry = {"cluster": self.cluster, "action": self.action.value, "object": self.subject, "delay": self.delay}
        return entry | sparse({"refusal": self.refusal})

    @property
    def note(self) -> str:
        return f" (refused: {self.refusal})" if self.refusal else f" (later: {self.delay})" if self.delay else ""

    def __str__(self) -> str:
        return f"{self.action} {self.key} on {self.cluster}{self.note}"


def workload_changes(outcome: SimulatedResult, snapshot: Snapshot) -> Iterator[MemberChange]:
    stored = outcome.first.workload.works
    for cluster, wanted in outcome.works.items():
        present = stored.get(cluster)
        if change := _sending(wanted, present) or _repairing(wanted, present, snapshot):
            pause = present.pause_at(snapshot.now) if present else None
            yield replace(change, delay=_delay(wanted, snapshot) or str(pause or ""), work=wanted)
    for cluster, order in outcome.withdrawals.items():
        if (work := stored.get(cluster)) and work.manifests:
            before = without_bookkeeping(work.manifests[0])
            action, after = (ChangeType.RELEASE, before) if order is Withdrawal.KEEP else (ChangeType.DELETE, None)
            delay = "" if snapshot.is_ready(cluster) else _NOT_READY
            yield MemberChange(cluster, action, reference_to(before), before, after, delay)


def _delay(work: Work, snapshot: Snapshot) -> str:
    if work.suspended:
        return "dispatching is suspended"
    return "" if snapshot.is_ready(work.cluster) else _NOT_READY


def _sending(wanted: Work, present: Work | None) -> MemberChange | None:
    if not wanted.manifests:
        return None
    after = without_bookkeeping(wanted.manifests[0])
    creation = MemberChange(wanted.cluster, ChangeType.CREATE, reference_to(after), None, after)
    if present is None or not present.manifests:
        return creation
    before = without_bookkeeping(present.manifests[0])
    held = present.report.applied_digest if present.report else ""
    if not same(before, after):
        return replace(creation, action=ChangeType.UPDATE, before=before) if held or present.applied else creation
    # One that the member refused is tried again, but only a change of its Work is likely to help.
    refused = present.outcome is not None and not present.suspended and present.overwrite == wanted.overwrite
    if present.applied or refused or held == digest(present.manifests[0]):
        return None
    return replace(creation, action=ChangeType.UPDATE) if held else creation


def _repairing(wanted: Work, present: Work | None, snapshot: Snapshot) -> MemberChange | None:
    """An edit that was left alone is undone when its pause has ended, or when the policy no longer only reports."""
    if present is None or not wanted.manifests or present.pause_at(snapshot.now) or not wanted.drift.repairs:
        return None
    if dig(present.outcome, "reason") not in (DRIFTED, PAUSED):
        return None
    after = without_bookkeeping(wanted.manifests[0])
    return MemberChange(wanted.cluster, ChangeType.UPDATE, reference_to(after), None, after)


def standalone_changes(work: Work, snapshot: Snapshot) -> Iterator[MemberChange]:
    """What is still to be done for a Work that no template stands behind."""
    try:
        listed = dict(zip(listed_keys(work), work.manifests, strict=True))
        recorded = inventory(work)
    except InvalidInput:
        return  # The member controller acts on no part of such a Work.
    if work.outcome and not work.terminating and not work.suspended:
        return
    delay, reports = _delay(work, snapshot), {report.key: report for report in work.reports}
    for key, manifest in () if work.terminating else listed.items():
        sent = snapshot.interpreters.of(manifest["apiVersion"], manifest["kind"]).prune(manifest)
        held = reports[key].applied_digest if key in reports else ""
        if held != digest(sent):
            action = ChangeType.UPDATE if held else ChangeType.CREATE
            yield MemberChange(work.cluster, action, reference_to(sent), None, sent, delay)
    for key in sorted(recorded if work.terminating else recorded - listed.keys()):
        version = reports[key].identifier["version"] if key in reports else "v1"
        metadata = {"namespace": key.namespace, "name": key.name}
        bare = {"apiVersion": f"{key.group}/{version}".lstrip("/"), "kind": key.kind, "metadata": metadata}
        before = listed.get(key, bare)
        action, after = (ChangeType.RELEASE, before) if work.preserve else (ChangeType.DELETE, None)
        yield MemberChange(work.cluster, action, reference_to(before), before, after, delay)
