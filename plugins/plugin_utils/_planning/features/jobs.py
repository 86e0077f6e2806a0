"""Scheduling rules for Jobs and bare Pods: a finished one does not run again, and an indivisible one is not divided."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ..._api.conditions import Condition, ConditionType
from ..._api.kinds.bindings import Binding
from ..._api.kinds.causes import with_causes
from ..._api.kinds.works import Work
from ..._api.objects import GroupKind, Object, dig
from ..._api.patches import sparse
from ..._api.resources import JOB
from ..._interpreters.builtin import builtin_interpreter
from ..clusters.readiness import looks_down
from ..placement import split
from ..state.incarnations import incarnation_of, runs_to_completion
from ..state.member_status import MemberStatus, why_not_healthy
from ..state.requeue import RequeueHints
from ..state.snapshot import Snapshot, Workload

# Stands for the member of a run of which only the template's status is left.
_SOMEWHERE = "*"


def finished_runs(workload: Workload) -> dict[str, Object]:
    """By cluster, the health and the status with which the present incarnation ended there."""
    if not runs_to_completion(workload.key.group_kind):
        return {}
    incarnation, binding = incarnation_of(workload), workload.binding
    runs = {}
    for cluster, work in workload.works.items():
        if (report := work.report) and report.finished and report.incarnation == incarnation:
            runs[cluster] = sparse({"health": report.health.value, "status": report.status})
        elif work.finished and work.incarnation == incarnation:
            runs[cluster] = {"health": work.finished.value}
    return runs | dict(binding.finished if binding and binding.incarnation == incarnation else {})


def with_forgotten_run(binding: Binding, workload: Workload) -> Binding:
    """Where the binding and the Works are lost, only the template's own status tells that it has run."""
    template, interpreter = workload.template or {}, builtin_interpreter(workload.key.group_kind)
    if workload.binding or workload.works or not (interpreter and interpreter.finished(template.get("status"))):
        return binding
    health = interpreter.health(template).state.health
    return replace(binding, finished={name: {"health": health.value} for name in binding.clusters or [_SOMEWHERE]})


def with_late_finish(binding: Binding, workload: Workload) -> Binding:
    """A run that ends on a member that it was leaving stays there, unless a successor has started too."""
    works = workload.works
    left = {name: work.replicas or 0 for name, work in works.items() if name not in binding.clusters}
    if binding.finished.keys().isdisjoint(left) or any(works[name].withdrawal for name in left):
        return binding
    started = {name: count for name, count in binding.clusters.items() if name in works and _has_started(works[name])}
    if started.keys() == binding.clusters.keys():
        return binding
    # After two moves, it was also leaving a member on which it never started.
    ran = {name: count for name, count in left.items() if name in binding.finished or _has_started(works[name])}
    return replace(binding, clusters=started | (ran if sum(ran.values()) >= (binding.replicas or 0) else left))


def must_not_start(work: Work, binding: Binding) -> bool:
    """Said as soon as a run leaves a member: once it has finished elsewhere, an apply may already be under way."""
    return runs_to_completion(binding.key.group_kind) and work.cluster not in binding.targets and not _has_started(work)


def _has_started(work: Work) -> bool:
    return work.applied or any(each.applied_digest and each.incarnation == work.incarnation for each in work.reports)


def unseen_runs(workload: Workload, binding: Binding, snapshot: Snapshot, waits: RequeueHints) -> list[str]:
    """The members that are up, and on which it may have finished since the hub last heard of it."""
    if not runs_to_completion(workload.key.group_kind):
        return []
    running = (name for name, work in workload.works.items() if name not in binding.finished and not work.withdrawal)
    up = (name for name in running if snapshot.is_ready(name) and not looks_down(snapshot.clusters[name]))
    return sorted(name for name in up if not waits.are_synced([name]))


def would_run_again(binding: Binding, clusters: Mapping[str, int] | None) -> bool:
    """Whether placing it on `clusters` would repeat a run, or a part of one, that has finished."""
    if not binding.finished or clusters == binding.clusters:
        return False
    if clusters is None or binding.clusters.keys() <= binding.finished.keys():
        return True
    return any(name not in clusters or clusters[name] != binding.clusters.get(name) for name in binding.finished)


def finished_condition(binding: Binding) -> Condition:
    where = ", ".join(sorted(binding.finished.keys() - {_SOMEWHERE}))
    return Condition(
        ConditionType.SCHEDULED, True, "Finished", f"it has finished on {where or 'a member'} and stays there"
    )


def lost_part_condition(clusters: Iterable[str]) -> Condition:
    message = (
        f"its part on {', '.join(sorted(clusters))} had not finished when that member left, and no other can take it. "
        "Let its policy choose another member that has no part of it, or delete it and make it again"
    )
    return Condition(ConditionType.SCHEDULED, False, "NoClusterFit", message)


def awaited_problem(manifest: Object, copy: MemberStatus) -> str:
    """Why a task must wait for this copy; "" if it need not. A Job is healthy while it runs, but not done."""
    if not copy.healthy:
        return why_not_healthy(copy)
    is_paused = dig(manifest, "spec", "suspend") or dig(manifest, "spec", "parallelism") == 0
    is_running = GroupKind.of(manifest) == JOB.group_kind and not (copy.finished or is_paused)
    return with_causes("it has not completed yet", copy.causes) if is_running else ""


def is_indivisible(template: Object | None) -> bool:
    """Every part of an Indexed Job would count from 0, and so repeat some indexes and omit others."""
    if template is None or GroupKind.of(template) != JOB.group_kind:
        return False
    return bool(dig(template, "spec", "completionMode") == "Indexed")


def division_warnings(workload: Workload, binding: Binding, *, divided: bool) -> Iterator[str]:
    if divided and len(binding.clusters) > 1 and is_indivisible(workload.template):
        yield (
            f"{workload.key} is an Indexed Job that was divided, so some of its indexes run twice and others never. "
            "Delete it and make it again"
        )


def completions_by_cluster(workload: Workload, binding: Binding, manifest: Object) -> dict[str, int]:
    """For a Job whose replicas are divided."""
    total = dig(manifest, "spec", "completions")
    if workload.key.group_kind != JOB.group_kind or total is None or not any(binding.clusters.values()):
        return {}
    # A member refuses a change, so a division that adds up stays, even one that Karmada rounded another way.
    works = (work for name, work in workload.works.items() if name in binding.clusters and work.manifests)
    given = {work.cluster: dig(work.manifests[0], "spec", "completions", default=0) for work in works}
    if given.keys() == binding.clusters.keys() and (sum(given.values()) == total or _has_lost_a_part(binding)):
        return given
    # Once a part has finished, only what has moved is divided anew.
    newcomers = {name: count for name, count in binding.clusters.items() if name not in given and count}
    if binding.finished and newcomers and (rest := total - sum(given.values())) > 0:
        return {**dict.fromkeys(binding.clusters, 0), **given, **split(rest, newcomers, workload.key)}
    return {**dict.fromkeys(binding.clusters, 0), **split(total, binding.clusters, workload.key)}


def _has_lost_a_part(binding: Binding) -> bool:
    """To a member that left the fleet. The others must not take on what it has done."""
    return not binding.finished.keys() <= binding.clusters.keys()
