"""Translates the objects of Karmada's control plane into what our engine would have stored.

A takeover may be cut short at any object, so each of these gives the same result for what is translated already.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._api import names
from ..._api.conditions import ConditionType
from ..._api.editing import with_list, without, without_annotations, without_at
from ..._api.errors import InvalidInput
from ..._api.kinds import karmada
from ..._api.kinds.bindings import Binding
from ..._api.kinds.policies import PropagationPolicy
from ..._api.kinds.policy_spec import PolicySpec, PurgeMode
from ..._api.kinds.works import Report, Withdrawal, Work
from ..._api.managed_fields import field_entries, with_entries
from ..._api.objects import (
    GroupKind,
    Object,
    ObjectKey,
    annotations_of,
    dig,
    digest,
    is_terminating,
    labels_of,
    reference_to,
)
from ..._api.ownership import with_metadata
from ..._api.patches import same, sparse
from ..._api.resources import BINDING_KINDS, CLUSTER, CLUSTER_PROPAGATION_POLICY, JOB, PROPAGATION_POLICY, QUOTA, WORK
from ..._api.times import parse_time
from ..._api.validation.own_kinds import with_defaults
from ..._interpreters.builtin import builtin_interpreter
from ..._interpreters.interpreter import Dependency, Interpreter
from ..audit.residuals import carried_by
from ..member.apply import without_bookkeeping
from ..member.inventory import inventory_annotation
from ..removal.gate import PROTECTED_KINDS
from ..selection.policies import Policies
from ..state.admission import admit, admit_binding
from ..state.binding_index import selects
from ..state.record_index import RecordIndex

_POLICY_KINDS = (PROPAGATION_POLICY.group_kind, CLUSTER_PROPAGATION_POLICY.group_kind)
# Karmada takes the generated labels out of these, and leaves the empty maps.
_EMPTIED_IN_JOBS = (("spec", "selector", "matchLabels"), ("spec", "template", "metadata", "labels"))
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def translated(objects: Mapping[ObjectKey, Object]) -> dict[ObjectKey, Object]:
    """A binding that is being deleted is left out: what it stood for is then recorded in its Works."""
    result: dict[ObjectKey, Object] = {}
    bindings: dict[ObjectKey, Binding] = {}
    departing: dict[ObjectKey, Binding] = {}
    records = RecordIndex(objects.values())
    rejected = records.rejections
    for key, obj in objects.items():
        if key in rejected:
            result[key] = obj
            counts_in_part = key.group_kind in BINDING_KINDS and not records.is_ignored(key)
            if counts_in_part and (damaged := admit_binding(obj).record):
                bindings[damaged.key] = damaged
        elif key.group_kind in BINDING_KINDS and is_terminating(obj):
            binding = Binding.parse(_binding(obj))
            departing[binding.key] = binding
        elif key.group_kind in BINDING_KINDS:
            result[key] = _binding(obj)
            binding = Binding.parse(result[key])
            bindings[binding.key] = binding
        elif key.group_kind == CLUSTER.group_kind:
            result[key] = _cluster(obj)
        elif key.group_kind != WORK.group_kind:
            result[key] = disowned(obj)
    works = _Works(result, bindings, departing)
    stored = (key for key in objects if key.group_kind == WORK.group_kind and key not in rejected)
    return result | {key: works.translate(objects[key]) for key in stored}


def disowned(obj: Object) -> Object:
    """Any object of the control plane, without Karmada's claims and finalizers, and its hold on the status.

    A Cluster may get a new UID, and the garbage collector would then delete what it owns, such as its credentials.
    """
    obj = without_at(
        without_annotations(obj, *karmada.CLAIM_ANNOTATIONS), ("metadata", "labels"), *karmada.CLAIM_LABELS
    )
    if GroupKind.of(obj) == QUOTA.group_kind:  # Its ResourceQuotas are on the members already, and lose their marks.
        obj = with_metadata(obj, annotations={names.CONFLICT_RESOLUTION_ANNOTATION: "overwrite"})
    metadata = obj["metadata"]
    owners = [each for each in metadata.get("ownerReferences") or () if GroupKind.of(each) != CLUSTER.group_kind]
    metadata = with_list(with_list(metadata, "ownerReferences", owners), "finalizers", _others_finalizers(obj))
    # A status field of another writer's is kept for good, however stale.
    entries = [each for each in field_entries(obj) if not (karmada.is_karmadas_entry(each) and each.get("subresource"))]
    if len(entries) < len(field_entries(obj)):
        metadata = {**metadata, "managedFields": entries or [{}]}
    return {**obj, "metadata": metadata}


def unmarked(obj: Object) -> Object:
    """A manifest or a member's object, without the labels and annotations that Karmada adds for itself."""
    obj = without_at(obj, ("metadata", "labels"), *karmada.MARK_LABELS, *karmada.CLAIM_LABELS)
    return without_annotations(obj, *karmada.MARK_ANNOTATIONS, *karmada.CLAIM_ANNOTATIONS)


