"""Builds the `--diff` output for a task's writes and for the changes on members. Secrets are masked."""

from collections.abc import Sequence

import yaml

from .._api.field_errors import counted
from .._api.objects import Object
from .._api.redaction import redact_change
from .._api.resources import CLUSTER_OVERRIDE_POLICY, CRD, OVERRIDE_POLICY
from .._operations.requests.recorder import Change
from .._planning.simulation.changes import ChangeType, MemberChange
from .result_size import MAX_DIFFS

_SHOWN_METADATA = ("namespace", "name", "labels", "annotations", "finalizers")


def hub_diff(change: Change) -> Object:
    """An override may hold a Secret's value anywhere. Its effect shows, masked, in the members' diffs."""
    obj = change.after or change.before
    if obj is None or obj["kind"] in (OVERRIDE_POLICY.kind, CLUSTER_OVERRIDE_POLICY.kind):
        return {"prepared": change.summary}
    return diff_of(change)


def diff_of(change: Change) -> Object:
    before, after = redact_change(_shown(change.before), _shown(change.after))
    return {"before_header": change.summary, "after_header": change.summary, "before": before, "after": after}


def _shown(obj: Object | None) -> Object:
    """Without what the server keeps for itself. A CRD's schema runs to thousands of lines; its digest stands for it."""
    if obj is None:
        return {}
    hidden = ("status", "spec") if obj["kind"] == CRD.kind else ("status",)
    metadata = {key: value for key, value in obj["metadata"].items() if key in _SHOWN_METADATA}
    return {**{key: value for key, value in obj.items() if key not in hidden}, "metadata": metadata}


def member_diffs(changes: Sequence[MemberChange]) -> list[Object]:
    diffs = [_member_diff(change) for change in changes[:MAX_DIFFS]]
    if len(changes) > MAX_DIFFS:
        diffs.append({"prepared": f"Not shown: {counted(len(changes) - MAX_DIFFS, 'more change')}."})
    return diffs


def _member_diff(change: MemberChange) -> Object:
    header = str(change)
    if change.action is ChangeType.RELEASE:
        return {"prepared": f"{header}: it stays, and the hub no longer manages it"}
    if change.action is ChangeType.UPDATE and change.before is None:
        return {"prepared": f"{header}: the member has yet to apply its Work"}
    before, after = redact_change(change.before, change.after)
    return {"before_header": header, "after_header": header, "before": _text(before), "after": _text(after)}


def _text(manifest: Object | None) -> str:
    return "" if manifest is None else yaml.dump(manifest, Dumper=_Dumper, allow_unicode=True, width=2**30)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        """A file in a ConfigMap is shown as a block, so that a diff marks only the lines that change."""
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
