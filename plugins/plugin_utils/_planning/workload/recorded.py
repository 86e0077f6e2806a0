"""Builds a workload's plan from its binding alone, for a reader who may see no Work and no revision.

Nothing is decided here: the clusters, the conditions and each copy's health are the reconciler's. Stand-ins take the
place of what cannot be read, so that reports, waits and previews work as ever. They are never stored.
"""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ..._api.conditions import Condition, ConditionType, stored_conditions
from ..._api.editing import with_value, without
from ..._api.kinds.accounts import Account, WorkOutline
from ..._api.kinds.bindings import Binding
from ..._api.kinds.causes import Cause
from ..._api.kinds.rollouts import Revision
from ..._api.kinds.works import Health, HealthState, Report, Withdrawal, Work
from ..._api.names import unique_name
from ..._api.objects import Object, ObjectKey, dig
from ..._api.ownership import with_metadata
from ..._api.patches import sparse
from ..features.application.membership import ApplicationMembership, Handling
from ..features.dependencies import dependents_of, requirers
from ..features.rollout.revisions import RolloutState, present_revision
from ..features.scheduling import Schedule
from ..features.withdrawals import Withdrawals
from ..state.binding_index import BindingIndex
from ..state.claim import Interpretation, resolve
from ..state.member_status import MemberStatus
from ..state.requeue import RequeueHints
from ..state.snapshot import Snapshot, Workload
from .account import OVERRIDES, TEMPLATE, inputs_of
from .bind import BindResult
from .karmada_reasons import as_reported
from .plan import Plan
from .render import Rendering, render
from .status import AggregatedStatus

NOT_RECONCILED = "the reconciler has not taken up its last change yet"

_EARLIER = "earlier"
_OF_THE_COPIES = (ConditionType.FULLY_APPLIED, ConditionType.HEALTHY)
_OF_THE_CLAIM = (ConditionType.CLAIMED, ConditionType.INTERPRETED, ConditionType.FIELDS_IGNORED)


