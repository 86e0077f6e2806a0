"""Runs one interpreter operation, or checks customizations, with no cluster. It serves the module and the filter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._api.editing import without
from .._api.errors import InvalidInput
from .._api.field_errors import did_you_mean, listing, refusal
from .._api.kinds.customizations import Customization, Operation
from .._api.manifests import manifests_from, parse_yaml
from .._api.objects import Object, dig
from .._api.reading.limits import Budget, Unreadable
from .._api.reading.values import plain
from .._api.resources import CUSTOMIZATION
from .._api.validation.envelope import title_of
from .._api.validation.own_kinds import validate
from .._interpreters.interpreter import BEHIND, Interpreter, StatusItem
from .._interpreters.lua import LuaPool
from .._interpreters.lua.script import Script, all_dependencies, script_errors
from .._interpreters.lua.scripted import status_entry
from .._interpreters.registry import Interpreters
from .._interpreters.verdict import Verdict
from .health_folder import read_health_scripts


@dataclass(frozen=True, slots=True)
class _Call:
    operation: Operation
    subject: Object
    observed: Object
    """Differs from `subject` only for Retain."""
    items: list[Object] | None
    replicas: int


def interpret(
    lua: LuaPool,
    customization: Any = None,
    operation: str | None = None,
    desired: Any = None,
    observed: Any = None,
    status_items: Any = None,
    replicas: Any = None,
    *,
    health_scripts: Path | None = None,
) -> Object:
    """Takes the module's options as the user gave them, and gives its return values."""
    customizations = _customizations(customization)
    if health_scripts is not None:
        customizations += read_health_scripts(health_scripts, "folder", lua)
    if operation is None:
        if any(option is not None for option in (desired, observed, status_items, replicas)):
            raise InvalidInput("desired, observed, status_items and replicas need an operation")
        return _check(customizations, lua)

    call = _parse_call(operation, desired, observed, status_items, replicas)
    for obj in customizations:
        validate(obj)
    target = call.subject["apiVersion"], call.subject["kind"]
    interpreters = Interpreters(customizations, lua)
    argo_health = interpreters.argo_health(*target)
    if argo_health is None:
        _require_target(customizations, target)
    if scripts := interpreters.scripts(*target).get(call.operation):
        return {"scripted": True, **_run_scripts(scripts, call)}
    scripted = argo_health is not None and call.operation is Operation.InterpretHealth
    if not scripted:
        validate(call.subject)
    try:
        return {"scripted": scripted, **_run_builtin(interpreters.of(*target), call)}
    except (AttributeError, KeyError, TypeError, ValueError):
        # Built-in rules count on a server to have checked the object. Python's message could quote a value.
        raise InvalidInput(f"{title_of(call.subject)}: a field is missing or has the wrong type") from None


def _check(customizations: list[Object], lua: LuaPool) -> Object:
    if not customizations:
        raise InvalidInput("Give a customization to check, or an operation to run")
    if problems := [problem for obj in customizations for problem in _problems(obj, lua)]:
        raise InvalidInput("\n".join(problems))
    parsed = list(map(Customization.parse, customizations))
    scripted = {operation for each in parsed for operation in each.scripts}
    if any(each.argo_cd_health for each in parsed):
        scripted.add(Operation.InterpretHealth)
    return {"operations": [operation.name for operation in Operation if operation in scripted]}


def _problems(obj: Object, lua: LuaPool) -> Iterator[str]:
    try:
        validate(obj)
    except InvalidInput as error:
        yield str(error)
    yield from script_errors(obj, lua)


def _run_scripts(scripts: Sequence[Script], call: _Call) -> Object:
    script, subject = scripts[0], call.subject
    match call.operation:
        case Operation.Retain:
            return {"retained": script.retain(subject, call.observed)}
        case Operation.InterpretReplica:
            count, requirements = script.replicas(subject)
            return {"replica": count, "requires": requirements}
        case Operation.InterpretComponent:
            return {"components": script.components(subject)}
        case Operation.ReviseReplica:
            return {"revised": script.revise(subject, call.replicas)}
        case Operation.InterpretStatus:
            return {"status": script.reflect(subject)}
        case Operation.AggregateStatus:
            return {"aggregatedStatus": script.aggregate(subject, call.items)}
        case Operation.InterpretHealth:
            return _health(script.health(subject))
        case Operation.InterpretDependency:
            return {"dependencies": all_dependencies(scripts, subject)}


