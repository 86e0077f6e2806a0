"""The interpreter interface: what the engine needs to know about a kind, with defaults for unknown kinds.

No method changes its input, and a result may share parts with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from .._api.editing import with_value, without, without_annotations
from .._api.errors import FlotillaError
from .._api.kinds.marks import without_our_claim
from .._api.kinds.wrappers import is_wrapped
from .._api.names import APPLICATION_ANNOTATION, FIRED_ANNOTATION, LAST_APPLIED_ANNOTATION
from .._api.objects import Object, ObjectKey, dig
from .._api.patches import sparse, without_nulls
from .conventions import conditions_in, conventional_health, is_behind, names_its_generation
from .merging import Statuses, common_fields, merge_conditions, total
from .verdict import Verdict

_PORTABLE_METADATA = ("name", "namespace", "labels", "annotations")
_USUAL_COUNTERS = (
    "replicas",
    "readyReplicas",
    "availableReplicas",
    "unavailableReplicas",
    "currentReplicas",
    "updatedReplicas",
)

# Added to a reflected status only while the member's controller has yet to see the latest spec, so that a settled
# status is reflected exactly as it is.
BEHIND = "flotilla.kube/behind"


class InterpreterError(FlotillaError):
    """An interpreter operation failed. That is never the same as an empty result."""


@dataclass(frozen=True, slots=True)
class Replicas:
    """An object's replica count, and what each replica needs."""

    count: int
    requirements: Object | None = None
    """What one replica needs, as a binding's `replicaRequirements`."""
    from_catalog: bool = field(default=False, compare=False)
    """Only the catalog of well-known kinds tells of them, so release 0.1.0 saw none."""


@dataclass(frozen=True, slots=True)
class Dependency:
    """A dependency of a workload: an object by name, or every object that a label selector matches."""

    api_version: str
    kind: str
    namespace: str
    name: str = ""
    label_selector: Object | None = None

    @classmethod
    def parse(cls, reference: Object) -> Self:
        return cls(
            api_version=reference["apiVersion"],
            kind=reference["kind"],
            namespace=reference.get("namespace") or "",
            name=reference.get("name") or "",
            label_selector=reference.get("labelSelector"),
        )

    def to_json(self) -> Object:
        reference = {"apiVersion": self.api_version, "kind": self.kind}
        reference |= sparse({"namespace": self.namespace, "name": self.name})
        return reference if self.label_selector is None else {**reference, "labelSelector": self.label_selector}


@dataclass(frozen=True, slots=True)
class StatusItem:
    """The status of a workload's copy on one of its present clusters, as input to status aggregation."""

    cluster: str
    status: Object | None
    """None for a member that has not reported, or is unreachable."""
    applied: bool = True
    message: str = ""
    health: str = ""
    current: bool = False
    """The member is reachable, and its copy was made from the template's present generation."""


