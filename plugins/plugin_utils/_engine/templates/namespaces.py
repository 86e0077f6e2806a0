"""The hub's Namespaces, as the source of what members' namespaces carry."""

from collections.abc import Callable, Sequence

from ..._api.kinds.namespaces import NamespaceMetadata
from ..._api.kinds.works import Work
from ..._api.objects import ObjectKey
from ..._api.resources import NAMESPACE
from ..._planning.state.namespace_index import may_be_made
from ..._planning.workload.namespaces import NamespacePlan, plan_namespace, source_of, succeeding
from ..._planning.workload.notices import Notice
from ..._runtime.informer import Informer
from ..core.context import Context
from .source import TemplateSource


class HubNamespaces:
    """Its informer is no part of the hub cache, since the role of release 0.1.0 may only get Namespaces."""

    def __init__(self, context: Context, templates: TemplateSource) -> None:
        self._context = context
        self._templates = templates
        self.on_change: Callable[[str], None] = lambda name: None
        self.on_state: Callable[[], None] = lambda: None
        self.notices: dict[str, Sequence[Notice]] = {}
        self.cache = Informer(
            context.hub,
            NAMESPACE,
            on_change=lambda old, new: self.on_change((new or old or {})["metadata"]["name"]),
            on_state=lambda: self.on_state(),  # pylint: disable=unnecessary-lambda  # It is set later.
            trim=lambda namespace: namespace,
        )

    @property
    def settled(self) -> bool:
        return self.cache.synced or self.cache.error is not None

    async def plan(self, name: str, clusters: Sequence[str], *, fresh: bool = False) -> NamespacePlan | None:
        """None where the hub has no such Namespace any more, which changes nothing on members."""
        cached = self.cache.synced and not fresh
        real = self.cache.get("", name) if cached else await self._context.hub.get(NAMESPACE, "", name)
        source = source_of(self._templates.get(ObjectKey(*NAMESPACE.group_kind, "", name)), real)
        return plan_namespace(source, clusters, self._context.snapshot()) if source else None

    async def metadata_for(self, work: Work) -> NamespaceMetadata:
        """What a new Work carries. The first asks the hub itself: a label may be newer than the watch has told."""
        name, index = work.key.namespace if work.key else "", self._context.namespace_index
        plan = None
        if may_be_made(name) and work.cluster not in index.clusters(name):
            plan = await self.plan(name, [work.cluster], fresh=True)
        present = index.newest(name, work.cluster)
        wanted = plan.wanted.get(work.cluster, present) if plan else present
        return succeeding(present, wanted, self._context.options.clock())
