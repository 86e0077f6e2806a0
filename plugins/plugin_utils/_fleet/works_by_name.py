"""Reads the Works of one namespace's templates, at a cost that does not follow the hub's size.

Works are spread over the execution namespaces. To list them by label, a server before Kubernetes 1.31, or one with an
old etcd, decodes every Work. Its watch cache answers at once, but may lag. So that only suggests names, as the bindings
do, and each name is then read from etcd, all as of one moment.
"""

import asyncio
import contextlib
from collections.abc import Iterable, Iterator

from .._api import names
from .._api.errors import MISREAD
from .._api.kinds.marks import karmadas_work_name
from .._api.objects import Object, ObjectKey
from .._api.resources import BINDING, CLUSTER, WORK
from .._kube.client import Client, Page
from .._planning.state.view import View

MAX_READS = 300


async def read_works_by_name(hub: Client, view: View) -> Page | None:
    """What a list by label would give. None where that list is the better way."""
    if view.is_whole:
        return None
    _, labels = view.scope_of(WORK)
    # First, since a binding is stored before its Works, and outlasts them.
    version = (await hub.page(WORK, "", {"limit": 1}, metadata_only=True)).resource_version
    cached, bindings, clusters = await asyncio.gather(
        hub.page(WORK, "", {"labelSelector": labels, "resourceVersion": "0"}, metadata_only=True),
        hub.page(BINDING, view.namespace, {"limit": MAX_READS}),
        hub.list(CLUSTER, metadata_only=True),
    )
    templates = [ObjectKey("", "Namespace", "", view.namespace), *_templates_of(bindings.objects)]
    places = {(work["metadata"]["namespace"], work["metadata"]["name"]) for work in cached.objects} | {
        (names.execution_namespace(cluster["metadata"]["name"]), name)
        for cluster in clusters
        for template in templates
        for name in _work_names(template, view)
    }
    if cached.continue_token or bindings.continue_token or len(places) > MAX_READS:
        return None
    exactly = {"labelSelector": labels, "resourceVersion": version, "resourceVersionMatch": "Exact"}
    pages = await asyncio.gather(
        *(
            hub.page(WORK, space, {**exactly, "fieldSelector": f"metadata.name={name}"})
            for space, name in sorted(places)
        )
    )
    return Page([work for page in pages for work in page.objects], version, "")


def _work_names(template: ObjectKey, view: View) -> list[str]:
    karmadas = [karmadas_work_name(template)] if view.has_karmadas_names else []
    return [names.unique_name(template), *filter(names.is_valid_name, karmadas)]


def _templates_of(bindings: Iterable[Object]) -> Iterator[ObjectKey]:
    for binding in bindings:
        with contextlib.suppress(*MISREAD):
            yield ObjectKey.from_reference(binding["spec"]["resource"])
