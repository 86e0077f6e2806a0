"""Labels the Works and revisions of release 0.1.0 with their template's namespace, so that a task can list its own."""

import contextlib
from functools import partial

from ..._api import names
from ..._api.field_errors import counted
from ..._api.objects import Object, ObjectKey
from ..._api.resources import REVISION, WORK, Resource
from ..._fleet.hub_view import template_named_in
from ..._kube.client import Client
from ..._kube.errors import Forbidden, Invalid, NotFound, NotServed
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder


async def label_records(hub: Client, recorder: ChangeRecorder) -> None:
    """Without the labels, tasks only take longer."""
    for resource in (WORK, REVISION):
        with contextlib.suppress(Forbidden, NotServed):
            unlabelled = await hub.list(resource, labels=f"!{names.TEMPLATE_NAMESPACE_LABEL}")
            records = list(filter(template_named_in, unlabelled))
            if count := sum(await gather_or_cancel(partial(_label, hub, resource, recorder), records)):
                recorder.note(f"label {counted(count, resource.kind)} on {hub.name}")


async def _label(hub: Client, resource: Resource, recorder: ChangeRecorder, record: Object) -> bool:
    key, template = ObjectKey.of(record), ObjectKey.from_reference(template_named_in(record) or {})
    metadata = {"uid": record["metadata"]["uid"], "labels": names.template_labels(template)}
    try:
        await hub.merge_patch(resource, key.namespace, key.name, {"metadata": metadata}, dry_run=recorder.check_mode)
    except (Invalid, NotFound):
        return False
    return True
