"""Turns Helm's and Argo CD's hooks into waves.

A hook that is a Job or a Pod is a *run*. It is sent in the releases whose phase it names, and carries the release's
number, so that it runs once in each. Any other hook is an ordinary object that comes early or late.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from typing import NamedTuple, Self

from ..._api.editing import with_value
from ..._api.errors import MISREAD, InvalidInput
from ..._api.kind_order import CONTAINER_KINDS, ApplyOrder
from ..._api.manifests import Manifest
from ..._api.names import ARGO_WAVE_ANNOTATION, RECREATE_ANNOTATION, RELEASE_ANNOTATION, WAVE_ANNOTATION
from ..._api.objects import GroupKind, Object, ObjectKey, annotations_of
from ..._api.ownership import with_metadata
from ..._api.resources import CLAIM, JOB, OWN_KINDS
from ..._planning.state.incarnations import runs_to_completion

_HELM_HOOK = "helm.sh/hook"
_HELM_WEIGHT = "helm.sh/hook-weight"
_ARGO_HOOK = "argocd.argoproj.io/hook"
_SILENT_EVENTS = frozenset(("test", "test-success", "test-failure", "skip"))
_RELEASE_VARIABLE = "FLOTILLA_RELEASE"
_SECOND_RUN = "-post"
_MAX_JOB_NAME_LENGTH = 63


class ReleasePhase(StrEnum):
    INSTALL = "install"
    UPGRADE = "upgrade"


class _Timing(IntEnum):
    BEFORE = -1
    WITH = 0
    AFTER = 1


_EVENTS = {
    phase: {
        **dict.fromkeys((f"pre-{phase}", "presync"), _Timing.BEFORE),
        "sync": _Timing.WITH,
        **dict.fromkeys((f"post-{phase}", "postsync"), _Timing.AFTER),
    }
    for phase in ReleasePhase
}


@dataclass(frozen=True, slots=True)
class Hook:
    events: frozenset[str]
    weight: int

    @classmethod
    def of(cls, obj: Object) -> Self | None:
        """None for an ordinary object, which Helm 2's `crd-install` now is too."""
        annotations = annotations_of(obj)
        name, weight = (_HELM_HOOK, _HELM_WEIGHT) if annotations.get(_HELM_HOOK) else (_ARGO_HOOK, ARGO_WAVE_ANNOTATION)
        events = {event.strip().lower() for event in annotations.get(name, "").split(",")} - {"", "crd-install"}
        return cls(frozenset(events), _number(annotations.get(weight, ""))) if events else None

    @property
    def is_ever_sent(self) -> bool:
        return any(map(self._timings, ReleasePhase))

    @property
    def is_missed(self) -> bool:
        """Whether it also, or only, wants to run at a time when nothing does, such as on deletion."""
        return bool(self.events.difference(_SILENT_EVENTS, *_EVENTS.values()))

    @property
    def precedes_install(self) -> bool:
        return _Timing.BEFORE in self._timings(ReleasePhase.INSTALL)

    def is_only_for(self, phase: ReleasePhase) -> bool:
        return [each for each in ReleasePhase if self._timings(each)] == [phase]

    def slots(self, obj: Object, phase: ReleasePhase) -> list["_Slot"]:
        """When `obj`, which has this hook, is sent in a release of that phase."""
        if is_run(obj):
            return [_Slot(timing, self.weight, obj["metadata"]["name"]) for timing in self._timings(phase)]
        # Helm leaves behind what an install has made, and the release may well rely on it.
        timings = self._timings(phase) or self._timings(ReleasePhase.INSTALL)
        return [_Slot(timing, self.weight, "") for timing in timings[:1]]

    def _timings(self, phase: ReleasePhase) -> list[_Timing]:
        return sorted({timing for event, timing in _EVENTS[phase].items() if event in self.events})


class _Slot(NamedTuple):
    """Sorts as Helm runs hooks. What is no run has no name here, and so shares the first wave of its weight."""

    timing: _Timing
    weight: int
    run: str


class _Entry(NamedTuple):
    manifest: Manifest
    slot: _Slot | None


def is_run(obj: Object) -> bool:
    return runs_to_completion(GroupKind.of(obj))


def hooks_in(manifests: Iterable[Manifest]) -> list[tuple[Manifest, Hook]]:
    return [(manifest, hook) for manifest in manifests if (hook := Hook.of(manifest.body))]


def without_unsent_hooks(manifests: Iterable[Manifest]) -> list[Manifest]:
    """Without the hooks for tests, deletions and rollbacks."""
    return [manifest for manifest in manifests if (hook := Hook.of(manifest.body)) is None or hook.is_ever_sent]


def in_waves(
    given: Sequence[Manifest], variants: Sequence[Sequence[Manifest]], phase: ReleasePhase, release: int
) -> tuple[list[Manifest], list[list[Manifest]]]:
    """What a release sends of the task's own objects and of each variant of its chart. All share one order."""
    own, *rendered = parts = [_entries(part, phase, release) for part in (given, *variants)]
    waves = _Waves([entry for part in parts for entry in part])
    # Whoever runs helm by hand makes the Secrets that its hooks need beforehand.
    is_awaited = any(slot and slot.timing is _Timing.BEFORE for part in rendered for _manifest, slot in part)
    return (
        [waves.assign(entry, is_awaited=is_awaited) for entry in own],
        [[waves.assign(entry) for entry in part] for part in rendered],
    )


