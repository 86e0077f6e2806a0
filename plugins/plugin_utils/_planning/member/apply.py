"""Builds the apply for one manifest, and tells, with no write, whether a copy is still as it was sent.

Comparing values cannot tell drift from a server's own rewriting (`0.5` to `500m`, a webhook's additions). Field
ownership can: whoever changes or removes a field that we applied takes it out of our set.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._api import names
from ..._api.editing import without_annotations
from ..._api.managed_fields import FieldSet
from ..._api.objects import Object, ObjectKey, annotations_of, digest
from ..._api.ownership import Mark, applied_fields, with_notes_of
from ..._api.patches import same
from ..._interpreters.builtin.access import with_sent_pull_secrets
from ..._interpreters.interpreter import Interpreter, InterpreterError
from ..._interpreters.registry import Interpreters
from .ignore_paths import deferring_to_member
from .placeholders import filled_in_paths

_LEFT_OUT: Any = object()


@dataclass(frozen=True, slots=True)
class ApplyConfiguration:
    """The body of a server-side apply, and the digests that tell later whether it is still in place."""

    body: Object
    digest: str
    """Of the manifest, whatever was retained."""
    retained: str = ""
    """A digest of `body`, where retention changed it, and of the paths that are ignored."""
    guarded: bool = False
    """It sends values that the member may change at any moment, so it must not land on a newer object."""

    def receipt(self, live: Object) -> str:
        return digest([self.digest, self.retained, applied_fields(live).raw])

    def is_in_place(self, live: Object, receipt: str) -> bool:
        sent = annotations_of(live).get(names.DIGEST_ANNOTATION)
        return sent == self.digest and receipt == self.receipt(live)


def apply_configuration(
    manifest: Object,
    live: Object | None,
    mark: Mark,
    interpreters: Interpreters,
    *,
    retain_replicas: bool,
    ignored: Sequence[str] = (),
) -> ApplyConfiguration:
    """May run Lua."""
    whole = _retaining(manifest, live, mark, interpreters, retain_replicas=retain_replicas)
    if (body := with_sent_pull_secrets(whole.body, manifest)) is not whole.body:
        whole = replace(whole, body=body)
    ignored = (*ignored, *(filled_in_paths(manifest, live) if live else ()))
    if not ignored:
        return whole
    body = mark.put_on(deferring_to_member(whole.body, live, ignored), whole.digest) if live else whole.body
    return ApplyConfiguration(body, whole.digest, digest([whole.retained, ignored]), guarded=True)


def _retaining(
    manifest: Object, live: Object | None, mark: Mark, interpreters: Interpreters, *, retain_replicas: bool
) -> ApplyConfiguration:
    manifest_digest = digest(manifest)
    if live is None:
        return ApplyConfiguration(mark.put_on(manifest, manifest_digest), manifest_digest)
    interpreter = interpreters.of(manifest["apiVersion"], manifest["kind"])
    retained = with_retained(manifest, live, interpreter, retain_replicas=retain_replicas)
    volatile = retain_replicas or interpreters.retains_by_script(manifest["apiVersion"], manifest["kind"])
    volatile = volatile or interpreter.retains_changing_values
    if same(retained, manifest):
        return ApplyConfiguration(mark.put_on(manifest, manifest_digest), manifest_digest, guarded=volatile)
    echoed: list[Any] = []
    body = _without_members_fields(retained, manifest, live, applied_fields(live), echoed)
    return ApplyConfiguration(mark.put_on(body, manifest_digest), manifest_digest, digest(body), guarded=bool(echoed))


def with_retained(manifest: Object, live: Object, interpreter: Interpreter, *, retain_replicas: bool) -> Object:
    """`manifest` with the values that the member's object keeps. May run Lua."""
    retained = with_notes_of(manifest, interpreter.retain(manifest, live))
    if not retain_replicas:
        return retained
    replicas = interpreter.replicas(live)
    if replicas is None:
        raise InterpreterError(f"{ObjectKey.of(live)} keeps its own replicas, but they cannot be read")
    return interpreter.revise(retained, replicas.count)


def _without_members_fields(
    retained: Object, wanted: Object, live: Object, ours: FieldSet, echoed: list[Any]
) -> Object:
    """Leaves out each retained value that is the member's alone, as apply then keeps it without a race.

    One that we own has to be sent, or apply would remove it; it is added to `echoed`.
    """
    body = {}
    for key, value in retained.items():
        owned = ours.child(key)
        if same(value, wanted.get(key, _LEFT_OUT)):
            body[key] = value
        elif isinstance(value, dict) and (owned or key in ("metadata", "spec")) and isinstance(live.get(key), dict):
            body[key] = _without_members_fields(value, wanted.get(key) or {}, live[key], owned or FieldSet(), echoed)
        elif owned is not None or not same(value, live.get(key, _LEFT_OUT)):
            body[key] = value
            echoed.append(value)
    return body


def without_bookkeeping(manifest: Object) -> Object:
    """The template's generation moves with every edit, also one that means nothing to this member."""
    return without_annotations(manifest, names.TEMPLATE_GENERATION_ANNOTATION)
