"""A Kubernetes API client for one server, on plain JSON."""

import asyncio
import builtins
import contextlib
import copy
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from enum import StrEnum
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import quote

from .._api.names import FIELD_MANAGER
from .._api.objects import Object, dig, is_terminating
from .._api.resources import NAMESPACE, Resource
from .credentials import Connection
from .errors import Conflict, Gone, Invalid, NotFound, NotServed
from .messages import APPLY, JSON, MERGE_PATCH, Reply, Request, unexpected_reply
from .transport import Transport

PAGE_SIZE = 500
ONLY_IF_ABSENT = {"resourceVersion": "1"}
"""Metadata for an apply that can create an object, but never change one, since none has this resourceVersion."""

_Value = TypeVar("_Value")

_MAX_CONFLICTS = 10
_METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"


class Propagation(StrEnum):
    """What a deletion does to the object's dependents, such as its pods."""

    BACKGROUND = "Background"
    FOREGROUND = "Foreground"
    ORPHAN = "Orphan"


class Page(NamedTuple):
    """One page of a paginated list."""

    objects: list[Object]
    resource_version: str
    continue_token: str


def is_gone(obj: Object) -> bool:
    """Whether this is the last state of an object: it is being deleted, and nothing holds it any more."""
    metadata = obj["metadata"]
    if not is_terminating(obj) or metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds"):
        return False
    is_namespace = (obj.get("apiVersion"), obj.get("kind")) == (NAMESPACE.api_version, NAMESPACE.kind)
    return not (is_namespace and dig(obj, "spec", "finalizers"))


async def retry_on_conflict(attempt: Callable[[], Awaitable[_Value]]) -> _Value:
    """`attempt` must read again whatever it writes."""
    for _number in range(_MAX_CONFLICTS - 1):
        with contextlib.suppress(Conflict):
            return await attempt()
    return await attempt()


