"""Finds the kind that a task names among those that one member serves."""

from ...._api.errors import FlotillaError, InvalidInput
from ...._api.field_errors import did_you_mean
from ...._api.objects import group_of
from ...._api.resources import Resource
from ...._kube.discovery import Catalog
from .fan_out import Absent


def served_resource(catalog: Catalog, api_version: str | None, kind: str) -> Resource:
    """Without `api_version`, the member's preferred version. Only a kind that is certainly not served is `Absent`."""
    group = group_of(api_version) if api_version else None
    same_kind = [each for each in catalog.resources if each.kind == kind]
    in_group = [each.api_version for each in same_kind if group in (None, each.group_kind.group)]
    if in_group and api_version not in (None, *in_group):
        raise InvalidInput(f"the member serves {kind} as {in_group[0]}, not {api_version}. Leave api_version out.")
    if in_group:
        return catalog.resolve(kind, api_version, "the member")
    if unknown := sorted(each for each in catalog.failed if group in (None, group_of(each))):
        raise FlotillaError(f"API discovery failed for {', '.join(unknown)}, which may have the kind {kind}.")
    if same_kind:
        raise Absent(f"serves no {kind} in {api_version}; did you mean {same_kind[0].api_version}?")
    raise Absent(f"serves no {kind}{did_you_mean(kind, (each.kind for each in catalog.resources)) or '.'}")
