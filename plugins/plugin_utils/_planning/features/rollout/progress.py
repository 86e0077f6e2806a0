"""The changes to a rollout's progress that do not depend on health: a new revision, a command, and the history."""

from collections.abc import Container
from dataclasses import replace
from typing import Protocol

from ...._api.kinds.rollouts import Controls, HistoryEntry, Phase, Progress, RolloutStrategy
from ...._api.objects import Object
from ...._api.times import format_time
from .standing import Standing


class RolloutSubject(Protocol):
    """What is rolled out: one workload, or an application."""

    @property
    def targets(self) -> frozenset[str]: ...

    @property
    def controls(self) -> Controls: ...

    @property
    def stored(self) -> Object | None:
        """The object that has the condition `RolledOut`."""

    def suspends(self, cluster: str) -> bool: ...

    def can_return_to(self, revision: str) -> bool: ...

    def standing(self, cluster: str, progress: Progress) -> Standing:
        """Of the target revision."""


def with_target(revision: str, progress: Progress) -> Progress:
    """A new change starts at the first stage, and clusters keep what they have until it reaches them."""
    if revision == progress.target:
        return progress
    history = tuple(
        replace(entry, outcome=Phase.SUPERSEDED) if entry.outcome is Phase.PROGRESSING else entry
        for entry in progress.history
    )
    anew = Progress(revision, progress.stable, running=progress.running, history=history, handled=progress.handled)
    return replace(anew, phase=Phase.COMPLETE, running={}) if revision == progress.stable else anew


def apply_controls(progress: Progress, subject: RolloutSubject, strategy: RolloutStrategy) -> Progress:
    controls = subject.controls
    if controls.request in ("", progress.handled):
        return progress
    progress = replace(progress, handled=controls.request)
    if controls.request_target != progress.target:
        return progress
    if controls.rejects:
        return progress if progress.has_failed else stopped(progress, "it was rejected", subject, strategy)
    anew = Progress(progress.target, progress.stable, history=progress.history, handled=progress.handled)
    if not controls.back_to:
        return replace(anew, running=progress.running) if progress.has_failed else progress
    if controls.back_to == progress.target or not subject.can_return_to(controls.back_to):
        return progress
    return replace(anew, stable=controls.back_to, phase=Phase.ROLLED_BACK, failure="it was rolled back on request")


def stopped(progress: Progress, failure: str, subject: RolloutSubject, strategy: RolloutStrategy) -> Progress:
    if strategy.rolls_back and progress.stable != progress.target and subject.can_return_to(progress.stable):
        return replace(progress, phase=Phase.ROLLED_BACK, running={}, failure=f"rolled back: {failure}")
    return replace(progress, phase=Phase.HALTED, failure=f"halted: {failure}")


def with_history(progress: Progress, strategy: RolloutStrategy, known: Container[str], now: float) -> Progress:
    """The target is the last entry. A revision that runs somewhere is kept beyond the limit."""
    last = progress.history[-1] if progress.history else None
    if last and last.revision == progress.target:
        latest = replace(last, outcome=progress.phase)
    else:
        latest = HistoryEntry(progress.number, progress.target, format_time(now), progress.phase)
    earlier = [entry for entry in progress.history if entry.revision != progress.target and entry.revision in known]
    in_use = {progress.stable, *progress.running.values()}
    first_kept = len(earlier) - strategy.history_limit
    kept = [entry for index, entry in enumerate(earlier) if index >= first_kept or entry.revision in in_use]
    return replace(progress, history=(*kept, latest))