class Client:
    """A client with its own connections and its own concurrency limit, so a server that hangs delays no other."""

    def __init__(self, connection: Connection, *, name: str, concurrency: int = 16, timeout: float = 30) -> None:
        self.name = name
        self.connection = connection
        self.transport = Transport(connection, name, timeout)
        self._slots: AbstractAsyncContextManager[Any] = asyncio.Semaphore(concurrency)
        self._checks: tuple[Callable[[], None], ...] = ()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes this client and all its views, for good."""
        await self.transport.close()

    async def reset(self) -> None:
        await self.transport.reset()

    def deadline(self, seconds: float) -> AbstractAsyncContextManager[asyncio.Timeout]:
        """Use it instead of `asyncio.timeout`, which would count a slow credential plugin against the server."""
        return self.transport.deadline(seconds)

    def now(self) -> float:
        """The time by the server's clock, to within a second. Before its first reply, it is this machine's."""
        return self.transport.clock.now()

    def fenced(self, check: Callable[[], None]) -> Self:
        """A view that calls `check` as each write goes on the wire. If that raises, nothing is sent."""
        view = copy.copy(self)
        view._checks = (*self._checks, check)  # noqa: SLF001
        return view

    def urgent(self) -> Self:
        """A view whose requests never wait behind others."""
        view = copy.copy(self)
        view._slots = contextlib.nullcontext()  # noqa: SLF001
        return view

    async def get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        try:
            return await self._on_object(resource, namespace, name, "GET")
        except NotFound:
            return None

    async def list(
        self, resource: Resource, namespace: str = "", *, labels: str = "", metadata_only: bool = False
    ) -> builtins.list[Object]:
        pages = self.pages(resource, namespace, labels=labels, metadata_only=metadata_only)
        return [obj async for page in pages for obj in page]

    async def pages(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
    ) -> AsyncIterator[builtins.list[Object]]:
        """Every object that exists throughout comes exactly once, even if the list outlasts its snapshot."""
        token = ""
        while True:
            params = {"labelSelector": labels, "fieldSelector": fields, "limit": PAGE_SIZE, "continue": token}
            try:
                page = await self.page(resource, namespace, params, metadata_only=metadata_only)
            except Gone as expired:
                if expired.continue_token in ("", token):
                    raise
                token = expired.continue_token
                continue
            yield page.objects
            if not (token := page.continue_token):
                return

    async def page(
        self, resource: Resource, namespace: str, params: Mapping[str, Any], *, metadata_only: bool = False
    ) -> Page:
        accept = _METADATA_ONLY if metadata_only else JSON
        request = Request("GET", self.path(resource, namespace), params, headers={"Accept": accept})
        listed = await self._object(request)
        if "items" not in listed:
            raise unexpected_reply(self.name, request)
        objects = listed["items"] or []
        for obj in objects:
            obj["apiVersion"], obj["kind"] = resource.api_version, resource.kind
        return Page(objects, listed["metadata"].get("resourceVersion", ""), listed["metadata"].get("continue", ""))

    async def create(
        self,
        resource: Resource,
        obj: Object,
        *,
        dry_run: bool = False,
        skip_validation: bool = False,
        strict: bool = False,
        manager: str = FIELD_MANAGER,
    ) -> Object:
        """Here and in a patch, `strict` refuses unknown fields, and `skip_validation` spares the server the search."""
        path = self.path(resource, dig(obj, "metadata", "namespace", default=""))
        return await self._object(Request("POST", path, _write_params(dry_run, skip_validation, strict, manager), obj))

    async def apply(self, resource: Resource, obj: Object, *, dry_run: bool = False, strict: bool = False) -> Object:
        """A server-side apply, which takes fields over from other managers."""
        # An apply fails on an unknown field anyway. Unless it skips validation, the server parses it twice.
        params = _write_params(dry_run, skip_validation=True, strict=strict) | {"force": "true"}
        namespace, name = dig(obj, "metadata", "namespace", default=""), dig(obj, "metadata", "name", default="")
        return await self._on_object(resource, namespace, name, "PATCH", params, obj, APPLY)

    async def merge_patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        patch: Object,
        *,
        subresource: str = "",
        dry_run: bool = False,
        skip_validation: bool = False,
        strict: bool = False,
        manager: str = FIELD_MANAGER,
    ) -> Object:
        params = _write_params(dry_run, skip_validation, strict, manager)
        return await self._on_object(resource, namespace, name, "PATCH", params, patch, MERGE_PATCH, subresource)

    async def replace(self, resource: Resource, obj: Object, *, subresource: str = "", dry_run: bool = False) -> Object:
        namespace, name = dig(obj, "metadata", "namespace", default=""), obj["metadata"]["name"]
        return await self._on_object(resource, namespace, name, "PUT", _write_params(dry_run), obj, JSON, subresource)

    async def delete(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        *,
        uid: str,
        resource_version: str = "",
        propagation: Propagation = Propagation.BACKGROUND,
    ) -> Object | None:
        """Returns the object if it is still terminating. Raises Conflict if another one now has that name."""
        if not uid:
            raise self._invalid(f"{resource.kind} {name} cannot be deleted without its UID")
        preconditions = {"uid": uid, "resourceVersion": resource_version} if resource_version else {"uid": uid}
        options = {"preconditions": preconditions, "propagationPolicy": propagation.value}
        try:
            left = await self._on_object(resource, namespace, name, "DELETE", body=options)
        except NotFound:
            return None
        # What is gone at once comes back as a Status or, for some kinds, as it last was.
        return left if is_terminating(left) and not is_gone(left) else None

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        body: Any = None,
        timeout: float | None = None,
    ) -> Any:
        """The reply's JSON, or its text. A PATCH is a merge patch."""
        content_type = MERGE_PATCH if method == "PATCH" else JSON
        return (await self.send(Request(method, path, params or {}, body, content_type, timeout=timeout))).content

    async def tail(self, request: Request, max_bytes: int) -> tuple[bytes, bool]:
        """The end of a reply of any length, and whether more came before it."""
        end, length = bytearray(), 0
        async with self._slots, self.transport.open(request) as response:
            while chunk := await response.content.readany():
                length += len(chunk)
                end += chunk
                del end[:-max_bytes]
        return bytes(end), length > max_bytes

    async def send(self, request: Request) -> Reply:
        async with self._slots:
            return await (self.write(request) if request.is_write else self.transport.send(request))

    def path(self, resource: Resource, namespace: str) -> str:
        root = "/apis" if "/" in resource.api_version else "/api"
        scope = f"/namespaces/{self._segment(namespace)}" if resource.namespaced and namespace else ""
        return f"{root}/{quote(resource.api_version)}{scope}/{self._segment(resource.plural)}"

    async def write(self, request: Request) -> Reply:
        """The hook for writes: wrap it to see, delay or fail every request that can change the server.

        A dry run does not come here. Fences are checked inside it. To make a request, call `send`.
        """
        return await self.transport.send(request, self._check_fences)

    def _check_fences(self) -> None:
        for check in self._checks:
            check()

    async def _object(self, request: Request) -> Object:
        content = (await self.send(request)).content
        if not isinstance(content, dict) or not isinstance(content.get("metadata"), dict):
            raise unexpected_reply(self.name, request)
        return content

    async def _on_object(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        method: str,
        params: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = JSON,
        subresource: str = "",
    ) -> Object:
        if resource.namespaced and not namespace:
            raise self._invalid(f"{resource.kind} {name} needs a namespace")
        path = f"{self.path(resource, namespace)}/{self._segment(name)}"
        request = Request(method, f"{path}/{subresource}" if subresource else path, params or {}, body, content_type)
        try:
            return await self._object(request)
        except NotFound:
            # When a custom kind lacks the subresource, the server answers as if the object were absent.
            if subresource and subresource not in resource.subresources and await self.get(resource, namespace, name):
                detail = f"{resource.kind} has no subresource {subresource}"
                raise NotServed(f"{self.name}: {request} failed: {detail}.", status=404, detail=detail) from None
            raise

    def _segment(self, name: str) -> str:
        """Names come from the hub. An empty one, or "..", would address a whole collection or its namespace."""
        if name in ("", ".", "..") or "/" in name or "%" in name:
            raise self._invalid(f"{name!r} is not a valid name")
        return quote(name, safe="")

    def _invalid(self, detail: str) -> Invalid:
        return Invalid(f"{self.name}: {detail}.", status=400, reason="BadRequest", detail=detail)


def _write_params(
    dry_run: bool, skip_validation: bool = False, strict: bool = False, manager: str = FIELD_MANAGER
) -> dict[str, str]:
    return {
        "fieldManager": manager,
        "dryRun": "All" if dry_run else "",
        "fieldValidation": "Strict" if strict else "Ignore" if skip_validation else "",
    }
