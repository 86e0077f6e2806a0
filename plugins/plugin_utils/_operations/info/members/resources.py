"""Reads the objects of one kind from many members."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...._api.editing import with_value, without
from ...._api.objects import Object, ObjectKey, dig
from ...._api.redaction import redact_live
from .budget import fairly_cut, size_of
from .fan_out import Answers, FanOut, ReadyMember
from .kinds import served_resource

# One object may have a megabyte, and many members are read at once.
_PAGE_SIZE = 100
_IDENTITY = ("apiVersion", "kind", "metadata.namespace", "metadata.name")


@dataclass(frozen=True, slots=True)
class ResourceQuery:
    """Which objects to read, and how much of them to return."""

    kind: str
    max_bytes: int
    api_version: str | None = None
    namespace: str = ""
    name: str = ""
    label_selector: str = ""
    field_selectors: Sequence[str] = ()
    fields: Sequence[str] = ()

    @property
    def params(self) -> Object:
        named = ["metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", self.name)] if self.name else []
        return {"labelSelector": self.label_selector, "fieldSelector": ",".join([*named, *self.field_selectors])}


@dataclass(slots=True)
class Listing:
    """One member's entries of the result."""

    entries: list[Object] = field(default_factory=list)
    truncated: bool = False


async def read_resources(members: FanOut, query: ResourceQuery) -> Answers[Listing]:
    answers = await members.ask(lambda member: _list(member, query))
    listings = answers.answered.values()
    for listing, kept in zip(listings, fairly_cut((each.entries for each in listings), query.max_bytes), strict=True):
        listing.truncated |= len(kept) < len(listing.entries)
        listing.entries = sorted(kept, key=lambda entry: ObjectKey.of(entry["object"]))
    return answers


async def _list(member: ReadyMember, query: ResourceQuery) -> Listing:
    """It stops at the page that exceeds what a result could hold."""
    resource = served_resource(member.catalog, query.api_version, query.kind)
    listing, size, token = Listing(), 0, ""
    while True:
        params = {**query.params, "limit": _PAGE_SIZE, "continue": token}
        page = await member.client.page(resource, query.namespace, params)
        for obj in page.objects:
            entry = {"cluster": member.client.name, "object": shown(obj, query.fields)}
            if (size := size + size_of(entry)) > query.max_bytes:
                return Listing(listing.entries, truncated=True)
            listing.entries.append(entry)
        if not (token := page.continue_token):
            return listing


def shown(obj: Object, fields: Sequence[str]) -> Object:
    """Masked, and then cut down to `fields` if there are any."""
    whole = redact_live({**obj, "metadata": without(obj["metadata"], "managedFields")})
    if not fields:
        return whole
    part: Object = {}
    for path in (each.split(".") for each in (*_IDENTITY, *fields)):
        if (value := dig(whole, *path)) is not None:
            part = with_value(part, path, value)
    return part
