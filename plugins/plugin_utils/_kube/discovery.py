"""API discovery: which kinds a server serves, and which groups are unavailable just now."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .._api.errors import FlotillaError, InvalidInput
from .._api.field_errors import did_you_mean
from .._api.objects import GroupKind, Object, dig, group_of
from .._api.resources import Resource
from .client import Client
from .errors import ApiError, KubeError, Unreachable
from .messages import JSON, Request, unexpected_reply
from .sharing import SharedCall

_AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;as=APIGroupDiscoveryList"
_ACCEPT = f"{_AGGREGATED};v=v2,{_AGGREGATED};v=v2beta1,{JSON}"
_GROUP_TIMEOUT_SECONDS = 10
# Readiness checks that have no bearing on discovery.
_UNRELATED_CHECKS = ("etcd", "etcd-readiness", "kms-providers", "shutdown")


class Catalog:
    """The result of one API discovery. The kinds of a `failed` group version are unknown, not absent."""

    def __init__(self, resources: Iterable[Resource], failed: Iterable[str] = ()) -> None:
        self.resources = tuple(resources)
        self.failed = frozenset(failed)
        self._uncertain_groups = {group_of(api_version) for api_version in self.failed}
        self._versions: dict[GroupKind, tuple[Resource, ...]] = {}
        for resource in self.resources:
            self._versions[resource.group_kind] = (*self.versions(resource.group_kind), resource)

    def find(self, api_version: str, kind: str) -> Resource | None:
        served = self.versions(GroupKind(group_of(api_version), kind))
        return next((resource for resource in served if resource.api_version == api_version), None)

    def versions(self, group_kind: GroupKind) -> tuple[Resource, ...]:
        """The preferred version comes first."""
        return self._versions.get(group_kind, ())

    def resolve(self, kind: str, api_version: str | None, server: str) -> Resource:
        """For a task's options. Without `api_version`, the preferred version in the group that has the kind."""
        found = [each for each in self.resources if each.kind == kind and api_version in (None, each.api_version)]
        if found:
            chosen = infer_api_version(kind, [each.api_version for each in found], server)
            return next(each for each in found if each.api_version == chosen)
        if failed := sorted(each for each in self.failed if api_version in (None, each)):
            raise FlotillaError(f"API discovery on {server} failed for {', '.join(failed)}. Try again.")
        hint = f" in {api_version}" if api_version else did_you_mean(kind, (each.kind for each in self.resources))
        raise InvalidInput(f"kind: {server} does not serve {kind}{hint}")

    def is_certain_about(self, group: str) -> bool:
        return group not in self._uncertain_groups


def infer_api_version(kind: str, api_versions: Sequence[str], server: str) -> str:
    """The first of those in which `server` has the kind. As in kubectl, the core group wins over any other."""
    if "v1" in api_versions:
        return "v1"
    if len(set(map(group_of, api_versions))) > 1:
        raise InvalidInput(f"api_version is needed, since {server} has {kind} as {', '.join(api_versions)}.")
    return api_versions[0]


@dataclass(frozen=True, slots=True)
class _Root:
    """What is served under /api or /apis."""

    resources: tuple[Resource, ...] = ()
    failed: tuple[str, ...] = ()
    etag: str = ""


