"""Gathers the evidence on a template that is not in the cache: is it deleted, or only not to be seen?"""

import time
from dataclasses import replace

from ...._api.kinds.bindings import Binding
from ...._api.objects import GroupKind, ObjectKey, is_terminating
from ...._api.resources import CRD
from ...._kube.client import Client
from ...._planning.removal.mass_deletion import MASS_DELETION, MassDeletionCheck
from ...._planning.state.binding_index import BindingIndex
from ...._planning.state.snapshot import Workload
from ...._planning.workload.bind import BindResult
from ...._planning.workload.missing_template import AbsenceEvidence, Needs, decide
from ...._runtime.controller import Result
from ...core.options import EngineOptions
from ...templates.source import TemplateSource

# The longest that a stream of deletions is waited for, before it is counted.
_MAX_WAIT_SECONDS = 10.0
_REQUEUE_SECONDS = 0.5


class MissingTemplateCheck:
    def __init__(self, hub: Client, templates: TemplateSource, index: BindingIndex, options: EngineOptions) -> None:
        self.custom_kinds: set[GroupKind] = set()
        """Those that this run has seen a CRD for."""
        self._hub = hub
        self._templates = templates
        self._binding_index = index
        self._options = options
        self._wave_began = self._last_change = 0.0
        self._mass_deletion: MassDeletionCheck | None = None

    def note_change(self) -> None:
        """A bound template has gone or come back, or a whole kind was listed."""
        now = time.monotonic()
        if self._mass_deletion or now - self._last_change > self._options.deletion_window:
            self._wave_began = now
        self._last_change, self._mass_deletion = now, None

    async def check(self, workload: Workload, binding: Binding) -> BindResult | Result:
        key = workload.key
        evidence = AbsenceEvidence(
            confirmed=self._options.confirm_deletions,
            unserved=self._templates.form_of(key).is_unserved(key.group_kind),
            unreadable=self._templates.why_unreadable(key),
        )
        while isinstance(decision := decide(workload, binding, evidence), Needs):
            if decision is Needs.MASS_DELETION_CHECK:
                if wait := self._quiet_period_left():
                    return Result(requeue_after=wait, awaited=True)
                evidence = replace(evidence, mass_deletion=self._count_missing())
            elif decision is Needs.KIND_STATE:
                evidence = replace(evidence, kind_terminating=await self._is_kind_going(key))
            elif await self._templates.is_deleted(key):
                evidence = replace(evidence, verified=True)
            else:
                return Result(requeue_after=_REQUEUE_SECONDS, awaited=True)
        return decision

    def _quiet_period_left(self) -> float:
        if self._mass_deletion or len(self._binding_index.bindings) < MASS_DELETION:
            return 0
        if not self._templates.settled:
            return _REQUEUE_SECONDS
        ends = min(self._last_change + self._options.deletion_window, self._wave_began + _MAX_WAIT_SECONDS)
        return max(ends - time.monotonic(), 0)

    def _count_missing(self) -> MassDeletionCheck:
        """Taken once for a wave, so that its first deletions do not make the rest look few."""
        if self._mass_deletion is None:
            self._mass_deletion = MassDeletionCheck.of(
                self._binding_index.bindings.values(), self._binding_index.works, self._is_missing
            )
        return self._mass_deletion

    def _is_missing(self, key: ObjectKey) -> bool:
        templates = self._templates
        is_known = templates.form_of(key).knows(key.group_kind)
        return is_known and templates.get(key) is None and not templates.why_unreadable(key)

    async def _is_kind_going(self, key: ObjectKey) -> bool:
        """A CRD that is being deleted takes its instances first, and is served until a moment after it has gone."""
        kind, name = self._templates.form_of(key).stored_under(key.group_kind)
        if not name:
            return False
        crd = await self._hub.get(CRD, "", name)
        return is_terminating(crd) if crd else kind in self.custom_kinds