def _run_builtin(interpreter: Interpreter, call: _Call) -> Object:
    subject = call.subject
    match call.operation:
        case Operation.Retain:
            return {"retained": interpreter.retain(subject, call.observed)}
        case Operation.InterpretReplica:
            found = interpreter.replicas(subject)
            return {"replica": found and found.count, "requires": found and found.requirements}
        case Operation.InterpretComponent:
            return {"components": interpreter.components(subject)}
        case Operation.ReviseReplica:
            return {"revised": interpreter.revise(subject, call.replicas)}
        case Operation.InterpretStatus:
            status = interpreter.reflect(subject)
            return {"status": status and without(status, BEHIND)}
        case Operation.AggregateStatus:
            status = interpreter.aggregate(subject, [_status_item(item) for item in call.items or ()])
            return {"aggregatedStatus": subject if status is None else {**subject, "status": status}}
        case Operation.InterpretHealth:
            return _health(interpreter.health(subject))
        case Operation.InterpretDependency:
            return {"dependencies": [dependency.to_json() for dependency in interpreter.dependencies(subject)]}


def _health(verdict: Verdict) -> Object:
    return {"healthy": verdict.is_healthy, "health_state": verdict.state.value, "health_reason": verdict.reason}


def _status_item(entry: Object) -> StatusItem:
    """With no cluster to ask, a copy that was applied counts as made from the present template."""
    applied = bool(entry.get("applied"))
    message, health = entry.get("appliedMessage", ""), entry.get("health", "")
    return StatusItem(entry["clusterName"], entry.get("status"), applied, message, health, current=applied)


def _parse_call(name: str, desired: Any, observed: Any, status_items: Any, replicas: Any) -> _Call:
    names = [operation.name for operation in Operation]
    if name not in names:
        raise InvalidInput(f"operation must be one of {', '.join(names)}{did_you_mean(str(name), names)}")
    operation = Operation[name]

    options = {"desired": desired, "observed": observed}
    objects = [_one_object(value, option) for option, value in options.items() if value is not None]
    if operation is Operation.Retain and len(objects) != 2:
        raise InvalidInput("Retain needs both desired and observed")
    if operation is not Operation.Retain and len(objects) != 1:
        raise InvalidInput(f"{name} needs one object, as either desired or observed")
    # pylint: disable-next=unidiomatic-typecheck  # A bool must not pass.
    if operation is Operation.ReviseReplica and not (type(replicas) is int and replicas >= 0):
        raise InvalidInput("ReviseReplica needs replicas, a whole number of 0 or more")
    return _Call(operation, objects[0], objects[-1], _entries(status_items), replicas or 0)


def _customizations(value: Any) -> list[Object]:
    manifests = [] if value is None else manifests_from(value, "customization")
    if value not in (None, []) and not manifests:
        raise InvalidInput("customization holds no object")
    for manifest in manifests:
        if manifest.body["kind"] != CUSTOMIZATION.kind or manifest.body["apiVersion"] != CUSTOMIZATION.api_version:
            raise InvalidInput(f"{manifest.source} must be a {CUSTOMIZATION.kind} of {CUSTOMIZATION.api_version}")
    return [manifest.body for manifest in manifests]


def _require_target(customizations: list[Object], target: tuple[str, str]) -> None:
    """Otherwise a misspelt target would leave the built-in rules to pass the user's test."""
    targets = {(found.api_version, found.kind) for found in map(Customization.parse, customizations)}
    if targets and target not in targets:
        known = listing(sorted(map(" ".join, targets)))
        raise InvalidInput(f"The object is a {' '.join(target)}, but the customization targets {known}")


def _one_object(value: Any, option: str) -> Object:
    """A test object may have no name, so it is not read as a manifest."""
    obj = parse_yaml(value, option) if isinstance(value, str) else _plain(value, option)
    if not all(isinstance(dig(obj, field), str) for field in ("apiVersion", "kind")):
        raise InvalidInput(f"{option} must be one object, with apiVersion and kind")
    checked: Object = obj
    return checked


def _entries(status_items: Any) -> list[Object] | None:
    if status_items is None:
        return None
    items = _plain(status_items, "status_items")
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InvalidInput("status_items must be a list of mappings")
    return [status_entry(item) for item in items]


def _plain(value: Any, option: str) -> Any:
    try:
        return plain(value, Budget())
    except Unreadable as error:
        raise refusal(option, [error.field_error]) from None
