"""Makes one release of a task's objects and its chart.

render for each group of members -> keep generated values -> number the release -> hooks into waves -> merge
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._api.errors import InvalidInput
from ..._api.field_errors import did_you_mean, listing, refuse
from ..._api.kinds.clusters import Cluster
from ..._api.kinds.policies import OverridePolicy
from ..._api.manifests import Manifest
from ..._api.objects import GroupKind, Object, ObjectKey, canonical, dig
from ..._api.resources import OWN_KINDS, Resource
from ..._api.validation.envelope import title_of
from ..._planning.overrides import OverrideError, apply_overrides
from ..admission.checks import admit
from .differences import merge_variants, override_key
from .generated import UnstableRendering, with_stable_names
from .helm import Chart, RenderedTwice, render_chart
from .hooks import hooks_in, in_waves, without_unsent_hooks
from .members import MemberProfile, Variant
from .record import ReleaseRecord, evidence, next_record
from .store import OfflineStore

_MAX_PLACES = 10


@dataclass(frozen=True, slots=True)
class ReleaseInput:
    manifests: Sequence[Manifest] = field(repr=False)
    """All of the task's objects but the chart's."""
    chart: Chart | None
    namespace: str
    is_named: bool
    members: Sequence[MemberProfile]
    divided: bool | None
    """Whether replicas are divided among members; None where the task does not say."""
    environment: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Release:
    manifests: Sequence[Manifest] = field(repr=False)
    state: Object
    """To be stored before any of the manifests is, and given back as `previous`. It holds no secret."""
    warnings: Sequence[str] = ()
    needs_name: str = ""
    """Why only an application can carry this release out; "" if any task can."""


async def make_release(given: ReleaseInput, previous: Object | None, store: OfflineStore) -> Release:
    record = None if previous is None else ReleaseRecord.parse(previous)
    # Without a name, the hooks of plain manifests are ordinary objects, as they have always been.
    own, untouched = (given.manifests, ()) if given.is_named else ((), given.manifests)
    warnings = list(_hooks_without_name(untouched))
    if given.chart is None and not hooks_in(own):
        return Release(given.manifests, _without_hooks(record).to_json(), warnings)

    renderings: list[RenderedTwice] = []
    if chart := given.chart:
        renderings, said = await render_chart(chart, given.namespace, given.members, given.manifests, given.environment)
        warnings += [*said, *chart.values.idle_entries(given.members), *_guessed_capabilities(given.members)]
    warnings += _missed_hooks([*own, *(manifest for each in renderings for manifest in each.first)])
    draft = await _Draft.of(given, without_unsent_hooks(own), renderings, store)
    if chart and not any(each.manifests for each in draft.renderings.values()):
        raise InvalidInput(f"{chart}: renders no Kubernetes object to install. Check helm.values.")

    stored = await store.read(draft.to_read(record))
    variants, instability = draft.variants(chart, stored) if chart else ([], [])
    warnings += instability
    wanted = [*draft.own, *(manifest for variant in variants for manifest in variant.manifests)]
    has_hooks = bool(hooks_in(wanted))
    record = next_record(record, draft.stable_variants, wanted, stored) if has_hooks else _without_hooks(record)

    own, parts = in_waves(draft.own, [variant.manifests for variant in variants], record.phase, record.number)
    variants = [replace(variant, manifests=part) for variant, part in zip(variants, parts, strict=True)]
    needs_name = "the chart has hooks, which only an application runs in order and once" if has_hooks else ""
    if chart and _depends_on_member(chart, variants):
        rendered, doubts = merge_variants(variants, divided=given.divided)
        warnings += doubts
        needs_name = "the chart's objects depend on the member, which only an application keeps track of"
    else:
        rendered = parts[0] if parts else []
    return Release([*untouched, *own, *rendered], record.to_json(), warnings, needs_name)


@dataclass(frozen=True, slots=True)
class _Draft:
    """The objects that may be sent, in the form in which the hub would store them."""

    own: Sequence[Manifest]
    renderings: Mapping[tuple[str, ...], UnstableRendering]
    """By their members."""
    locate: Callable[[Object], Resource]

    @classmethod
    async def of(
        cls, given: ReleaseInput, own: Sequence[Manifest], renderings: Sequence[RenderedTwice], store: OfflineStore
    ) -> "_Draft":
        pairs = {
            each.members: with_stable_names(without_unsent_hooks(each.first), without_unsent_hooks(each.second))
            for each in renderings
        }
        locate = await store.locator([*given.manifests, *(each for first, _second in pairs.values() for each in first)])
        compared = {
            members: UnstableRendering.compare(*(_admitted(each, given.namespace, locate) for each in pair))
            for members, pair in pairs.items()
        }
        return cls(_admitted(own, given.namespace, locate), compared, locate)

    @property
    def stable_variants(self) -> list[Variant]:
        variants = [Variant(members, [*self.own, *each.stable_parts]) for members, each in self.renderings.items()]
        return variants or [Variant((), self.own)]

    def to_read(self, previous: ReleaseRecord | None) -> list[tuple[Resource, ObjectKey]]:
        manifests = [*self.own, *(manifest for each in self.renderings.values() for manifest in each.manifests)]
        compared = evidence(manifests) if previous and hooks_in(manifests) else []
        keys = self._earlier_keys | {ObjectKey.of(manifest.body) for manifest in compared}
        templates = {key: self.locate(each.body) for each in manifests if (key := ObjectKey.of(each.body)) in keys}
        return [*((resource, key) for key, resource in templates.items()), *map(override_key, self._earlier_keys)]

    def variants(self, chart: Chart, stored: Mapping[ObjectKey, Object]) -> tuple[list[Variant], list[str]]:
        """All members share each generated value, since the replicas of one workload must agree on a password."""
        renderings, renew = self.renderings.values(), self._named(chart.regenerate)
        earlier = {key: list(_stored_forms(key, stored)) for key in self._earlier_keys}
        variants: list[Variant] = []
        siblings: dict[bytes, Manifest] = {}
        for members, rendering in self.renderings.items():
            settled = rendering.settled(earlier, list(siblings.values()), renew)
            siblings |= {canonical(each.body): each for each in settled if ObjectKey.of(each.body) in earlier}
            variants.append(Variant(members, settled))
        places = {str(each) for rendering in renderings for each in rendering.fields}
        new = {place for rendering in renderings for place in rendering.new_places(earlier, renew)}
        return variants, list(_instability(chart, kept=sorted(places - new), new=sorted(new)))

    def _named(self, names: Sequence[str]) -> set[ObjectKey]:
        generated = {each.key for rendering in self.renderings.values() for each in rendering.fields}
        known = {f"{key.kind}/{key.name}" for key in generated}
        problem = "is not the Kind/name of an object with generated values"
        refuse([f"helm.regenerate: {name} {problem}{did_you_mean(name, known)}" for name in names if name not in known])
        return {key for key in generated if f"{key.kind}/{key.name}" in names}

    @property
    def _earlier_keys(self) -> set[ObjectKey]:
        return {key for rendering in self.renderings.values() for key in rendering.earlier_keys}


def _admitted(manifests: Sequence[Manifest], namespace: str, locate: Callable[[Object], Resource]) -> list[Manifest]:
    """One by one, since a hook may share its name with another object."""
    admitted, errors = [], []
    for manifest in manifests:
        if GroupKind.of(manifest.body) in OWN_KINDS:
            admitted.append(manifest)
            continue
        items, refused = admit([manifest], namespace, locate)
        admitted += [Manifest(item.source, item.body) for item in items]
        errors += refused
    refuse(errors)
    return admitted


def _stored_forms(key: ObjectKey, stored: Mapping[ObjectKey, Object]) -> Iterator[Object]:
    """A template, and what the policy that was generated for it makes of it."""
    if (template := stored.get(key)) is None:
        return
    yield template
    policy = stored.get(override_key(key)[1], {})
    for rule in dig(policy, "spec", "overrideRules", default=()):
        for member in dig(rule, "targetCluster", "clusterNames", default=())[:1]:
            with contextlib.suppress(OverrideError):
                yield apply_overrides(template, [OverridePolicy.parse(policy)], Cluster(member)).manifest


def _without_hooks(previous: ReleaseRecord | None) -> ReleaseRecord:
    return replace(previous or ReleaseRecord(), renderings=())


def _depends_on_member(chart: Chart, variants: Sequence[Variant]) -> bool:
    """Also where all members have the same `cluster_values`, since the next to join may not."""
    forms = {canonical([manifest.body for manifest in variant.manifests]) for variant in variants}
    return len(forms) > 1 or bool(chart.values.by_cluster and variants[0].members)


def _instability(chart: Chart, *, kept: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    subject = f"{chart} renders differently each time"
    if new:
        yield (
            f"{subject}. These get a new value now, which later tasks keep: {listing(new, _MAX_PLACES)}. "
            "To choose it yourself, set it in helm.values."
        )
    if kept:
        yield (
            f"{subject}. These keep the value that the hub has, even if what it was made from has changed: "
            f"{listing(kept, _MAX_PLACES)}. Set it in helm.values, or list its object in helm.regenerate for one task."
        )


def _guessed_capabilities(members: Sequence[MemberProfile]) -> Iterator[str]:
    unknown = sorted(member.name for member in members if member.capabilities is None)
    if 0 < len(unknown) < len(members):
        yield f"The Kubernetes version of {listing(unknown)} is not known yet, so the chart sees that of the others."


def _missed_hooks(manifests: Sequence[Manifest]) -> Iterator[str]:
    if missed := sorted({title_of(manifest.body) for manifest, hook in hooks_in(manifests) if hook.is_missed}):
        yield (
            f"Hooks run only for an install or an upgrade, not for a deletion or a rollback: {listing(missed)}. "
            "If that work is needed, give it a task of its own."
        )


def _hooks_without_name(manifests: Sequence[Manifest]) -> Iterator[str]:
    if early := sorted({title_of(manifest.body) for manifest, hook in hooks_in(manifests) if not hook.is_ever_sent}):
        yield (
            f"These hooks are meant for a test, a deletion or a rollback, but are sent now: {listing(early)}. "
            "Give the task a name, which leaves them out, or remove them."
        )
