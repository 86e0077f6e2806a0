"""Typed views of a staged rollout: the policy's strategy, the binding's progress, and the stored revisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from .. import names
from ..objects import Object, ObjectKey
from ..resources import REVISION
from .placement import ClusterAffinity
from .stored_fields import read_fields, stored_as, write_fields

LAST_STAGE = "*"
"""The name of the stage that holds the clusters that no other names."""


@dataclass(frozen=True, slots=True)
class Stage:
    """One stage of a rollout: the clusters that it updates, and the conditions for moving on."""

    name: str
    clusters: ClusterAffinity = field(default_factory=ClusterAffinity)
    soak: int = 0
    max_concurrent: int | None = None
    manual: bool = False

    @classmethod
    def parse(cls, stage: Object) -> Self:
        return cls(
            name=stage["name"],
            clusters=ClusterAffinity.parse(stage.get("clusters")),
            soak=stage.get("soakSeconds") or 0,
            max_concurrent=stage.get("maxConcurrent"),
            manual=stage.get("approval") == "Manual",
        )

    def __str__(self) -> str:
        return "the last stage" if self.name == LAST_STAGE else f"stage {self.name}"


@dataclass(frozen=True)
class RolloutStrategy:
    """A policy's `spec.flotilla.rollout`."""

    stages: tuple[Stage, ...]
    deadline: int = 600
    rolls_back: bool = False
    history_limit: int = 10

    @classmethod
    def parse(cls, rollout: Object) -> Self:
        return cls(
            stages=(*map(Stage.parse, rollout.get("stages") or ()), Stage(LAST_STAGE)),
            deadline=rollout.get("progressDeadlineSeconds", cls.deadline),
            rolls_back=rollout.get("onFailure") == "Rollback",
            history_limit=rollout.get("revisionHistoryLimit", cls.history_limit),
        )


UNSTAGED = RolloutStrategy.parse({})
"""Stands in for the strategy that a policy has lost, for as long as a revision that failed is held back."""


class Phase(StrEnum):
    """How far a rollout has come."""

    COMPLETE = "Complete"
    PROGRESSING = "Progressing"
    HALTED = "Halted"
    ROLLED_BACK = "RolledBack"
    SUPERSEDED = "Superseded"
    """Only in the history."""


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """One revision in a rollout's history, with its outcome."""

    number: int
    revision: str
    began: str
    outcome: Phase

    @classmethod
    def parse(cls, entry: Object) -> Self:
        return cls(entry["number"], entry["revision"], entry["began"], Phase(entry["outcome"]))

    def to_json(self) -> Object:
        return {"number": self.number, "revision": self.revision, "began": self.began, "outcome": self.outcome.value}


@dataclass(frozen=True, slots=True)
class Progress:
    """The engine's record of a rollout, in the binding's `spec.flotilla.rollout`. Revisions are named by digest."""

    target: str
    """The revision that the template and its overrides are at."""
    stable: str = stored_as("stable", "")
    """What every cluster runs that `running` does not name; "" for what ran before the policy had a rollout."""
    phase: Phase = Phase.PROGRESSING
    running: Mapping[str, str] = stored_as("running", {})
    passed: tuple[str, ...] = stored_as("passed", ())
    started: str = stored_as("started", "")
    """The last stage in which a cluster was given the target."""
    progressed_at: str = stored_as("progressedAt", "")
    """From when the deadline counts; unset while it waits for a person."""
    soaking: bool = stored_as("soaking", False)
    failure: str = stored_as("failure", "")
    history: tuple[HistoryEntry, ...] = ()
    handled: str = stored_as("handled", "")
    """The ID of the last request that was carried out."""

    @classmethod
    def parse(cls, stored: Object) -> Self:
        return cls(
            target=stored["target"],
            phase=Phase(stored["phase"]),
            history=tuple(map(HistoryEntry.parse, stored.get("history") or ())),
            **read_fields(cls, stored),
        )

    def to_json(self) -> Object:
        return write_fields(
            self,
            target=self.target,
            phase=self.phase.value,
            history=[entry.to_json() for entry in self.history],
        )

    @property
    def number(self) -> int:
        """The target's, also before it is in the history. A revision that is rolled out again gets a new one."""
        if not self.history:
            return 1
        last = self.history[-1]
        return last.number if last.revision == self.target else last.number + 1

    @property
    def release(self) -> str:
        """Names this rollout of the target, and no earlier or later one."""
        return f"{self.number}-{self.target}"

    @property
    def has_failed(self) -> bool:
        return self.phase in (Phase.HALTED, Phase.ROLLED_BACK)

    def completed(self) -> Self:
        return type(self)(self.target, self.target, Phase.COMPLETE, history=self.history, handled=self.handled)

    def has_passed(self, stage: Stage) -> bool:
        return self.phase is Phase.COMPLETE or stage.name in self.passed

    def revision_on(self, cluster: str) -> str:
        return self.running.get(cluster, self.stable)


@dataclass(frozen=True, slots=True)
class Controls:
    """The pause, approvals and rollback or retry request in a binding's `spec.flotilla.rolloutControls`."""

    paused: bool = stored_as("paused", False)
    approved_revision: str = stored_as("approvedRevision", "")
    """A `Progress.release`, so that an approval never carries over to a later change."""
    approved_stages: tuple[str, ...] = stored_as("approvedStages", ())
    request: str = stored_as("request", "")
    """An ID, so that the request is carried out once: go back to `back_to` or, without that, try the target again."""
    request_target: str = stored_as("requestTarget", "")
    """The target that the request was made about; it lapses if the template has changed since."""
    back_to: str = stored_as("backTo", "")
    rejects: bool = stored_as("rejects", False)
    """The request is instead to fail the stage that is under way."""

    def approvals_for(self, progress: Progress) -> tuple[str, ...]:
        return self.approved_stages if self.approved_revision == progress.release else ()

    @classmethod
    def parse(cls, stored: Object) -> Self:
        return cls(**read_fields(cls, stored))

    def to_json(self) -> Object:
        return write_fields(self)


@dataclass(frozen=True, slots=True)
class Revision:
    """A stored version of a template and its overrides: enough to render it for any cluster, at any scale."""

    digest: str
    template: Object
    """A reference."""
    manifest: Object = field(repr=False)
    template_digest: str = stored_as("templateDigest", "")
    generation: int | None = stored_as("templateGeneration", None)
    overrides: tuple[Object, ...] = stored_as("overrides", (), shown=False)
    dependencies: tuple[Object, ...] = stored_as("dependencies", ())
    stored: Object | None = field(default=None, compare=False, repr=False)

    @classmethod
    def parse(cls, obj: Object) -> Self:
        spec = obj["spec"]
        return cls(spec["digest"], spec["template"], spec["manifest"], stored=obj, **read_fields(cls, spec))

    def to_object(self) -> Object:
        spec = write_fields(self, digest=self.digest, template=self.template, manifest=self.manifest)
        # It may hold a Secret, so it lives where rights are as narrow as for Works.
        name = f"{names.unique_name(self.key)}-{self.digest}"
        return REVISION.new(name, names.SYSTEM_NAMESPACE, labels=names.template_labels(self.key)) | {"spec": spec}

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.from_reference(self.template)
