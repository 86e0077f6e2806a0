"""An interpreter that runs a kind's scripts, and leaves every other operation to the one that the kind had before."""

from collections.abc import Mapping, Sequence

from ..._api.editing import without
from ..._api.kinds.customizations import Operation
from ..._api.kinds.works import HealthState
from ..._api.objects import Object, canonical, dig
from ..interpreter import BEHIND, Dependency, Interpreter, Replicas, StatusItem, have_all_acted
from ..verdict import NOT_OBSERVED, Verdict
from .argo_cd import ArgoScript
from .script import Answerer, all_dependencies


class ScriptedInterpreter(Interpreter):
    """Runs the Lua scripts of a kind, or calls its webhooks, and asks `fallback` where there is none."""

    scripted = True

    def __init__(
        self,
        scripts: Mapping[Operation, Sequence[Answerer]],
        fallback: Interpreter,
        argo_health: ArgoScript | None = None,
    ) -> None:
        """As in Karmada, the first script of an operation answers, except that all of them name dependencies."""
        super().__init__(fallback.replicas_path, fallback.status_replicas_path)
        self._scripts = {operation: found[0] for operation, found in scripts.items()}
        self._dependency_scripts = scripts.get(Operation.InterpretDependency)
        self._fallback = fallback
        self._argo_health = argo_health
        self.retains_changing_values = fallback.retains_changing_values

    def replicas(self, obj: Object) -> Replicas | None:
        script = self._scripts.get(Operation.InterpretReplica)
        return Replicas(*script.replicas(obj)) if script else self._fallback.replicas(obj)

    def components(self, obj: Object) -> list[Object]:
        if script := self._scripts.get(Operation.InterpretComponent):
            return script.components(obj)
        # A script that counts replicas has said what the pods need, and they must not count twice.
        return [] if Operation.InterpretReplica in self._scripts else self._fallback.components(obj)

    def revise(self, obj: Object, replicas: int) -> Object:
        return self._scripts.get(Operation.ReviseReplica, self._fallback).revise(obj, replicas)

    def dependencies(self, obj: Object) -> list[Dependency]:
        if not self._dependency_scripts:
            return self._fallback.dependencies(obj)
        return [Dependency.parse(found) for found in all_dependencies(self._dependency_scripts, obj)]

    def prune(self, obj: Object) -> Object:
        return self._fallback.prune(obj)

    def retain(self, desired: Object, observed: Object) -> Object:
        retained = self._scripts.get(Operation.Retain, self._fallback).retain(desired, observed)
        return desired if canonical(retained) == canonical(desired) else retained

    def reflect(self, observed: Object) -> Object | None:
        script = self._scripts.get(Operation.InterpretStatus)
        if script is None:
            return self._fallback.reflect(observed)
        # The script may leave out the fields that show a controller to be behind.
        usual = super().reflect(observed)
        behind = usual is None or BEHIND in usual
        status = script.reflect(observed)
        return {**status, BEHIND: True} if behind else status

    def health(self, observed: Object) -> Verdict:
        if script := self._scripts.get(Operation.InterpretHealth):
            return script.health(observed)
        answer = self._argo_health.answer(observed) if self._argo_health else None
        if answer is None:
            return self._fallback.health(observed)
        # Few of Argo CD's scripts look at generations. The controller of a suspended object may never catch up.
        is_outdated = self._fallback.is_behind(observed) and not answer.is_suspended
        return NOT_OBSERVED if is_outdated and answer.verdict.state is not HealthState.PROGRESSING else answer.verdict

    def undated_status(self, observed: Object) -> object:
        return self._fallback.undated_status(observed)

    def finished(self, status: Object | None) -> bool:
        return self._fallback.finished(status)

    def aggregate(self, template: Object, items: Sequence[StatusItem]) -> Object | None:
        script = self._scripts.get(Operation.AggregateStatus)
        if script is None:
            return self._fallback.aggregate(template, items)

        entries = [_entry(item) for item in sorted(items, key=lambda item: item.cluster)]
        status: Object = script.aggregate(_with_blank_status(template), entries or None).get("status", {})
        if not status and not template.get("status"):
            return None
        if have_all_acted(items):
            return status
        previous = dig(template, "status", "observedGeneration")
        if isinstance(conditions := status.get("conditions"), list):
            held = [_held_back(each, previous) if isinstance(each, dict) else each for each in conditions]
            status = {**status, "conditions": held}
        return _held_back(status, previous)


def _entry(item: StatusItem) -> Object:
    status = None if item.status is None else without(item.status, BEHIND)
    fields = {"status": status, "applied": item.applied, "appliedMessage": item.message, "health": item.health}
    return status_entry({"clusterName": item.cluster, **fields})


def status_entry(item: Object) -> Object:
    """A member's entry as Karmada hands it to a script, which finds nil in place of false or an empty string."""
    fields = {name: item.get(name) for name in ("status", "applied", "appliedMessage", "health")}
    given = {name: value for name, value in fields.items() if value not in (None, False, "")}
    return {"clusterName": item.get("clusterName") or "", **given}


def _with_blank_status(template: Object) -> Object:
    """Scripts edit the status that they are given, so a field that left the members would stay in it for good."""
    if "status" not in template:
        return template
    return {**template, "status": {"observedGeneration": dig(template, "status", "observedGeneration")}}


def _held_back(status: Object, previous: object) -> Object:
    if "observedGeneration" not in status:
        return status
    if previous is None and not isinstance(status["observedGeneration"], int):
        return without(status, "observedGeneration")
    return {**status, "observedGeneration": 0 if previous is None else previous}
