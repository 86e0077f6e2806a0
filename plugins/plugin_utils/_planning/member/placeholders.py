"""Fields that a manifest only holds a place for, and that a controller on the member fills in.

Each is a value that is of no use as it stands, so leaving it to the member hides no drift that matters.
"""

import base64
import contextlib
from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from ..._api.managed_fields import FieldSet
from ..._api.objects import GroupKind, Object, annotations_of, dig
from ..._api.ownership import applied_fields
from ..._api.resources import API_SERVICE, CONFIG_MAP, CRD, SECRET

_WEBHOOK_KINDS = {
    GroupKind("admissionregistration.k8s.io", f"{kind}WebhookConfiguration") for kind in ("Mutating", "Validating")
}
_CA_PATHS = {
    API_SERVICE.group_kind: ("spec", "caBundle"),
    CRD.group_kind: ("spec", "conversion", "webhook", "clientConfig", "caBundle"),
}
_INJECTORS = ("cert-manager.io/inject-", "service.beta.openshift.io/inject-cabundle")
_CERTIFICATE_FILES = (".crt", ".pem")


class _Filled(NamedTuple):
    pointer: str
    fields: FieldSet
    is_sent: bool


def filled_in_paths(manifest: Object, live: Object) -> tuple[str, ...]:
    """As JSON pointers. A value that we still own is one that we sent before, and not the member's."""
    return tuple(
        each.pointer for each in _filled(manifest, live) if each.is_sent and each.fields - applied_fields(live)
    )


def filled_in_fields(manifest: Object, live: Object) -> FieldSet:
    """Those that an adoption leaves to whoever has set them."""
    return reduce(or_, (each.fields for each in _filled(manifest, live)), FieldSet())


def _filled(manifest: Object, live: Object) -> Iterator[_Filled]:
    kind = GroupKind.of(manifest)
    if kind in _WEBHOOK_KINDS:
        yield from _in_webhooks(manifest, live)
    elif kind in _CA_PATHS and _awaits_ca(manifest, dig(manifest, *_CA_PATHS[kind])):
        yield from _at(manifest, live, *_CA_PATHS[kind])
    elif kind in (SECRET.group_kind, CONFIG_MAP.group_kind) and isinstance(data := manifest.get("data"), dict):
        # An empty setting in a ConfigMap can be meant.
        for key, value in data.items():
            if value == "" and (kind == SECRET.group_kind or key.endswith(_CERTIFICATE_FILES)):
                yield from _at(manifest, live, "data", key)


def _in_webhooks(manifest: Object, live: Object) -> Iterator[_Filled]:
    by_name = {hook["name"]: hook for hook in live.get("webhooks") or ()}
    for index, hook in enumerate(manifest.get("webhooks") or ()):
        name = dig(hook, "name")
        theirs, found = by_name.get(name, {}), list[_Filled]()
        if _awaits_ca(manifest, dig(hook, "clientConfig", "caBundle")):
            found += _at(hook, theirs, "clientConfig", "caBundle")
        if dig(hook, "rules") == []:
            found += _at(hook, theirs, "rules")
        for each in found:
            fields = FieldSet.in_items([{"name": name}], each.fields).under("webhooks")
            yield _Filled(f"/webhooks/{index}{each.pointer}", fields, each.is_sent)


def _at(wanted: Object, live: Object, *path: str) -> Iterator[_Filled]:
    if (value := dig(live, *path)) and value != dig(wanted, *path):
        pointer = "".join(f"/{step}" for step in path)
        yield _Filled(pointer, FieldSet().under(*path), is_sent=dig(wanted, *path) is not None)


def _awaits_ca(manifest: Object, bundle: Any) -> bool:
    return not _is_certificate(bundle) or any(name.startswith(_INJECTORS) for name in annotations_of(manifest))


def _is_certificate(bundle: Any) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return b"BEGIN CERTIFICATE" in base64.b64decode(bundle)
    return False
