"""The CRD schema of ResourceTemplate."""

from .fragments import CONDITIONS
from .schema import free_form, record, required

WRAPPER = record(
    "Holds a template on a hub that must not run it.",
    spec=required(record(template=required(free_form("The object that policies select, and members get.")))),
    status=record(template=free_form("The status of its copies, merged."), conditions=CONDITIONS),
)
