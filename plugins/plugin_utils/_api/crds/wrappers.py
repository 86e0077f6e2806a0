"""The CRD schema of ResourceTemplate."""

from .fragments import CONDITIONS
from .schema import free_form, int64, record, required, string

_ORIGIN = record(
    "The native template that this one replaced.",
    uid=required(string()),
    generation=int64(),
    template=free_form("As members got it, with the hub's defaults. It counts while the digests match spec.template."),
    digest=string(),
    podsDigest=string(),
    storageClassName=string("The class that the hub gave a claim, which members let nobody change."),
)

WRAPPER = record(
    "Holds a template on a hub that must not act on it.",
    spec=required(
        record(template=required(free_form("The object that policies select, and members get.")), movedFrom=_ORIGIN)
    ),
    status=record(template=free_form("The status of its copies, merged."), conditions=CONDITIONS),
)
