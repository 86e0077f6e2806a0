"""Reads a ResourceInterpreterWebhookConfiguration, and says which of its webhooks is for a kind and an operation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from ..._api.crds.webhooks import DEFAULT_TIMEOUT_SECONDS
from ..._api.kinds.customizations import Operation
from ..._api.objects import GroupKind, Object
from .server import WebhookServer


@dataclass(frozen=True, slots=True)
class Webhook:
    """One entry of a configuration's `webhooks`."""

    configuration: str
    name: str
    rules: tuple[Object, ...]
    server: WebhookServer = field(compare=False)

    @classmethod
    def parse(cls, configuration: str, entry: Object) -> Self:
        client = entry["clientConfig"]
        timeout = entry.get("timeoutSeconds") or DEFAULT_TIMEOUT_SECONDS
        server = WebhookServer(_url(client), client.get("caBundle") or "", timeout)
        return cls(configuration, entry["name"], tuple(entry.get("rules") or ()), server)

    def answers(self, operation: Operation, api_version: str, kind: str) -> bool:
        group, _slash, version = api_version.rpartition("/")
        return self._has_rule(operations=operation.name, apiGroups=group, apiVersions=version, kinds=kind)

    def concerns(self, kind: GroupKind) -> bool:
        return self._has_rule(apiGroups=kind.group, kinds=kind.kind)

    def _has_rule(self, **wanted: str) -> bool:
        return any(all({"*", value} & set(rule[part]) for part, value in wanted.items()) for rule in self.rules)


def webhooks_in(configuration: Object | None) -> Iterator[Webhook]:
    for entry in (configuration or {}).get("webhooks") or ():
        yield Webhook.parse((configuration or {})["metadata"]["name"], entry)


def _url(client: Object) -> str:
    if service := client.get("service"):
        host = f"{service['name']}.{service['namespace']}.svc:{service.get('port') or 443}"
        return f"https://{host}/{(service.get('path') or '').removeprefix('/')}"
    return client.get("url") or ""
