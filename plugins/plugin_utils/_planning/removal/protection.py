"""Deletion protection: an object that has the label is not deleted until someone removes that."""

from collections.abc import Iterable

from ..._api.field_errors import refuse
from ..._api.names import DELETION_PROTECTED_LABEL
from ..._api.objects import Object, ObjectKey, is_terminating, labels_of

ALWAYS = "Always"
REFUSAL = f"This resource is protected. To delete it, first remove its label {DELETION_PROTECTED_LABEL}."


def is_protected(obj: Object) -> bool:
    return labels_of(obj).get(DELETION_PROTECTED_LABEL) == ALWAYS


def refuse_protected(doomed: Iterable[Object]) -> None:
    """Before a task's first deletion, so that it does not end with half of them done."""
    protected = sorted(ObjectKey.of(obj) for obj in doomed if is_protected(obj) and not is_terminating(obj))
    refuse([f"{key}: {REFUSAL}" for key in protected], "Nothing was deleted.")
