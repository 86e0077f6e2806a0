"""Gathers the evidence on a template that is not in the cache: is it deleted, or only not to be seen?"""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from ...._api.kinds.bindings import Binding
from ...._api.objects import GroupKind, ObjectKey, is_terminating
from ...._api.resources import CRD
from ...._kube.client import Client
from ...._planning.removal.mass_deletion import MASS_DELETION, Census
from ...._planning.state.binding_index import Ledger
from ...._planning.state.snapshot import Workload
from ...._planning.workload.bind import Bound
from ...._planning.workload.missing_template import Absence, Needs, decide
from ...templates.source import Templates

# Deletions that follow each other within this time are counted together, for at most the longer time.
_LULL = 2.0
_LONGEST_WAIT = 10.0
_SHORTLY = 0.5


@dataclass(frozen=True, slots=True)
class AskAgain:
    seconds: float


class Departures:
    def __init__(self, hub: Client, templates: Templates, ledger: Ledger, *, confirm_all: bool) -> None:
        self.custom_kinds: set[GroupKind] = set()
        """Those that this run has seen a CRD for."""
        self._hub = hub
        self._templates = templates
        self._ledger = ledger
        self._confirm_all = confirm_all
        self._wave_began = self._last_departure = 0.0
        self._census: Census | None = None

    def notice(self) -> None:
        """A bound template has gone or come back, or a whole kind was listed."""
        now = time.monotonic()
        if self._census or now - self._last_departure > _LULL:
            self._wave_began = now
        self._last_departure, self._census = now, None

    async def judge(self, workload: Workload, binding: Binding) -> Bound | AskAgain:
        key = workload.key
        evidence = Absence(
            confirmed=self._confirm_all,
            unserved=self._templates.is_unserved(key.group_kind),
            unreadable=self._templates.why_unreadable(key),
        )
        while isinstance(verdict := decide(workload, binding, evidence), Needs):
            if verdict is Needs.CENSUS:
                if wait := self._lull_awaited():
                    return AskAgain(wait)
                evidence = replace(evidence, census=self._take_census())
            elif verdict is Needs.KIND_STATE:
                evidence = replace(evidence, kind_terminating=await self._is_kind_going(key))
            elif await self._templates.is_deleted(key):
                evidence = replace(evidence, verified=True)
            else:
                return AskAgain(_SHORTLY)
        return verdict

    def _lull_awaited(self) -> float:
        if self._census or len(self._ledger.bindings) < MASS_DELETION:
            return 0
        if not self._templates.settled:
            return _SHORTLY
        return max(min(self._last_departure + _LULL, self._wave_began + _LONGEST_WAIT) - time.monotonic(), 0)

    def _take_census(self) -> Census:
        """Taken once for a wave, so that its first deletions do not make the rest look few."""
        if self._census is None:
            self._census = Census.of(self._ledger.bindings.values(), self._ledger.works, self._is_missing)
        return self._census

    def _is_missing(self, key: ObjectKey) -> bool:
        templates = self._templates
        return templates.knows(key.group_kind) and templates.get(key) is None and not templates.why_unreadable(key)

    async def _is_kind_going(self, key: ObjectKey) -> bool:
        """A CRD that is being deleted takes its instances first, and is served until a moment after it has gone."""
        kind, name = self._templates.stored_under(key.group_kind)
        if not name:
            return False
        crd = await self._hub.get(CRD, "", name)
        return is_terminating(crd) if crd else kind in self.custom_kinds
