"""Detects a template that was deleted and created again: it is a new object, and inherits no status.

A UID cannot say so by itself, because a restore renews every UID. So a binding records an *incarnation* only when it
sees its template replaced. Copies carry that in an annotation, and a status counts only if it names the present one.
"""

from ..._api.conditions import ConditionType, find_condition
from ..._api.kinds.incarnation import Incarnation
from ..._api.objects import GroupKind, Object, dig, digest
from ..._api.resources import JOB, POD
from ..._interpreters.builtin import builtin_interpreter
from ..._interpreters.interpreter import Interpreter
from .snapshot import Workload

# The kinds that run to completion, and the fields of `spec` that say what they run.
_RUN_FIELDS = {JOB.group_kind: ("template", "completions"), POD.group_kind: ("containers", "initContainers")}
# Stands for the digest of a first run that only a lost binding knew.
_UNKNOWN_RUN = "unknown"


def runs_to_completion(kind: GroupKind) -> bool:
    return kind in _RUN_FIELDS


def incarnation_of(workload: Workload) -> Incarnation:
    template, recorded = workload.template, _recorded(workload)
    if template is None:
        return recorded
    if _is_made_again(workload, template):
        return Incarnation(template["metadata"]["uid"])
    run = _run_digest(template)
    # A new release of Kubernetes may add defaults to a template that nobody has edited.
    if not run or template["metadata"].get("generation", 1) == 1:
        return recorded
    return recorded._replace(run="" if run == first_run_of(workload) else run)


def first_run_of(workload: Workload) -> str:
    """A digest of what a Job or a Pod was to run when its template was made; "" for other kinds."""
    template, binding = workload.template, workload.binding
    if template is None or not runs_to_completion(workload.key.group_kind):
        return ""
    if _is_made_again(workload, template):
        return _run_digest(template)
    if binding and binding.first_run:
        return binding.first_run
    return _UNKNOWN_RUN if _recorded(workload).run else _run_digest(template)


def _recorded(workload: Workload) -> Incarnation:
    if workload.binding:
        return workload.binding.incarnation
    works = sorted(workload.works.values(), key=lambda work: work.withdrawal is not None)
    return works[0].incarnation if works else Incarnation()


def _is_made_again(workload: Workload, template: Object) -> bool:
    binding, uid = workload.binding, template["metadata"].get("uid")
    if binding is None or not uid or binding.resource.get("uid") in (None, "", uid):
        return False
    if binding.template_deleted:
        return True
    if workload.restored or not (workload.works or binding.known_as):
        return False
    if find_condition(binding.stored, ConditionType.DELETION_HELD) is None:
        return True
    # The engine has asked for this very template to be restored.
    return digest(_portable(template)) not in {work.template_digest for work in workload.works.values()}


def _run_digest(template: Object) -> str:
    fields = _RUN_FIELDS.get(GroupKind.of(template))
    if fields is None:
        return ""
    portable = _portable(template)
    return digest([dig(portable, "spec", name) for name in fields])


def _portable(template: Object) -> Object:
    return (builtin_interpreter(GroupKind.of(template)) or Interpreter()).prune(template)