def unscripted(obj: Object) -> Interpreter:
    return builtin_interpreter(GroupKind.of(obj)) or Interpreter()


def _others_finalizers(obj: Object) -> list[str]:
    return [each for each in obj["metadata"].get("finalizers") or () if not karmada.is_karmadas_finalizer(each)]


def _held_by(obj: Object, finalizer: str) -> Object:
    """Its metadata, with no owner. Nothing can be added to the finalizers of an object that is being deleted."""
    metadata = without(obj["metadata"], "ownerReferences")
    ours = [finalizer] if not is_terminating(obj) or finalizer in metadata.get("finalizers", ()) else []
    return with_list(metadata, "finalizers", [*_others_finalizers(obj), *ours])


def _cluster(cluster: Object) -> Object:
    """Karmada takes any text for an ID, where we compare it with the UID of the member's kube-system."""
    spec = cluster.get("spec") or {}
    return {**disowned(cluster), "spec": spec if _UID.fullmatch(spec.get("id") or "") else without(spec, "id")}


def _binding(stored: Object) -> Object:
    binding = Binding.parse(stored)
    dependencies = _recorded(stored, karmada.DEPENDENCIES_ANNOTATION) if binding.policy_spec.propagate_deps else None
    placement = _recorded(stored, karmada.PLACEMENT_ANNOTATION)
    rebalanced = (parse_time(dig(stored, "status", "lastScheduledTime")) or 0) >= (
        parse_time(binding.rebalance_request) or 0
    )
    ours = replace(
        binding,
        placed_for="" if placement is None else _placement_digest(placement),
        affinity_name=dig(stored, "status", "schedulerObservingAffinityName", default=""),
        rebalanced_at=binding.rebalance_request if rebalanced else "",
        dependencies=tuple(Dependency.parse(each).to_json() for each in dependencies or ()),
        known_as=binding.uid if dependencies else "",
    ).to_object()["spec"]
    tasks = [
        {**task, "purgeMode": PurgeMode.parse(task.get("purgeMode")).value}
        for task in stored["spec"].get("gracefulEvictionTasks") or ()
    ]
    spec = with_list(stored["spec"], "gracefulEvictionTasks", tasks) | sparse({"flotilla": ours.get("flotilla")})
    return {**stored, "metadata": _held_by(stored, names.BINDING_FINALIZER), "spec": spec}


def _recorded(binding: Object, annotation: str) -> Any:
    try:
        return json.loads(annotations_of(binding).get(annotation) or "null")
    except ValueError:
        raise InvalidInput(f"{ObjectKey.of(binding)}: the annotation {annotation} is damaged; remove it") from None


def _placement_digest(placement: Object) -> str:
    """That of a policy with this placement, once our CRD has given it its defaults."""
    typed = {"apiVersion": PROPAGATION_POLICY.api_version, "kind": PROPAGATION_POLICY.kind}
    return PolicySpec.parse(with_defaults({**typed, "spec": {"placement": placement}})["spec"], None).placement_digest


