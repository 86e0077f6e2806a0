"""Decides whether a task is a repeat, an install or an upgrade, which is what says when a hook runs.

The record is readable by more people than a Secret, and a digest would let them guess a weak password. So it covers
no Secret's data: that is compared with the stored Secret instead.
"""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ..._api.manifests import Manifest
from ..._api.objects import GroupKind, Object, ObjectKey, canonical, dig, digest
from ..._api.resources import OWN_KINDS, SECRET
from .hooks import ReleasePhase, hooks_in, is_run
from .members import Variant

_CHECKSUM = re.compile(r'(?i)("[^"]*checksum[^"]*":")[0-9a-f]+"')


@dataclass(frozen=True, slots=True)
class ReleaseRecord:
    number: int = 1
    phase: ReleasePhase = ReleasePhase.INSTALL
    renderings: Sequence[tuple[str, Sequence[str]]] = ()
    """The digest of each variant, with its members. A release without hooks needs none."""

    @classmethod
    def parse(cls, state: Object) -> Self:
        renderings = [(each["digest"], each.get("members") or ()) for each in state.get("renderings") or ()]
        return cls(state.get("number") or 1, ReleasePhase(state.get("phase") or ReleasePhase.INSTALL), renderings)

    def to_json(self) -> Object:
        renderings = [{"digest": each, "members": list(members)} for each, members in self.renderings]
        return {"number": self.number, "phase": self.phase.value} | ({"renderings": renderings} if renderings else {})


def next_record(
    previous: ReleaseRecord | None,
    stable: Sequence[Variant],
    wanted: Sequence[Manifest],
    stored: Mapping[ObjectKey, Object],
) -> ReleaseRecord:
    """`stable` is the whole release without its generated values, and `wanted` all objects with them."""
    members: dict[str, list[str]] = {}
    for variant in stable:
        members.setdefault(_fingerprint(variant.manifests), []).extend(variant.members)
    renderings = [(each, sorted(names)) for each, names in sorted(members.items())]
    if previous is None:
        return ReleaseRecord(renderings=renderings)
    if _are_alike(previous.renderings, renderings) and not _has_edited_secret(wanted, stored):
        return ReleaseRecord(previous.number, previous.phase, renderings)
    is_retry = previous.phase is ReleasePhase.INSTALL and _is_install_held_up(wanted, stored)
    return ReleaseRecord(previous.number + 1, ReleasePhase.INSTALL if is_retry else ReleasePhase.UPGRADE, renderings)


def evidence(manifests: Sequence[Manifest]) -> list[Manifest]:
    """The objects whose stored templates `next_record` needs."""
    return [manifest for manifest in manifests if _is_secret(manifest.body)] + _runs_before_install(manifests)


def _fingerprint(manifests: Iterable[Manifest]) -> str:
    """A policy says where a release goes, and is no part of it."""
    bodies = [manifest.body for manifest in manifests if GroupKind.of(manifest.body) not in OWN_KINDS]
    public = (body | {"data": sorted(body.get("data") or ())} if _is_secret(body) else body for body in bodies)
    texts = [canonical(body).decode() for body in public]
    if any(map(_is_secret, bodies)):
        texts = [_CHECKSUM.sub(r'\1"', text) if "checksum" in text.lower() else text for text in texts]
    return digest(sorted(texts))


def _are_alike(before: Sequence[tuple[str, Sequence[str]]], after: Sequence[tuple[str, Sequence[str]]]) -> bool:
    """A member that has joined or left makes no new release."""
    old, new = ({name: each for each, names in renderings for name in names} for renderings in (before, after))
    if staying := old.keys() & new.keys():
        return all(old[name] == new[name] for name in staying)
    return dict(after).keys() <= dict(before).keys()


def _has_edited_secret(wanted: Sequence[Manifest], stored: Mapping[ObjectKey, Object]) -> bool:
    """A chart may have one form of a Secret for an install, and another for an upgrade."""
    secrets = [(ObjectKey.of(each.body), each.body) for each in wanted if _is_secret(each.body)]
    present = [(key, body) for key, body in secrets if key in stored]
    return {key for key, body in present if _holds_data(stored[key], body)} != dict(present).keys()


def _holds_data(secret: Object, wanted: Object) -> bool:
    """A server stores base64 without the line breaks that it accepts."""
    try:
        return all(
            base64.b64decode(value or "") == base64.b64decode(dig(secret, "data", key, default=""))
            for key, value in (wanted.get("data") or {}).items()
        )
    except ValueError:
        return False


def _is_install_held_up(wanted: Sequence[Manifest], stored: Mapping[ObjectKey, Object]) -> bool:
    """Until such a run has succeeded somewhere, nothing is installed that could be upgraded."""
    runs = filter(None, (stored.get(ObjectKey.of(run.body)) for run in _runs_before_install(wanted)))
    return any(not dig(run, "status", "succeeded") and dig(run, "status", "phase") != "Succeeded" for run in runs)


def _runs_before_install(manifests: Iterable[Manifest]) -> list[Manifest]:
    return [manifest for manifest, hook in hooks_in(manifests) if hook.precedes_install and is_run(manifest.body)]


def _is_secret(body: Object) -> bool:
    return GroupKind.of(body) == SECRET.group_kind
