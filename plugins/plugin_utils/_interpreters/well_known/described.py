"""The interpreter that reads a kind's description."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..._api.editing import only, with_value
from ..._api.errors import InvalidInput
from ..._api.objects import Object, ObjectKey, dig
from ..._api.patches import sparse
from ..builtin.pods import pod_dependencies, pod_requirements
from ..conventions import conventional_health, while_behind
from ..interpreter import Dependency, Interpreter, InterpreterError, Replicas, StatusItem
from ..verdict import Verdict
from .aggregation import refined
from .checks import by_phase, first_answer
from .description import KindRules, Pods, Ref, Retained
from .paths import find, first, locate, number

# Anything else, such as `{{inputs.parameters.secret}}`, is filled in by the kind's controller.
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


class DescribedInterpreter(Interpreter):
    """Answers from a kind's description, and as the default does where that is silent."""

    def __init__(self, kind: KindRules, default: Interpreter) -> None:
        described_path = tuple(kind.replicas.split(".")) if isinstance(kind.replicas, str) else None
        super().__init__(default.replicas_path or described_path, default.status_replicas_path)
        self.retains_changing_values = bool(kind.retained)
        self._kind = kind
        self._has_scale = default.replicas_path is not None

    def replicas(self, obj: Object) -> Replicas | None:
        """An object that leaves its replicas out leaves them to its members' autoscalers, and is not divided."""
        found = Replicas(self._kind.replicas) if isinstance(self._kind.replicas, int) else super().replicas(obj)
        if found is None:
            return None
        with _reading(obj):
            requirements = pod_requirements(self._replicated_template(obj))
        return Replicas(found.count, requirements, from_catalog=not self._has_scale)

    def components(self, obj: Object) -> list[Object]:
        with _reading(obj):
            return [
                _component(pods, position, group, dig(obj, "spec", default={}))
                for pods in self._kind.components
                for position, group in enumerate(_groups(pods, obj))
            ]

    def dependencies(self, obj: Object) -> list[Dependency]:
        """Only those in its own namespace, which are all that may follow it."""
        namespace = first(obj, self._kind.namespace)
        if not namespace:
            return []
        with _reading(obj):
            found = [each for template in self._templates(obj) for each in pod_dependencies(template, namespace)]
            found += [each for ref in self._kind.refs for each in _referenced(ref, obj, namespace)]
            claimed = find(obj, "spec.**.volumeClaimTemplates.*.metadata.name")
            return [each for each in dict.fromkeys(found) if _may_follow(each, claimed)]

    def retain(self, desired: Object, observed: Object) -> Object:
        with _reading(desired):
            for retained in self._kind.retained:
                desired = _keeping(retained, desired, observed)
        return desired

    def is_behind(self, observed: Object) -> bool:
        is_undated = dig(observed, "status", "observedGeneration") is None
        return (self._kind.dated and is_undated) or super().is_behind(observed)

    def health(self, observed: Object) -> Verdict:
        kind = self._kind
        with _reading(observed):
            return (
                first_answer(kind.unwatched, observed)
                or (while_behind(observed) if self.is_behind(observed) else None)
                or first_answer(kind.checks, observed)
                or (by_phase(kind.phase, observed) if kind.phase else None)
                or conventional_health(observed)
            )

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object | None:
        merged = super().aggregate(template, items)
        with _reading(template):
            return None if merged is None else refined(merged, self._kind, items)

    def _replicated_template(self, obj: Object) -> Object:
        """A scale subresource may count one of the components."""
        if self._kind.replicas is not None:
            return next(self._templates(obj), {})
        scaled = (pods for pods in self._kind.components if (*pods.at.split("."), "replicas") == self.replicas_path)
        return next((_template(pods, first(obj, pods.at), obj["spec"]) for pods in scaled), {})

    def _templates(self, obj: Object) -> Iterator[Object]:
        for path in self._kind.templates:
            yield from find(obj, path)
        for pods in self._kind.components:
            yield from (_template(pods, group, dig(obj, "spec", default={})) for group in _groups(pods, obj))


@contextmanager
def _reading(obj: Object) -> Iterator[None]:
    """No schema is known to have checked a custom object. Python's message could quote a value."""
    try:
        yield
    except InvalidInput as error:
        raise InterpreterError(f"{ObjectKey.of(obj)}: {error}") from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise InterpreterError(f"{ObjectKey.of(obj)}: a field has the wrong type") from None


def _groups(pods: Pods, obj: Object) -> list[Object]:
    return find(obj, pods.at) or ([{}] if pods.always else [])


def _template(pods: Pods, group: Object, spec: Object) -> Object:
    return pods.template(group, spec) if pods.template else group.get("template") or {}


def _component(pods: Pods, position: int, group: Object, spec: Object) -> Object:
    template = _template(pods, group, spec)
    needs = (pod_requirements(template) or {}) | only(template.get("spec") or {}, "priorityClassName")
    return {
        "name": str(group.get(pods.named_by) or pods.name.format(position)),
        "replicas": pods.count(group, spec) if pods.count else number(group, "replicas", default=1),
        **sparse({"replicaRequirements": needs}),
    }


def _referenced(ref: Ref, obj: Object, namespace: str) -> Iterator[Dependency]:
    for found in find(obj, ref.at):
        target = found if isinstance(found, dict) else {"name": found}
        is_of_kind = target["kind"] == ref.kind if target.get("kind") else ref.implied
        is_in_group = target.get("group") in (None, "", "core", ref.api_version.rpartition("/")[0])
        is_nearby = target.get("namespace") in (None, "", namespace)
        if is_of_kind and is_in_group and is_nearby and isinstance(target.get("name"), str):
            yield Dependency(ref.api_version, ref.kind, namespace, target["name"])


def _may_follow(dependency: Dependency, claim_templates: list[str]) -> bool:
    """Members make their own default ServiceAccount, and a claim for each pod from its template."""
    made = {"ServiceAccount": ["default"], "PersistentVolumeClaim": claim_templates}.get(dependency.kind, [])
    return bool(_NAME.fullmatch(dependency.name)) and dependency.name not in made


def _keeping(retained: Retained, desired: Object, observed: Object) -> Object:
    live = {first(entry, retained.key): entry for entry in find(observed, f"{retained.at}.*")}
    wanted = find(desired, f"{retained.at}.*")
    entries = [
        _with_fields_of(live[key], entry, retained.fields)
        if (key := first(entry, retained.key)) in live and retained.where(entry, desired["spec"])
        else entry
        for entry in wanted
    ]
    return desired if entries == wanted else with_value(desired, retained.at.split("."), entries)


def _with_fields_of(live: Object, entry: Object, fields: Sequence[str]) -> Object:
    for field in fields:
        for place, value in locate(live, field):
            entry = with_value(entry, place, value)
    return entry