class _Works:
    def __init__(
        self,
        objects: Mapping[ObjectKey, Object],
        bindings: Mapping[ObjectKey, Binding],
        departing: Mapping[ObjectKey, Binding],
    ) -> None:
        self._objects = objects
        self._bindings = bindings
        self._departing = departing
        policies = (obj for key, obj in objects.items() if key.group_kind in _POLICY_KINDS)
        self._policies = Policies(
            found for obj in policies if isinstance(found := admit(obj).record, PropagationPolicy)
        )
        staying = (*bindings.values(), *(each for key, each in departing.items() if self._is_bound_again(key)))
        self._needed = [dependency for binding in staying for dependency in binding.dependencies]

    def translate(self, stored: Object) -> Object:
        work = Work.parse(stored)
        metadata = without_annotations(stored, *karmada.OVERRIDE_ANNOTATIONS)
        translation = {**stored, "metadata": _held_by(metadata, names.WORK_FINALIZER)}
        if karmada.comes_from_binding(stored) and len(work.manifests) == 1:
            work = self._of_template(work)
        else:
            work = replace(work, manifests=tuple(map(unmarked, work.manifests)))
            translation = with_metadata(translation, annotations=inventory_annotation(carried_by(work)))
        return {**translation, "spec": work.to_object()["spec"], "status": _work_status(work)}

    def _of_template(self, work: Work) -> Work:
        key = ObjectKey.of(work.manifests[0])
        template, binding = self._objects.get(key), self._bindings.get(key)
        manifest = _manifest(work.manifests[0], template)
        if binding and binding.replicas is not None:
            replicas = binding.clusters.get(work.cluster)
        else:
            replicas = found.count if (found := unscripted(manifest).replicas(manifest)) else None
        return replace(
            work,
            manifests=(manifest,),
            template=reference_to(manifest),
            template_digest=work.template_digest or _digest_if_current(work, manifest, template),
            binding_uid=binding.uid if binding else "",
            replicas=replicas,
            retain_replicas=replicas is not None and labels_of(manifest).get(names.RETAIN_REPLICAS_LABEL) == "true",
            dependency=binding is not None and work.cluster in binding.targets - binding.clusters.keys(),
            withdrawal=None if binding else work.withdrawal or self._order(work, key, template),
        )

    def _order(self, work: Work, key: ObjectKey, template: Object | None) -> Withdrawal | None:
        """Karmada orders a removal by deleting the Work. Where a binding is left, the engine's plan says the rest."""
        if not (work.terminating or key in self._departing):
            return None
        if template is None or is_terminating(template):
            return Withdrawal.KEEP if work.preserve else Withdrawal.DELETE
        if self._policies.select(template) or any(selects(each, template) for each in self._needed):
            return None
        return Withdrawal.KEEP if work.preserve or key.group_kind in PROTECTED_KINDS else Withdrawal.DELETE

    def _is_bound_again(self, key: ObjectKey) -> bool:
        template = self._objects.get(key)
        return template is not None and not is_terminating(template) and self._policies.select(template) is not None


def _manifest(sent: Object, template: Object | None) -> Object:
    """Without what we would not have sent, such as the node ports that the control plane allocated."""
    manifest = unmarked(sent)
    if template is None or names.CONFLICT_RESOLUTION_ANNOTATION not in annotations_of(template):
        manifest = without_annotations(manifest, names.CONFLICT_RESOLUTION_ANNOTATION)
    if GroupKind.of(manifest) == JOB.group_kind:
        for path in _EMPTIED_IN_JOBS:
            if dig(manifest, *path) == {}:
                manifest = without_at(manifest, path[:-1], path[-1])
    return unscripted(manifest).prune(with_entries(manifest, field_entries(template) if template else []))


def _digest_if_current(work: Work, manifest: Object, template: Object | None) -> str:
    """The template's digest, unless the Work was made from an earlier one."""
    if template is None:
        return ""
    portable = unscripted(template).prune(template)
    if generation := template["metadata"].get("generation"):
        confirmed = annotations_of(manifest).get(names.TEMPLATE_GENERATION_ANNOTATION) == str(generation)
    else:
        # With no generation and with overrides, nothing tells.
        confirmed = not annotations_of(work.stored).keys().isdisjoint(karmada.OVERRIDE_ANNOTATIONS)
    return digest(portable) if confirmed or same(without_bookkeeping(manifest), portable) else ""


def _work_status(work: Work) -> Object:
    """It says what the member was sent, so that a plan does not take the copy for one that is yet to be made."""
    status = work.stored.get("status") or {}
    outcome = next((each for each in status.get("conditions") or () if each["type"] == ConditionType.APPLIED), None)
    if outcome is None:
        return status
    was_applied = outcome["status"] == "True"
    digests = {ObjectKey.of(each): digest(each) for each in work.manifests if was_applied and dig(each, "kind")}
    reports = [
        replace(
            report,
            template_generation=dig(report.status, "resourceTemplateGeneration") or None,
            applied_digest=digests.get(report.key, report.applied_digest),
        )
        for report in work.reports
    ]
    if work.suspended:  # Karmada leaves the condition as it was, whatever is held back.
        outcome = {**outcome, "status": "False", "message": "dispatching is suspended"}
    elif was_applied:
        outcome = {**outcome, "message": ""}
    status = sparse({"conditions": [outcome], "manifestStatuses": list(map(Report.to_json, reports))})
    return speaking_of(work.stored, status)


def speaking_of(work: Object, status: Object) -> Object:
    """A Work's status, for its present generation. Karmada's conditions name none."""
    stamp = {"observedGeneration": work["metadata"].get("generation")}
    return with_list(status, "conditions", [condition | stamp for condition in status.get("conditions") or ()])
