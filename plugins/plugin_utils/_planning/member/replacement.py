"""Decides whether a copy that cannot be changed in place may be deleted and made again."""

from dataclasses import dataclass

from ..._api import names
from ..._api.kinds.incarnation import Incarnation
from ..._api.kinds.works import Work
from ..._api.objects import GroupKind, Object, annotations_of, dig, digest
from ..._api.ownership import Mark, with_metadata
from ..._api.resources import OWN_KINDS, STATEFUL_SET
from ..._interpreters.builtin import builtin_interpreter
from ..removal.gate import PROTECTED_KINDS
from .job_ttl import has_ttl

RECREATE_ADVICE = "Set recreate: true to have it deleted and made again"
NEVER_RECREATED = "It holds data or other objects, so it is never replaced: delete it on the member if you mean to"


def asks_to_be_recreated(manifest: Object) -> bool:
    return annotations_of(manifest).get(names.RECREATE_ANNOTATION) == "true"


def marked_for_recreation(template: Object) -> Object:
    """One that has the annotation keeps its own value."""
    is_exempt = GroupKind.of(template) in PROTECTED_KINDS | OWN_KINDS
    annotations = template["metadata"].get("annotations") or {}
    if is_exempt or not isinstance(annotations, dict) or names.RECREATE_ANNOTATION in annotations:
        return template
    return with_metadata(template, annotations={names.RECREATE_ANNOTATION: "true"})


@dataclass(frozen=True, slots=True)
class OutdatedCopy:
    """A member's object, and the manifest that is to take its place."""

    live: Object
    manifest: Object
    work: Work
    mark: Mark

    @property
    def is_finished_predecessor(self) -> bool:
        """A member might accept a change of it, but would not run it again."""
        return any(self.work.incarnation) and self._is_predecessor and self._has_finished

    @property
    def awaits_its_end(self) -> bool:
        """It is a Job that will be replaced without anybody's doing."""
        return self._is_disposable and not self._has_finished

    @property
    def is_made_again(self) -> bool:
        """Its template was deleted, which is as good as an order to delete it."""
        return self._is_predecessor and self.work.incarnation.uid not in ("", Incarnation.of(self.live).uid)

    @property
    def why_it_stays(self) -> str:
        """Empty where it may be replaced, as far as the removal gate agrees."""
        if GroupKind.of(self.live) in PROTECTED_KINDS:
            return NEVER_RECREATED
        if not self.mark.is_on(self.live):
            return "This hub did not make it, so it is never replaced: delete it on the member"
        if self._has_finished and not self._is_predecessor:
            return "It has finished, and runs again only as a template that is made again or runs something else"
        if self.is_made_again or asks_to_be_recreated(self.manifest):
            return ""
        if self.awaits_its_end:
            return f"It is replaced when it has finished. {RECREATE_ADVICE} at once"
        return "" if self._is_disposable else RECREATE_ADVICE

    @property
    def keeps_pods(self) -> bool:
        """Whether it is a StatefulSet whose successor can adopt its pods as they are."""
        is_set = GroupKind.of(self.live) == STATEFUL_SET.group_kind
        return is_set and _identity_of_pods(self.live) == _identity_of_pods(self.manifest)

    @property
    def _is_predecessor(self) -> bool:
        is_outdated = annotations_of(self.live).get(names.DIGEST_ANNOTATION) != digest(self.manifest)
        return is_outdated and Incarnation.of(self.live) != self.work.incarnation

    @property
    def _has_finished(self) -> bool:
        builtin = builtin_interpreter(GroupKind.of(self.live))
        return builtin is not None and builtin.finished(self.live.get("status"))

    @property
    def _is_disposable(self) -> bool:
        """Release 0.1.0 left no trace of the TTL on a copy, so the new manifest's counts too."""
        return self._is_predecessor and (has_ttl(self.live) or has_ttl(self.manifest))


def _identity_of_pods(stateful_set: Object) -> object:
    """What a running pod has from its StatefulSet, and cannot be given anew."""
    spec = stateful_set.get("spec") or {}
    claims = sorted(dig(claim, "metadata", "name", default="") for claim in spec.get("volumeClaimTemplates") or ())
    selector = [dig(spec, "selector", part) or None for part in ("matchLabels", "matchExpressions")]
    return selector, spec.get("serviceName") or "", claims
