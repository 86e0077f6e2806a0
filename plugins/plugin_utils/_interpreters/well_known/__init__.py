"""Interpreters for well-known custom kinds: `catalog` describes each as data, and one interpreter reads that."""

from ..._api.objects import GroupKind
from ..interpreter import Interpreter
from .catalog import CATALOG
from .described import DescribedInterpreter


def well_known_interpreter(group_kind: GroupKind, default: Interpreter) -> Interpreter | None:
    """`default` knows the paths of the CRD's scale subresource."""
    kind = CATALOG.get(group_kind)
    return DescribedInterpreter(kind, default) if kind else None