@dataclass(frozen=True)
class RecordedWorkload:
    """What the reader may not list is taken to be as the reconciler saw it. The properties may run Lua."""

    binding: Binding
    template: Object | None
    snapshot: Snapshot
    is_template_unread: bool = False
    are_overrides_unread: bool = False

    @cached_property
    def account(self) -> Account:
        return Account.of(self.binding)

    @cached_property
    def is_current(self) -> bool:
        """Whether the status is about the objects as they are now."""
        stored, membership = self.binding.stored, self._membership
        if dig(stored, "status", "schedulerObservedGeneration") != dig(stored, "metadata", "generation"):
            return False
        directives = map(membership.directive, self.account.held) if membership else ()
        return self._has_same_inputs and not any(d.action is Handling.SEND and not d.earlier for d in directives)

    @cached_property
    def revision_aliases(self) -> dict[str, str]:
        """From the digest that the visible overrides give to the one that all of them gave."""
        return {self._present.digest: self.account.revision} if self._present and self._knows_revision else {}

    @cached_property
    def plan(self) -> Plan:
        conditions = {each.type: each for each in self._conditions()}
        scheduled = conditions.get(ConditionType.SCHEDULED)
        was_asked = scheduled is not None and scheduled.reason not in ("NotScheduled", "TemplateDeleted")
        bound = BindResult(
            self.binding,
            Schedule(scheduled if was_asked else None, blocked=conditions.get(ConditionType.FAILOVER_BLOCKED)),
            replace(self._rollout_state, condition=conditions.get(ConditionType.ROLLED_OUT)),
            conditions=tuple(each for each in conditions.values() if each.type in _OF_THE_CLAIM),
            membership=self._membership,
            held={name: self._message(name) for name in self.account.held},
        )
        copies = tuple(map(self._copy, sorted(self.binding.targets)))
        left = dig(self.binding.stored, "status", "flotilla", "leaving", default=())
        leaving = {each["clusterName"]: each["message"] for each in left}
        obstructed = {name: self._message(name) for name in self.account.obstructed if self.is_current}
        rendering = Rendering(self._workload.works, obstacles={**bound.held, **obstructed})
        summary = AggregatedStatus(copies, leaving, tuple(conditions.values()), None)
        return Plan(self._workload, bound, rendering, summary, self._digest)

    def stand_ins(self) -> Iterator[Object]:
        """Its Works and revisions, as the hub might store them."""
        yield from (work.to_object(self.binding) | work.stored for work in self._workload.works.values())
        yield from (revision.to_object() for revision in self._revisions.values())

    @cached_property
    def _inputs(self) -> dict[str, str]:
        return inputs_of(self.template, self.binding, self.snapshot)

    @cached_property
    def _has_same_inputs(self) -> bool:
        if self.template is None:
            return self.is_template_unread or not self.account.inputs
        seen, recorded = self._inputs, self.account.inputs
        compared = {*seen, *recorded} - ({OVERRIDES} if self.are_overrides_unread else set())
        return all(seen.get(part) == recorded.get(part) for part in compared)

    @property
    def _has_same_template(self) -> bool:
        return self.account.inputs.get(TEMPLATE) == self._inputs.get(TEMPLATE)

    @property
    def _knows_revision(self) -> bool:
        return bool(self.account.revision) and self._has_same_inputs

    @cached_property
    def _bare(self) -> Workload:
        return Workload(self.binding.key, self.template, self.binding)

    @cached_property
    def _interpretation(self) -> Interpretation | None:
        return resolve(self._bare, self.template, self.snapshot)[1] if self.template else None

    @property
    def _digest(self) -> str:
        return self._interpretation.digest if self._interpretation else ""

    @cached_property
    def _present(self) -> Revision | None:
        if self.template is None or self._interpretation is None:
            return None
        return present_revision(self.template, self._interpretation, self.snapshot)

    @cached_property
    def _membership(self) -> ApplicationMembership | None:
        return self._membership_of(self._workload)

    def _membership_of(self, workload: Workload) -> ApplicationMembership | None:
        if self.template is None or self._interpretation is None:
            return None
        found = ApplicationMembership.of(workload, self.template, self._interpretation, self.snapshot)
        if found is None or not self._knows_revision:
            return found
        return replace(found, present=replace(found.present, digest=self.account.revision))

    @cached_property
    def _revisions(self) -> dict[str, Revision]:
        present, progress, membership = self._present, self.binding.progress, self._membership_of(self._bare)
        kept = {entry.revision for entry in progress.history} if progress else set()
        if membership and membership.state and membership.state.staged:
            kept = membership.state.revisions_of(self.binding.key)
        if present is None:
            return {}
        earlier = replace(present, template_digest=_EARLIER, dependencies=self.binding.dependencies)
        return {
            name: replace(present, digest=name)
            if self._knows_revision and name == self.account.revision
            else replace(earlier, digest=name, manifest=_as_earlier(present.manifest, name))
            for name in sorted(filter(None, kept))
        }

    @cached_property
    def _rollout_state(self) -> RolloutState:
        given = {name: work.revision for name, work in self.account.works.items() if name in self.binding.targets}
        behind = {
            name: self._revisions.get(revision)
            for name, revision in given.items()
            if revision != self.account.revision and name not in self.account.held
        }
        return RolloutState(self._revisions, self.account.revision, behind)

    @cached_property
    def _workload(self) -> Workload:
        bound = BindResult(self.binding, rollout_state=self._rollout_state)
        gate = Withdrawals(self._bare, self._digest, self.snapshot, RequeueHints(self.snapshot))
        rendered = render(self._bare, bound, self._interpretation, self.snapshot, gate).works
        # A reconciler of an earlier release gives no account.
        outlines = {name: WorkOutline(applied=True) for name, entry in self._entries.items() if entry.get("applied")}
        outlines |= self.account.works
        works = {name: self._work(name, outline, rendered.get(name)) for name, outline in outlines.items()}
        return replace(self._bare, works=works, revisions=self._revisions)

    def _work(self, cluster: str, outline: WorkOutline, rendered: Work | None) -> Work:
        binding, key = self.binding, self.binding.key
        reference = without(binding.resource, "uid")
        named = {"apiVersion": reference["apiVersion"], "kind": key.kind}
        named["metadata"] = sparse({"namespace": key.namespace, "name": key.name})
        manifest = self._interpretation.manifest if self._interpretation else named
        work = rendered or Work(
            cluster, unique_name(key), (manifest,), template=reference, template_digest=self._digest
        )
        is_earlier = outline.is_outdated or not self._has_same_template or outline.revision != self.account.revision
        if is_earlier and work.template_digest != _EARLIER and self.template:
            work = replace(
                work, manifests=(_as_earlier(work.manifests[0], outline.revision),), template_digest=_EARLIER
            )
        work = replace(
            work,
            revision=outline.revision,
            binding_uid=binding.uid,
            replicas=outline.replicas,
            withdrawal=Withdrawal(outline.withdrawal) if outline.withdrawal else None,
            successors=outline.successors,
            evicted=outline.evicted,
        )
        outcome = Condition(
            ConditionType.APPLIED, outline.applied, outline.reason or "AppliedSuccessful", self._message(cluster), 1
        )
        status = {
            "conditions": stored_conditions([] if outline.applied is None else [outcome], None, self.snapshot.now),
            "manifestStatuses": [self._report(cluster, outline).to_json()],
        }
        return replace(
            work, stored={**with_value(work.to_object(binding), ("metadata", "generation"), 1), "status": status}
        )

    @cached_property
    def _entries(self) -> Mapping[str, Object]:
        entries = dig(self.binding.stored, "status", "aggregatedStatus", default=())
        return {entry["clusterName"]: entry for entry in entries}

    def _message(self, cluster: str) -> str:
        return str(self._entries.get(cluster, {}).get("appliedMessage", ""))

    def _report(self, cluster: str, outline: WorkOutline) -> Report:
        entry, key = self._entries.get(cluster, {}), self.binding.key
        ours, version = entry.get("flotilla") or {}, self.binding.resource["apiVersion"].rpartition("/")[2]
        has_failed = ours.get("state") == HealthState.FAILED
        return Report(
            identifier=sparse({"ordinal": 0, "version": version, **key._asdict()}),
            status=entry.get("status"),
            health=Health(entry.get("health") or Health.UNKNOWN),
            message=ours.get("message", ""),
            failed=has_failed and bool(outline.applied),
            reason=ours.get("reason", ""),
            template_generation=ours.get("templateGeneration"),
            applied_digest=_EARLIER if outline.exists else "",
            health_since=outline.health_since,
            finished=outline.finished,
            refused_for_good=has_failed and not outline.applied,
            incarnation=self.binding.incarnation,
            causes=tuple(map(Cause.parse, ours.get("causes") or ())),
        )

    def _copy(self, cluster: str) -> MemberStatus:
        entry, work = self._entries.get(cluster, {}), self._workload.works.get(cluster)
        ours = entry.get("flotilla") or {}
        reachable = self.snapshot.is_ready(cluster) and ours.get("reachable", True)
        applied = self.is_current and bool(entry.get("applied"))
        return MemberStatus(
            cluster=cluster,
            reachable=reachable,
            applied=applied,
            message=self._message(cluster) if self.is_current else NOT_RECONCILED,
            last_report=work.report if work else None,
            current=applied and reachable and bool(ours.get("current")),
            is_template_missing=self.template is None and not self.is_template_unread,
            refused_for_good=self.is_current and work is not None and work.is_refused_for_good,
        )

    def _conditions(self) -> Iterator[Condition]:
        yield from recorded_conditions(self.binding.stored)
        if not self.is_current:
            yield from (Condition(each, None, "NotReconciled", NOT_RECONCILED) for each in _OF_THE_COPIES)


def gets_a_binding(template: Object, snapshot: Snapshot, binding_index: BindingIndex) -> bool:
    """A dependency gets none while its dependents are placed nowhere."""
    dependents = dependents_of(ObjectKey.of(template), template, binding_index)
    return bool(snapshot.policies.select(template) or requirers(dependents, None, binding_index, snapshot.grants))


def recorded_conditions(obj: Object | None) -> Iterator[Condition]:
    for stored in dig(obj, "status", "conditions", default=()):
        with contextlib.suppress(ValueError):  # It is another controller's.
            holds = {"True": True, "False": False}.get(stored["status"])
            yield as_reported(
                Condition(ConditionType(stored["type"]), holds, stored["reason"], stored.get("message", ""))
            )


def _as_earlier(manifest: Object, revision: str) -> Object:
    """So that it differs from any other version, and a diff does not pretend to know in what."""
    note = " ".join(filter(None, ("only the hub's administrators can read it", revision and f"({revision})")))
    return with_metadata(manifest, annotations={"flotilla.kube/earlier-version": note})
