"""Validates and unwraps ResourceTemplates. No server has checked what one holds, and its author may be any tenant."""

import contextlib
from dataclasses import dataclass, field
from typing import Self

from .._api import names
from .._api.definitions import defined_kind, scale_paths
from .._api.errors import MISREAD
from .._api.field_errors import refusal
from .._api.kinds.hubs import HubIdentity
from .._api.kinds.wrappers import unwrap, wrapper_key
from .._api.objects import GroupKind, Object, ObjectKey, canonical, dig
from .._api.resources import CRD, HPA
from .._api.scopes import cluster_scoped_kinds
from .._api.validation.envelope import envelope_errors, title_of
from .._interpreters.builtin import builtin_interpreter
from .._interpreters.interpreter import Interpreter, InterpreterError
from .selection.policies import exclusion_reason, why_out_of_reach

_UNSCOPED = frozenset(cluster_scoped_kinds(()))
_INVALID = "spec.template does not fit the schema of its kind; flotilla.kube.plan names the field"


@dataclass(frozen=True, slots=True)
class Unwrapped:
    """The template in a ResourceTemplate, or why it is ignored."""

    stored_key: ObjectKey
    template: Object | None = field(default=None, repr=False)
    error: str = ""

    @classmethod
    def of(cls, wrapper: Object, hub: HubIdentity) -> Self:
        stored_key, content = ObjectKey.of(wrapper), dig(wrapper, "spec", "template", default={})
        if not isinstance(content, dict):
            return cls(stored_key, error=_INVALID)
        if errors := list(envelope_errors(content)):
            return cls(stored_key, error=str(refusal(f"spec.template ({title_of(content)})", errors)))
        try:
            template = unwrap(wrapper, hub.templates)
            if "movedFrom" in wrapper["spec"] and any(envelope_errors(template)):
                return cls(stored_key, error="spec.movedFrom.template has invalid metadata; remove that field")
            if error := _why_misplaced(template, stored_key, hub):
                return cls(stored_key, error=error)
            _read_as_planning_does(template)
        except MISREAD:
            return cls(stored_key, error=_INVALID)
        return cls(stored_key, template)

    def why_not(self, key: ObjectKey) -> str:
        """For a key whose place this is. While anything is there, its template is not deleted; "" if this is it."""
        held = ObjectKey.of(self.template) if self.template else None
        if held == key:
            return ""
        return f"{self.stored_key} holds {held} instead" if held else f"{self.stored_key} is ignored: {self.error}"


def outlives_wrapper(native: Object | None, *, wrapper_in_doubt: bool) -> bool:
    """Whether a native object takes over from a wrapped template of its name that is not to be seen."""
    return native is not None and not wrapper_in_doubt and not exclusion_reason(native)


def _why_misplaced(template: Object, stored_key: ObjectKey, hub: HubIdentity) -> str:
    key = ObjectKey.of(template)
    if key.namespace and key.group_kind in _UNSCOPED:
        return f"a {key.kind} has no namespace, so its ResourceTemplate belongs in {names.SYSTEM_NAMESPACE}"
    if why := why_out_of_reach(template, hub):
        return f"{key} cannot be propagated, because {why}"
    if (proper := wrapper_key(key)) != stored_key:
        return f"the ResourceTemplate of {key} must be named {proper.name}, in the namespace {proper.namespace}"
    return ""


def _read_as_planning_does(template: Object) -> None:
    """Raises now what would otherwise end a plan of the whole hub. Planning counts on the schemas of built-in kinds."""
    canonical(template)
    kind = GroupKind.of(template)
    if interpreter := builtin_interpreter(kind):
        _interpret(interpreter, template)
    if kind == HPA.group_kind and (target := dig(template, "spec", "scaleTargetRef")):
        _require_text(target.get("apiVersion") or "", target["kind"], target["name"])
    if kind == CRD.group_kind:
        versions = (version["name"] for version in template["spec"]["versions"])
        _require_text(*defined_kind(template), *versions, *(scale_paths(template) or ()))


def _interpret(interpreter: Interpreter, template: Object) -> None:
    with contextlib.suppress(InterpreterError):  # A plan reports these by itself.
        interpreter.prune(template)
        interpreter.replicas(template)
        for dependency in interpreter.dependencies(template):
            _require_text(dependency.name)
        interpreter.aggregate(template, [])


def _require_text(*values: object) -> None:
    if not all(isinstance(value, str) for value in values):
        raise TypeError