def _entries(manifests: Sequence[Manifest], phase: ReleasePhase, release: int) -> list[_Entry]:
    entries = [_Entry(manifest, None) for manifest in manifests if Hook.of(manifest.body) is None]
    ordinary = {ObjectKey.of(entry.manifest.body): index for index, entry in enumerate(entries)}
    # Of two forms of one object, that for this phase counts.
    hooks = sorted(hooks_in(manifests), key=lambda pair: pair[1].is_only_for(ReleasePhase.INSTALL))
    slotted = [(slot, manifest) for manifest, hook in hooks for slot in hook.slots(manifest.body, phase)]
    taken: set[ObjectKey] = set()
    for slot, manifest in sorted(slotted, key=lambda pair: pair[0].timing):
        key = ObjectKey.of(manifest.body)
        if slot.run:
            entries.append(_Entry(_as_run(manifest, release, is_second=key in taken), slot))
        elif key in ordinary:
            # A chart repeats an object as a hook to have it in time for a run.
            if slot.timing is _Timing.BEFORE:
                entries[ordinary[key]] = entries[ordinary[key]]._replace(slot=slot)
        elif key not in taken:
            entries.append(_Entry(manifest, slot))
        taken.add(key)
    return entries


def _as_run(manifest: Manifest, release: int, *, is_second: bool) -> Manifest:
    """The first release's runs are left as they are, so that one that has run as a plain template does not again."""
    body = manifest.body
    if is_second:
        name = body["metadata"]["name"][: _MAX_JOB_NAME_LENGTH - len(_SECOND_RUN)]
        body = with_value(body, ("metadata", "name"), name + _SECOND_RUN)
    try:
        body = _numbered(body, str(release)) if release > 1 else body
    except MISREAD:
        raise InvalidInput(f"{manifest.source}: {ObjectKey.of(body)}: does not fit the schema of its kind") from None
    return replace(manifest, body=with_metadata(body, annotations={RECREATE_ANNOTATION: "true"}))


def _numbered(run: Object, release: str) -> Object:
    if GroupKind.of(run) == JOB.group_kind:
        return with_value(run, ("spec", "template", "metadata", "annotations", RELEASE_ANNOTATION), release)
    # Only a change of its containers makes a Pod another run.
    first, *others = run["spec"]["containers"]
    variables = [*(first.get("env") or ()), {"name": _RELEASE_VARIABLE, "value": release}]
    return with_value(run, ("spec", "containers"), [first | {"env": variables}, *others])


class _Waves:
    """Gives each slot a wave, below or above all those that the other objects have."""

    def __init__(self, entries: Sequence[_Entry]) -> None:
        slots = sorted({entry.slot for entry in entries if entry.slot})
        before = [slot for slot in slots if slot.timing is _Timing.BEFORE]
        after = [slot for slot in slots if slot.timing is _Timing.AFTER]
        self._waves = {slot: slot.weight for slot in slots if slot.timing is _Timing.WITH}
        chosen = [0, *self._waves.values(), *(_chosen_wave(entry) or 0 for entry in entries)]
        self._waves |= {slot: wave for wave, slot in enumerate(before, min(chosen) - len(before))}
        self._waves |= {slot: wave for wave, slot in enumerate(after, max(chosen) + 1)}
        self._earliest = self._waves[before[0]] - 1 if before else None

    def assign(self, entry: _Entry, *, is_awaited: bool = False) -> Manifest:
        body, kind = entry.manifest.body, GroupKind.of(entry.manifest.body)
        if kind in OWN_KINDS or _chosen_wave(entry) is not None:
            return entry.manifest
        # A claim may become healthy only when a pod uses it, so it must not hold up the run that follows.
        is_claim = kind == CLAIM.group_kind
        is_prerequisite = is_awaited and not is_claim and ApplyOrder.of(kind) is ApplyOrder.PREREQUISITE
        if entry.slot:
            wave = self._waves[entry.slot] + (1 if is_claim and entry.slot.timing else 0)
        elif self._earliest is not None and (kind in CONTAINER_KINDS or is_prerequisite):
            wave = self._earliest
        else:
            return entry.manifest
        return replace(entry.manifest, body=with_metadata(body, annotations={WAVE_ANNOTATION: str(wave)}))


def _chosen_wave(entry: _Entry) -> int | None:
    """The wave that its author gave it, if any. On a hook, Argo CD's only orders the hooks of one phase."""
    annotations = annotations_of(entry.manifest.body)
    chosen = annotations.get(WAVE_ANNOTATION) or (not entry.slot and annotations.get(ARGO_WAVE_ANNOTATION))
    return _number(chosen) if chosen else None


def _number(text: str) -> int:
    """As in Helm, what is no number counts as 0."""
    try:
        return int(text)
    except ValueError:
        return 0
