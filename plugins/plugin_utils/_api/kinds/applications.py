"""A typed view of an Application: the objects that a named task holds, and how far their release has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from .. import names
from ..conditions import ConditionType, condition_holds
from ..objects import Object, ObjectKey, annotations_of
from ..patches import sparse
from ..resources import APPLICATION, OWN_KINDS
from .rollouts import Controls, Progress, RolloutStrategy
from .stored_fields import read_fields, stored_as, write_fields
from .works import HealthState

AS_IT_IS = ""
"""In a release, the revision of an object that ran before the application held it. Nothing is sent, or pruned."""

_WAVES = (names.WAVE_ANNOTATION, names.ARGO_WAVE_ANNOTATION)
_KEPT_BY = {names.PRUNE_ANNOTATION: "false", "helm.sh/resource-policy": "keep"}


class ApplicationName(NamedTuple):
    """Names an Application. As text it is `namespace/name`."""

    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str, namespace: str = "") -> Self:
        scope, _slash, name = text.strip().rpartition("/")
        return cls(scope or namespace, name)

    @property
    def key(self) -> ObjectKey:
        return ObjectKey(*APPLICATION.group_kind, *self)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def claimants_of(template: Object | None) -> list[ApplicationName]:
    """The first one holds the template. It passes to the next when it leaves that one's source."""
    text = annotations_of(template).get(names.APPLICATION_ANNOTATION, "") if template else ""
    return [ApplicationName.parse(each) for each in str(text).split(",") if each]


def owner_of(template: Object | None) -> ApplicationName | None:
    return next(iter(claimants_of(template)), None)


def holder_of(template: Object, applications: Mapping[ApplicationName, "Application"]) -> ApplicationName | None:
    """The owner, unless that has retired it without seeing that the next claimant wants it."""
    key = ObjectKey.of(template)
    wanting = (
        name for name in claimants_of(template) if not (name in applications and applications[name].retires(key))
    )
    return next(wanting, owner_of(template))


def wave_of(template: Object) -> int:
    """Raises ValueError for one that is no whole number."""
    annotations = annotations_of(template)
    return next((int(str(annotations[name])) for name in _WAVES if name in annotations), 0)


def only_on(template: Object) -> frozenset[str] | None:
    """The members to which it is limited, if it is."""
    text = annotations_of(template).get(names.ONLY_ON_ANNOTATION)
    return None if text is None else frozenset(name.strip() for name in str(text).split(","))


def is_marked_to_be_kept(template: Object) -> bool:
    annotations = annotations_of(template)
    is_argos = "Prune=false" in str(annotations.get("argocd.argoproj.io/sync-options", ""))
    return is_argos or any(annotations.get(name) == value for name, value in _KEPT_BY.items())


def entry_name(key: ObjectKey) -> str:
    """What a release calls an object."""
    return "/".join(key)


@dataclass(frozen=True, slots=True)
class Entry:
    """One object of the application, as its task last stored it."""

    reference: Object
    digest: str = stored_as("digest", "")
    generation: int = stored_as("generation", 0)
    """By these two the engine knows that its cache has caught up with the task."""
    shared: bool = stored_as("shared", False)
    """Another application held it then."""
    retired: bool = stored_as("retired", False)
    """It has left the source, and is pruned."""

    @classmethod
    def parse(cls, stored: Object) -> Self:
        reference = sparse({part: stored.get(part) for part in ("apiVersion", "kind", "namespace", "name")})
        return cls(reference, **read_fields(cls, stored))

    def to_json(self) -> Object:
        return write_fields(self, **self.reference)

    @property
    def key(self) -> ObjectKey:
        return ObjectKey.from_reference(self.reference)

    @property
    def is_template(self) -> bool:
        return self.key.group_kind not in OWN_KINDS


@dataclass(frozen=True, slots=True)
class ReleaseStep:
    """How far one member has come with a release. It never goes back, so drift in one wave holds up no other."""

    release: str = stored_as("release", "")
    wave: int | None = stored_as("wave", None)
    """The last wave that may be sent; None for all."""
    pruning: int | None = stored_as("pruning", None)
    """What the release lacks may be pruned, from this wave up."""


@dataclass(frozen=True, slots=True)
class Location:
    """Where an application is, for its objects to stay together."""

    leader: str = stored_as("leader", "")
    """The object that is scheduled by itself. Where a placement chooses among members, the others follow it."""
    clusters: tuple[str, ...] = stored_as("clusters", ())
    occupied: tuple[str, ...] = stored_as("occupied", ())
    """Where any of its pods may still run, and so need its configuration."""
    failed: tuple[str, ...] = stored_as("failed", ())
    """Members that one of its workloads has left for being unhealthy."""