class Interpreter:
    """The default interpreter: it reads `observedGeneration`, the usual conditions, and the scale subresource."""

    scripted = False
    """Whether a call runs a user's script, and so may be slow."""
    retains_changing_values = False
    """Whether `retain` keeps values that a member's controller may change at any moment."""
    server_annotations: tuple[str, ...] = ()
    """Those that a server or its controllers add, and that no member is sent."""

    def __init__(
        self,
        replicas_path: tuple[str, ...] | None = None,
        status_replicas_path: tuple[str, ...] | None = None,
    ) -> None:
        """Both paths start at the object's root: `("spec", "replicas")`, `("status", "replicas")`."""
        self.replicas_path = replicas_path
        self.status_replicas_path = status_replicas_path

    def replicas(self, obj: Object) -> Replicas | None:
        """None for an object that has no replicas to divide."""
        count = read_count(obj, self.replicas_path) if self.replicas_path else None
        return None if count is None else Replicas(count)

    def components(self, obj: Object) -> list[Object]:
        return []

    def revise(self, obj: Object, replicas: int) -> Object:
        return with_value(obj, self.replicas_path, replicas) if self.replicas_path else obj

    def dependencies(self, obj: Object) -> list[Dependency]:
        return []

    def prune(self, obj: Object) -> Object:
        """What is sent to members: what the user chose, and nothing that the hub's API server added."""
        # A native template's finalizers are the hub's.
        chosen = (*_PORTABLE_METADATA, "finalizers") if is_wrapped(obj) else _PORTABLE_METADATA
        metadata = {key: obj["metadata"][key] for key in chosen if obj["metadata"].get(key)}
        portable = without_our_claim(without_nulls({**without(obj, "status"), "metadata": metadata}))
        return without_annotations(
            portable, LAST_APPLIED_ANNOTATION, APPLICATION_ANNOTATION, FIRED_ANNOTATION, *self.server_annotations
        )

    def retain(self, desired: Object, observed: Object) -> Object:
        """`desired` with whatever applying it would wrongly take from the member; itself when that is nothing."""
        return desired

    def reflect(self, observed: Object) -> Object | None:
        """The member's status, as its Work stores it."""
        status = observed.get("status")
        if not isinstance(status, dict):
            return None
        return without_nulls({**status, BEHIND: True} if is_behind(observed) else status)

    def health(self, observed: Object) -> Verdict:
        return conventional_health(observed)

    def is_behind(self, observed: Object) -> bool:
        """Whether the status says that it is of an older generation."""
        return is_behind(observed)

    def undated_status(self, observed: Object) -> object:
        """The part of the status that could tell of a failure without saying of which generation; None if none."""
        return None if names_its_generation(observed) else observed.get("status")

    def finished(self, status: Object | None) -> bool:
        """Whether a reflected status is that of a run that has ended, and so must not be started again."""
        return False

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object | None:
        """The template's whole status, as an API server would store it; None leaves the status alone."""
        statuses = statuses_of(items)
        reports = [status for status in statuses.values() if status is not None]
        previous = template.get("status")
        if not reports and not previous:
            return None

        merged = without(common_fields(statuses), BEHIND)
        if any("resourceTemplateGeneration" in status for status in reports):
            # A customization's reflection added these for our use; the kind has no such fields.
            merged = without(merged, "generation", "resourceTemplateGeneration")
        for path in self._counter_paths():
            if any(isinstance(dig(status, *path), int) for status in reports):
                merged = with_value(merged, path, total(statuses, *path))
        if conditions := merge_conditions({name: _with_conditions(status) for name, status in statuses.items()}):
            merged = {**merged, "conditions": conditions}

        # A member's generations mean nothing on the hub.
        generation = settled_generation(template, items)
        if any("observedGeneration" in status for status in (*reports, previous or {})):
            seen_everywhere = all("observedGeneration" in status for status in reports)
            old = dig(previous, "observedGeneration", default=0)
            observed = generation if generation and seen_everywhere else old
            # The schema of Argo Rollouts takes only a string.
            is_text = any(isinstance(status.get("observedGeneration"), str) for status in (*reports, previous or {}))
            merged = {**merged, "observedGeneration": str(observed) if is_text else observed}
        if conditions:
            merged["conditions"] = [_restamp(condition, previous, generation) for condition in conditions]
        return merged

    def _counter_paths(self) -> list[tuple[str, ...]]:
        scale = [self.status_replicas_path[1:]] if self.status_replicas_path else []
        return [*scale, *((name,) for name in _USUAL_COUNTERS)]


def read_count(obj: Object, path: tuple[str, ...]) -> int | None:
    count = dig(obj, *path)
    # pylint: disable-next=unidiomatic-typecheck  # A bool must not pass.
    if count is None or (type(count) is int and count >= 0):
        return count
    raise InterpreterError(f"{ObjectKey.of(obj)}: {'.'.join(path)} must be a whole number, 0 or more")


def statuses_of(items: Sequence[StatusItem]) -> Statuses:
    return {item.cluster: item.status for item in sorted(items, key=lambda item: item.cluster)}


def settled_generation(template: Object, items: Sequence[StatusItem]) -> int | None:
    """The template's generation, once every member has acted on it."""
    generation: int | None = template["metadata"].get("generation")
    return generation if have_all_acted(items) else None


def have_all_acted(items: Sequence[StatusItem]) -> bool:
    """Whether there are members, and the controller of each one has acted on the template's present generation."""
    return bool(items) and all(item.current and _has_caught_up(item.status) for item in items)


def _has_caught_up(status: Object | None) -> bool:
    if status is None or BEHIND in status:
        return False
    return "generation" not in status or status["generation"] == status.get("observedGeneration")


def _with_conditions(status: Object | None) -> Object | None:
    return None if status is None else {"conditions": conditions_in(status)}


def _restamp(condition: Object, previous: Object | None, generation: int | None) -> Object:
    if "observedGeneration" not in condition:
        return condition
    old = next((found for found in conditions_in(previous) if found["type"] == condition["type"]), {})
    return {**condition, "observedGeneration": generation or old.get("observedGeneration", 0)}
