"""The checks of a promotion: whether an object may be promoted, and which policy keeps it on its member."""

from collections.abc import Collection, Mapping

from ..._api import names
from ..._api.editing import only, with_value, without, without_at
from ..._api.kinds.applications import owner_of
from ..._api.kinds.works import Work
from ..._api.objects import GroupKind, Object, ObjectKey, annotations_of, dig, is_terminating, labels_of
from ..._api.ownership import Mark
from ..._api.patches import same
from ..member.diff import status_differences
from ..member.local_metadata import without_marks
from ..selection.generated_policy import InlinePlacement, is_generated
from ..selection.policies import exclusion_reason
from ..simulation.converge import SimulatedResult

_KARMADA_LABEL = "karmada.io/managed"
_CERTIFICATE_ANNOTATION = "cert-manager.io/certificate-name"


def why_not_promotable(live: Object, hub_id: str, works: Mapping[str, Work]) -> str | None:
    """`works` are the hub's for this member, by name."""
    if is_terminating(live):
        return "it is being deleted"
    if why := exclusion_reason(live) or _why_anothers(live, hub_id, works):
        return why
    if GroupKind.of(live) == GroupKind("batch", "Job") and dig(live, "spec", "ttlSecondsAfterFinished") is not None:
        return "it could vanish unseen and then run again; remove its spec.ttlSecondsAfterFinished first"
    return None


def _why_anothers(live: Object, hub_id: str, works: Mapping[str, Work]) -> str | None:
    for owner in dig(live, "metadata", "ownerReferences", default=()):
        if owner.get("controller"):
            return f"it is controlled by {owner['kind']} {owner['name']}; promote that instead"
    # A certificate's Secret has no owner by default, and the hub would undo each renewal.
    if live["kind"] == "Secret" and (certificate := annotations_of(live).get(_CERTIFICATE_ANNOTATION)):
        return f"it is controlled by Certificate {certificate}; promote that instead"
    mark = Mark.named_in(live)
    if mark is None:
        return "it belongs to a Karmada control plane" if labels_of(live).get(_KARMADA_LABEL) == "true" else None
    if mark.hub != hub_id:
        return f"it belongs to another hub, {mark.hub}"
    work = works.get(mark.work)
    if work and work.key != ObjectKey.of(live):
        return f"it already belongs to the Work {mark.work}"
    return "the hub is removing it from this member" if work and work.withdrawal else None


def policy_to_write(
    template: Object, cluster: str, generated: Object | None, *, governed: bool, brings_dependencies: bool
) -> Object | None:
    """`governed` says that the hub has the template, and a policy for it. `generated` is the one named after it.

    A dependency gets one too: what else on the member uses it is unknown, so it must not leave with the workload.
    """
    if not governed:
        return InlinePlacement(clusters=[cluster], propagate_deps=brings_dependencies).policy_for(template)
    named = dig(generated, "spec", "placement", "clusterAffinity", "clusterNames", default=[])
    if generated is None or not is_generated(generated) or cluster in named:
        return None
    if owner_of(template):  # The application's next task would undo it, and so delete what was adopted.
        return None
    # With anything more, such as weights, another member would change what the others run.
    if generated["spec"].get("placement") != {"clusterAffinity": {"clusterNames": named}}:
        return None
    widened = {**generated, "metadata": only(generated["metadata"], "namespace", "name", "labels")}
    return with_value(widened, ("spec", "placement", "clusterAffinity", "clusterNames"), sorted([*named, cluster]))


def why_not_in_place(outcome: SimulatedResult | None, cluster: str, allowed: Collection[str] | None) -> str | None:
    """Why the hub would not simply keep the object where it is. `allowed` limits which other members may get it."""
    if outcome is None:
        return "no policy would place it"
    plan, stored = outcome.last, outcome.first.workload.works
    ruler = str(plan.binding.claim or "what depends on it")
    if obstacle := plan.rendering.obstacles.get(cluster):
        return obstacle
    if cluster not in outcome.works:
        reason = outcome.deciding.bound.schedule.reasons.get(cluster)
        return f"{ruler} would not place it on {cluster}" + (f": {reason}" if reason else "")
    if outcome.works[cluster].suspended:
        return f"{ruler} suspends dispatching to {cluster}"
    if left := sorted(name for name in outcome.withdrawals if name in stored and not stored[name].withdrawal):
        return f"{ruler} would take it off {', '.join(left)}"
    if allowed is not None and (others := sorted(gained(outcome) - set(allowed))):
        needing = ", ".join(requirer.binding.name for requirer in plan.binding.required_by)
        cause = ruler if plan.binding.clusters.keys() & others else f"the bindings that depend on it ({needing})"
        return f"{cause} would also send it to {', '.join(others)}"
    return None


def gained(outcome: SimulatedResult) -> set[str]:
    """The members that would get their first Work for a template."""
    return outcome.works.keys() - outcome.first.workload.works.keys()


def changed_paths(live: Object, written: Object) -> list[str]:
    """Where a write would change an object, other than by our own marks. No value is given, so none is leaked."""
    before, after = _content(live), _content(written)
    if same(before, after):
        return []
    return [difference.path for difference in status_differences(before, after, root="")] or ["an empty field"]


def _content(obj: Object) -> Object:
    obj = without_at(without_marks(obj), ("metadata", "labels"), names.RETAIN_REPLICAS_LABEL)
    return {**without(obj, "status"), "metadata": only(obj["metadata"], "labels", "annotations")}