@dataclass(frozen=True, slots=True)
class ReleaseState:
    """The engine's record in `spec.state`. It is in the spec so that a restore brings it back."""

    progress: Progress
    """Its revisions are releases."""
    sequence: int = stored_as("sequence", 0)
    """The `spec.sequence` that the latest release was made from."""
    staged: bool = stored_as("staged", False)
    """Whether its objects' revisions are stored, for stages and a rollback."""
    releases: Mapping[str, Mapping[str, str]] = stored_as("releases", {})
    """For each release that is kept, the revision of each object."""
    steps: Mapping[str, ReleaseStep] = field(default_factory=dict)
    location: Location = field(default_factory=Location)

    @classmethod
    def parse(cls, stored: Object) -> Self:
        return cls(
            progress=Progress.parse(stored["rollout"]),
            steps={
                name: ReleaseStep(**read_fields(ReleaseStep, step))
                for name, step in (stored.get("steps") or {}).items()
            },
            location=Location(**read_fields(Location, stored.get("location") or {})),
            **read_fields(cls, stored),
        )

    def to_json(self) -> Object:
        steps = {name: write_fields(step) for name, step in self.steps.items()}
        return write_fields(self, rollout=self.progress.to_json(), steps=steps, location=write_fields(self.location))

    def step_on(self, cluster: str) -> ReleaseStep | None:
        """None until the member has begun the release that it is to run."""
        step = self.steps.get(cluster)
        return step if step and step.release == self.progress.revision_on(cluster) else None

    def revisions_of(self, key: ObjectKey) -> set[str]:
        """In all the releases that are kept."""
        name = entry_name(key)
        return {release[name] for release in self.releases.values() if name in release}

    def is_in_latest(self, key: ObjectKey) -> bool:
        return entry_name(key) in self.releases.get(self.progress.target, ())

    def is_in_use(self, key: ObjectKey) -> bool:
        """Whether it is in a release that some member runs, or is to run."""
        live = {self.progress.stable, *self.progress.running.values()}
        return any(entry_name(key) in self.releases.get(release, ()) for release in live)


@dataclass(frozen=True)
class Application:
    """A task writes all of its spec but `state`, which is the engine's, and `controls`, which are an operator's."""

    name: ApplicationName
    entries: tuple[Entry, ...] = ()
    sequence: int = stored_as("sequence", 0)
    """Counts the tasks that have changed it."""
    storing: bool = stored_as("storing", False)
    """A task is storing its objects, or was stopped at that. No release is made meanwhile."""
    removing: bool = stored_as("removing", False)
    together: bool = stored_as("together", False)
    """One placement governs all its objects."""
    depends_on: tuple[str, ...] = stored_as("dependsOn", ())
    raw_rollout: Object = stored_as("rollout", {})
    rendering: Object = stored_as("rendering", {})
    """What the next task needs to know of how a chart was rendered."""
    controls: Controls = field(default_factory=Controls)
    state: ReleaseState | None = None
    stored: Object = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def parse(cls, obj: Object) -> Self:
        spec = obj.get("spec") or {}
        return cls(
            name=ApplicationName(obj["metadata"]["namespace"], obj["metadata"]["name"]),
            entries=tuple(map(Entry.parse, spec.get("resources") or ())),
            controls=Controls.parse(spec.get("controls") or {}),
            state=ReleaseState.parse(spec["state"]) if spec.get("state") else None,
            stored=obj,
            **read_fields(cls, spec),
        )

    def to_object(self) -> Object:
        spec = write_fields(
            self,
            resources=[entry.to_json() for entry in self.entries],
            controls=self.controls.to_json(),
            state=self.state.to_json() if self.state else None,
        )
        return {**APPLICATION.new(self.name.name, self.name.namespace), **self.stored, "spec": spec}

    @property
    def key(self) -> ObjectKey:
        return self.name.key

    @cached_property
    def by_key(self) -> dict[ObjectKey, Entry]:
        return {entry.key: entry for entry in self.entries}

    @cached_property
    def templates(self) -> list[ObjectKey]:
        return sorted(entry.key for entry in self.entries if entry.is_template)

    @cached_property
    def rollout(self) -> RolloutStrategy | None:
        return RolloutStrategy.parse(self.raw_rollout) if self.raw_rollout else None

    def retires(self, key: ObjectKey) -> bool:
        return key in self.by_key and self.by_key[key].retired

    @property
    def prerequisites(self) -> list[ApplicationName]:
        return [ApplicationName.parse(each, self.name.namespace) for each in self.depends_on]

    @property
    def is_released(self) -> bool:
        """Whether its latest release holds what its task last stored."""
        return not self.storing and self.state is not None and self.state.sequence == self.sequence

    def is_healthy_on(self, cluster: str) -> bool:
        """By its status, and of its present release. If it is not on that member, on those of its own that are up."""
        status = self.stored.get("status") or {}
        if (
            self.removing
            or not (self.state and self.is_released)
            or status.get("revision") != self.state.progress.number
        ):
            return False
        members = status.get("clusters") or {}
        up = [member for member in members.values() if member.get("health") != HealthState.UNKNOWN.value]
        if judged := [members[cluster]] if cluster in members else up:
            healthy = {"revision": status["revision"], "health": HealthState.HEALTHY.value}
            return all(healthy.items() <= member.items() for member in judged)
        return condition_holds(self.stored, ConditionType.HEALTHY)
