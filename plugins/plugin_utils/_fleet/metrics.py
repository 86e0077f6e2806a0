"""Reads a workload's pods and their metrics from the members, through the three metrics APIs."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Sequence
from urllib.parse import quote

from .._api.autoscaling.federated_hpa import MetricSource, MetricSpec
from .._api.errors import MISREAD, FlotillaError, InvalidInput
from .._api.objects import GroupKind, Object, ObjectKey
from .._api.resources import NAMESPACE, POD, Resource
from .._api.selectors import selector_text
from .._kube.client import Client
from .._kube.credentials import Connection
from .._kube.discovery import Discovery
from .._kube.errors import NotFound, NotServed
from .._planning.autoscaling.samples import MemberSample, sample_of
from .pods import pod_selector

_RESOURCE_METRICS = ("metrics.k8s.io/v1beta1",)
_CUSTOM_METRICS = ("custom.metrics.k8s.io/v1beta2", "custom.metrics.k8s.io/v1beta1")
_EXTERNAL_METRICS = ("external.metrics.k8s.io/v1beta1",)


class FleetMetrics:
    """Keeps a client for each member that it has asked. `connection` raises for one that is not to be asked."""

    def __init__(self, connection: Callable[[str], Awaitable[Connection]], timeout: float) -> None:
        self._connection = connection
        self._timeout = timeout
        self._readers: dict[str, _MetricsReader] = {}

    async def sample(
        self, members: Iterable[str], template: Object, metrics: Sequence[MetricSpec]
    ) -> dict[str, list[MemberSample]]:
        """By member, one for each metric. What cannot be read is a sample's `problem`."""

        async def sample(name: str) -> tuple[str, list[MemberSample]]:
            try:
                reader = await self._reader(name)
            except FlotillaError as error:
                await self._disconnect(name)  # After an outage, an open connection may be dead.
                return name, [_missing(name, error)] * len(metrics)
            return name, await reader.sample(template, metrics, self._timeout)

        return dict(await asyncio.gather(*map(sample, members)))

    async def _disconnect(self, name: str) -> None:
        if reader := self._readers.pop(name, None):
            await reader.member.close()

    async def aclose(self) -> None:
        for name in list(self._readers):
            await self._disconnect(name)

    async def _reader(self, name: str) -> "_MetricsReader":
        connection = await self._connection(name)
        if name in self._readers and self._readers[name].member.connection != connection:
            await self._disconnect(name)
        if name not in self._readers:
            self._readers[name] = _MetricsReader(Client(connection, name=name))
        return self._readers[name]


def _missing(member: str, error: Exception) -> MemberSample:
    return MemberSample(problem=str(error).removeprefix(f"{member}: ") or "it did not answer in time")


class _Stalls:
    """While an API does not answer, one request at a time waits for it. The others would hold up every autoscaler."""

    def __init__(self) -> None:
        self._stalled: set[Hashable] = set()
        self._retrying: set[Hashable] = set()

    @contextlib.contextmanager
    def guard(self, api: Hashable) -> Iterator[None]:
        if api in self._retrying:
            raise TimeoutError
        if is_retry := api in self._stalled:
            self._retrying.add(api)
            self._stalled.remove(api)
        try:
            yield
        except TimeoutError:
            self._stalled.add(api)
            raise
        finally:
            if is_retry:
                self._retrying.remove(api)


class _MetricsReader:
    def __init__(self, member: Client) -> None:
        self.member = member
        self._discovery = Discovery(member)
        self._stalls = _Stalls()

    async def sample(self, template: Object, metrics: Sequence[MetricSpec], timeout: float) -> list[MemberSample]:
        namespace = template["metadata"]["namespace"]
        try:
            async with self.member.deadline(timeout):
                selector = selector_text(template) or await self._scale_selector(template)
                pods = await self.member.list(POD, namespace, labels=selector)
        except (FlotillaError, TimeoutError) as error:
            return [_missing(self.member.name, error)] * len(metrics)

        async def sample(metric: MetricSpec) -> MemberSample:
            try:
                # A team chooses its own queries, so a slow one says nothing of another namespace's.
                with self._stalls.guard(_RESOURCE_METRICS if metric.is_resource else (metric.source, namespace)):
                    async with self.member.deadline(timeout):
                        items = await self._items(metric, namespace, selector)
                return sample_of(metric, pods, items, self.member.now())
            except (FlotillaError, TimeoutError) as error:
                return _missing(self.member.name, error)
            except MISREAD:
                return MemberSample(problem="the reply of its metrics API cannot be read")

        return await asyncio.gather(*map(sample, metrics))

    async def _items(self, metric: MetricSpec, namespace: str, selector: str) -> list[Object]:
        if metric.is_resource:
            return await self._get(_RESOURCE_METRICS, namespace, ["pods"], labelSelector=selector)
        if metric.source is MetricSource.EXTERNAL:
            return await self._get(_EXTERNAL_METRICS, namespace, [metric.name], labelSelector=metric.selector)
        if metric.source is MetricSource.PODS:
            subject, params = ["pods", "*"], {"labelSelector": selector}
        else:
            subject, params = await self._described(metric.identity["describedObject"]), {}
        path = [*subject, metric.name]
        return await self._get(_CUSTOM_METRICS, namespace, path, metricLabelSelector=metric.selector, **params)

    async def _described(self, reference: Object) -> list[str]:
        kind = GroupKind.of({**reference, "apiVersion": reference.get("apiVersion") or "v1"})
        if kind == NAMESPACE.group_kind:
            return ["metrics"]  # Always the autoscaler's own.
        return [(await self._resource(kind)).crd_name.removesuffix("."), reference["name"]]

    async def _get(self, versions: Sequence[str], namespace: str, path: Sequence[str], **params: str) -> list[Object]:
        """From the first version that has it."""
        # The names are a tenant's, and the credentials an administrator's.
        if wrong := [part for part in path if part in (".", "..") or "/" in part or "%" in part]:
            raise InvalidInput(f"{wrong[0]!r} is not a valid name")
        below = "/".join(quote(part, safe="*") for part in (namespace, *path))
        for version in versions:
            try:
                reply = await self.member.request("GET", f"/apis/{version}/namespaces/{below}", params=params)
            except (NotFound, NotServed):
                continue
            return list(reply["items"] or ())
        raise FlotillaError(f"it does not serve this metric through {versions[0].partition('/')[0]}")

    async def _scale_selector(self, template: Object) -> str:
        return await pod_selector(self.member, await self._resource(ObjectKey.of(template).group_kind), template)

    async def _resource(self, kind: GroupKind) -> Resource:
        known = self._discovery.catalog
        if versions := (known.versions(kind) if known else ()) or (await self._discovery.refresh()).versions(kind):
            return versions[0]
        raise FlotillaError(f"it does not serve the kind {kind}")