class Discovery:
    """Asks one server for the kinds that it serves."""

    def __init__(self, client: Client) -> None:
        self.catalog: Catalog | None = None
        self._client = client
        self._roots = {"/api": _Root(), "/apis": _Root()}
        self._refresh = SharedCall(self._discover)

    async def refresh(self) -> Catalog:
        """The answer to a request that began after this call; the same object as before if nothing has changed."""
        return await self._refresh()

    async def _discover(self) -> Catalog:
        await self._require_started()
        for path, known in self._roots.items():
            self._roots[path] = await self._read_root(path, known)
        resources = [resource for root in self._roots.values() for resource in root.resources]
        failed = frozenset(api_version for root in self._roots.values() for api_version in root.failed)
        last = self.catalog
        if last and last.failed == failed and _in_full(last.resources) == _in_full(resources):
            return last
        self.catalog = Catalog(resources, failed)
        return self.catalog

    async def _require_started(self) -> None:
        """A server that is starting already answers, but leaves out its custom kinds and marks nothing as stale."""
        try:
            await self._client.request("GET", "/readyz", params={"exclude": _UNRELATED_CHECKS})
        except ApiError as error:
            # Any other refusal means only that we may not ask, as behind some gateways.
            if error.status == 500:
                raise Unreachable(f"{self._client.name}: the API server is not ready yet; see its /readyz.") from None

    async def _read_root(self, path: str, known: _Root) -> _Root:
        unless_unchanged = {"If-None-Match": known.etag} if known.etag else {}
        request = Request("GET", path, headers={"Accept": _ACCEPT, **unless_unchanged})
        reply = await self._client.send(request)
        if reply.status == 304:
            return known
        match dig(reply.content, "kind"):
            case "APIGroupDiscoveryList":
                return _from_aggregated(reply.content, reply.etag)
            case "APIVersions":
                return await self._read_each(path, reply.content["versions"])
            case "APIGroupList":
                return await self._read_each(path, list(_preferred_first(reply.content)))
        raise unexpected_reply(self._client.name, request)

    async def _read_each(self, root: str, api_versions: list[str]) -> _Root:
        """A server without aggregated discovery is asked about each group version."""
        found = await asyncio.gather(*(self._read_one(root, api_version) for api_version in api_versions))
        return _Root(
            resources=tuple(resource for resources in found for resource in resources or ()),
            failed=tuple(name for name, resources in zip(api_versions, found, strict=True) if resources is None),
        )

    async def _read_one(self, root: str, api_version: str) -> list[Resource] | None:
        try:
            listed = await self._client.request("GET", f"{root}/{api_version}", timeout=_GROUP_TIMEOUT_SECONDS)
        except KubeError:
            return None
        entries = dig(listed, "resources")
        return None if entries is None else list(_from_resource_list(api_version, entries))


def _from_aggregated(document: Object, etag: str) -> _Root:
    resources: list[Resource] = []
    failed = []
    for group in document.get("items") or []:
        for version in group.get("versions") or []:
            api_version = f"{dig(group, 'metadata', 'name', default='')}/{version['version']}".lstrip("/")
            if version.get("freshness") == "Stale":
                failed.append(api_version)
            resources.extend(
                Resource(
                    api_version,
                    kind,
                    entry["resource"],
                    namespaced=entry.get("scope") == "Namespaced",
                    verbs=frozenset(entry.get("verbs") or ()),
                    subresources=frozenset(sub["subresource"] for sub in entry.get("subresources") or ()),
                )
                for entry in version.get("resources") or []
                # An entry without a kind only holds subresources.
                if (kind := dig(entry, "responseKind", "kind"))
            )
    return _Root(tuple(resources), tuple(failed), etag)


def _preferred_first(group_list: Object) -> Iterator[str]:
    for group in group_list.get("groups") or []:
        preferred = dig(group, "preferredVersion", "groupVersion")
        api_versions = [version["groupVersion"] for version in group.get("versions") or []]
        yield from sorted(api_versions, key=lambda api_version: api_version != preferred)


def _from_resource_list(api_version: str, entries: list[Object]) -> Iterator[Resource]:
    paths = [entry["name"].partition("/") for entry in entries]
    for entry in entries:
        if "/" not in entry["name"]:
            yield Resource(
                api_version,
                entry["kind"],
                entry["name"],
                namespaced=entry["namespaced"],
                verbs=frozenset(entry.get("verbs") or ()),
                subresources=frozenset(sub for plural, slash, sub in paths if slash and plural == entry["name"]),
            )


def _in_full(resources: Iterable[Resource]) -> list[object]:
    """Resources compare equal whatever their verbs and subresources."""
    return [(resource, resource.verbs, resource.subresources) for resource in resources]
