"""`drift.ignorePaths`: fields that are sent when a copy is made, and are the member's from then on.

Leaving one out of an apply is not enough. While we own it, or the list or map that holds it as a whole, apply would
then remove it; so there the member's value is sent back.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from ..._api.managed_fields import FieldSet, has_keys
from ..._api.objects import Object
from ..._api.ownership import applied_fields, with_notes_of

_ANY = "*"


def deferring_to_member(body: Object, live: Object, paths: Iterable[str]) -> Object:
    """`body`, such that applying it changes nothing of `live` at `paths`. It must not land on a newer object."""
    result = body
    for path in paths:
        steps = [step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]
        result = _defer(result, live, applied_fields(live), steps)
    return _with_what_is_ours(result, body)


def _with_what_is_ours(result: Object, body: Object) -> Object:
    """No path gives away what the object is, or our notes on what it was made from."""
    identity = {name: body["metadata"][name] for name in ("namespace", "name") if name in body["metadata"]}
    metadata = {**result.get("metadata", {}), **identity}
    result = {**result, "apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata}
    return with_notes_of(body, result)


def _defer(wanted: Any, live: Any, owned: FieldSet | None, steps: Sequence[str]) -> Any:
    """`owned` is our part of `managedFields` at this place: empty for a value that is owned as a whole."""
    if not steps:
        return owned.extract(live) if owned else live
    if isinstance(wanted, dict):
        return _in_mapping(wanted, live if isinstance(live, dict) else {}, owned, steps)
    if isinstance(wanted, list) and isinstance(live, list):
        return _in_list(wanted, live, owned or FieldSet(), steps)
    return wanted


def _in_mapping(wanted: Object, live: Object, owned: FieldSet | None, steps: Sequence[str]) -> Object:
    step, *rest = steps
    result = dict(wanted)
    for key in {**wanted, **live} if step == _ANY else (step,):
        ours = owned.child(key) if owned else None
        must_be_sent = key in live and (ours is not None or not owned)
        if rest and key in wanted:
            result[key] = _defer(wanted[key], live.get(key), ours, rest)
        elif rest:
            # The template has dropped the map around the field.
            if must_be_sent and isinstance(live[key], dict) and (kept := _defer({}, live[key], ours, rest)):
                result[key] = kept
        elif must_be_sent:
            result[key] = ours.extract(live[key]) if ours else live[key]
        else:
            result.pop(key, None)
    return result


def _in_list(wanted: list[Any], live: list[Any], owned: FieldSet, steps: Sequence[str]) -> list[Any]:
    """An index counts in the manifest. An item that the member does not have is new, and is sent whole."""
    step, *rest = steps
    result = list(wanted)
    for index, item in enumerate(wanted):
        if step not in (_ANY, str(index)):
            continue
        identity, ours = owned.identify(item, "name")
        counterparts = [other for other in live if has_keys(other, identity)] if identity else live[index : index + 1]
        if counterparts:
            result[index] = _defer(item, counterparts[0], ours, rest)
    return result
