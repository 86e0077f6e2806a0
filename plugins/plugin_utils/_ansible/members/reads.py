"""What the modules with the fragment `flotilla.kube.members` share."""

from collections.abc import Mapping
from typing import Any

from ..._api.crds.fragments import LABEL_KEY, LABEL_VALUE
from ..._api.errors import InvalidInput
from ..._api.field_errors import listing
from ..._api.selectors import LabelSelector
from ..._operations.info.members.fan_out import Answers, FanOut
from ..action import Result, Task
from ..labels import label_texts
from ..options import require_within

_RANGES = {"timeout": (1, 3600), "max_bytes": (1000, 100_000_000)}


def fan_out(task: Task) -> FanOut:
    options = task.options
    require_within(options, _RANGES)
    labels = label_texts(options["cluster_labels"] or {})
    return FanOut(task.hub, task.member_access, options["timeout"], options["clusters"], labels)


def label_selector(options: Mapping[str, Any]) -> str:
    labels = label_texts(options["labels"] or {})
    for key, value in labels.items():
        if not LABEL_KEY.fits(key):
            raise InvalidInput(f"labels: {key} must be {LABEL_KEY.name}.")
        if not LABEL_VALUE.fits(value):
            raise InvalidInput(f"labels: the value of {key} must be {LABEL_VALUE.name}.")
    terms = [str(LabelSelector.parse({"matchLabels": labels})), *(options["label_selectors"] or ())]
    return ",".join(filter(None, terms))


def coverage(
    task: Task, answers: Answers[Any], truncated: list[str], advice: str, failures: Mapping[str, str] | None = None
) -> Result:
    """What a result does not cover, which is also said in warnings. `failures` are of members that answered in part."""
    unreadable = dict(sorted({**answers.unreadable, **(failures or {})}.items()))
    task.warn(*(f"The result is incomplete for {name}: {why}" for name, why in unreadable.items()))
    if truncated:
        task.warn(f"The result is truncated for {listing(truncated)}. {advice}")
    read = sorted({*answers.answered, *answers.absent} - unreadable.keys())
    if not (read or unreadable):
        task.warn("No member was read, since none is joined or none matches cluster_labels.")
    return {"clusters": read, "unreadable": unreadable, "truncated": truncated}
