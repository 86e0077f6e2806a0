"""Step three of a plan: the Work that each target should have, and the order for each Work that is not wanted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._api import names
from ..._api.editing import without_annotations
from ..._api.kinds.bindings import Binding
from ..._api.kinds.incarnation import Incarnation
from ..._api.kinds.marks import claim_marks
from ..._api.kinds.policies import OverridePolicy
from ..._api.kinds.rollouts import Revision
from ..._api.kinds.works import Health, Withdrawal, Work
from ..._api.objects import Object, annotations_of, canonical, dig, reference_to
from ..._api.ownership import with_metadata
from ..._api.patches import same, sparse, without_nulls
from ..._interpreters.interpreter import InterpreterError
from ..features.application.membership import runs_pods
from ..features.grants import asks_for_more
from ..features.jobs import completions_by_cluster, must_not_start
from ..features.node_ports import with_hubs_node_ports
from ..features.withdrawals import Withdrawals
from ..member.job_ttl import with_ttl
from ..member.replacement import asks_to_be_recreated, marked_for_recreation
from ..overrides import OverrideError, apply_overrides, without_regained_digests
from ..placement.filter import why_not_granted
from ..removal.gate import RemovalDecision
from ..state.claim import Interpretation
from ..state.snapshot import Snapshot, Workload
from .bind import BindResult
from .ineffective import override_warnings, policy_warnings


@dataclass(frozen=True, slots=True)
class Rendering:
    """The Works that a workload should have, and those that are to go."""

    works: Mapping[str, Work] = field(default_factory=dict)
    """Every Work that should exist, including those that only stay as they are."""
    removals: Mapping[str, RemovalDecision] = field(default_factory=dict)
    """The gate's answer for each Work that is not wanted."""
    surplus_waits_for: str = ""
    obstacles: Mapping[str, str] = field(default_factory=dict)
    """Why a target does not get the present template."""
    script_error: str = ""
    warnings: tuple[str, ...] = ()
    """What the policies ask for, and has no effect."""

    @property
    def withdrawals(self) -> dict[str, Withdrawal]:
        """The removals that may go ahead."""
        return {cluster: decision.order for cluster, decision in self.removals.items() if decision.allowed}

    def outdated(self, workload: Workload) -> list[Work]:
        """The Works that must be written."""
        return [wanted for name, wanted in self.works.items() if not _is_stored(wanted, workload.works.get(name))]


def _is_stored(wanted: Work, stored: Work | None) -> bool:
    return stored == wanted and not stored.terminating and same(stored.manifests, wanted.manifests)


def render(
    workload: Workload, bound: BindResult, interpretation: Interpretation | None, snapshot: Snapshot, gate: Withdrawals
) -> Rendering:
    """May run Lua. Without `interpretation` there is no template to render."""
    binding = bound.binding
    fresh: dict[str, Work] = {}
    obstacles: dict[str, str] = {}
    script_error = ""
    warnings: list[str] = []
    if interpretation and workload.template:
        renderer = _Renderer(workload, workload.template, bound, interpretation, snapshot)
        for cluster in sorted(binding.targets - bound.frozen):
            if cluster not in snapshot.clusters or snapshot.is_leaving(cluster):
                obstacles[cluster] = "the cluster is not a member"
                continue
            try:
                work, obstacle = renderer.next_work(cluster)
                if work:
                    fresh[cluster] = work
                if obstacle:
                    obstacles[cluster] = obstacle
            except OverrideError as error:
                obstacles[cluster] = str(error)
            except InterpreterError as error:
                obstacles[cluster] = script_error = str(error)
        if interpretation.error:
            obstacles |= dict.fromkeys(bound.frozen, interpretation.error)
        if binding.claim:
            warnings += policy_warnings(binding.policy_spec, interpretation, snapshot.clusters)
        warnings += renderer.warnings()

    unsent = dict.fromkeys(binding.targets - fresh.keys() - workload.works.keys(), "it cannot be rendered just now")
    removals = gate.decisions(binding, unsent | obstacles)
    if purged := sorted(name for name, decision in removals.items() if decision.order is Withdrawal.PURGE):
        for cluster in [name for name, work in fresh.items() if _grows(work, workload.works.get(name))]:
            obstacles[cluster] = f"it waits until the old copy on {', '.join(purged)} is gone"
            del fresh[cluster]
    confirmed = _confirmed_clusters(bound)
    kept = {
        cluster: replace(
            work,
            withdrawal=None,
            successors=(),
            binding_uid=binding.uid if cluster in confirmed else work.binding_uid,
            suspended=work.suspended or must_not_start(work, binding),
        )
        for cluster, work in workload.works.items()
        if cluster not in fresh and (cluster not in removals or not removals[cluster].allowed)
    }
    surplus_waits_for = gate.scale_down(binding).waits_for
    return Rendering({**kept, **fresh}, removals, surplus_waits_for, obstacles, script_error, tuple(warnings))


def unchanged(workload: Workload, binding: Binding) -> Rendering:
    """For a workload that is set aside: nothing is sent, and nothing is ordered."""
    held = RemovalDecision(Withdrawal.KEEP, "its records can be read again")
    return Rendering(workload.works, dict.fromkeys(workload.works.keys() - binding.targets, held))


def uses_jinja(workload: Workload, bound: BindResult, snapshot: Snapshot) -> bool:
    """Whether rendering may evaluate any. That is bounded for each copy, but there can be many copies."""
    earlier = {revision.digest: revision for revision in bound.rollout_state.behind.values() if revision}
    kept = (OverridePolicy.parse(policy) for revision in earlier.values() for policy in revision.overrides)
    return snapshot.overrides.use_jinja_on(workload.template) or any(policy.uses_jinja for policy in kept)


def _confirmed_clusters(bound: BindResult) -> frozenset[str]:
    """The clusters whose Works the binding takes for its own, having met its template and policy on this hub."""
    if bound.in_doubt:
        return frozenset()
    return bound.binding.targets.union(task.cluster for task in bound.binding.evictions)


def _grows(wanted: Work, stored: Work | None) -> bool:
    return stored is None or stored.withdrawal is not None or (wanted.replicas or 0) > (stored.replicas or 0)


def _goes_back(stored: Work, earlier: Revision) -> bool:
    """Or has gone back. To undo an immutable change takes a recreation too."""
    return stored.revision != earlier.digest or any(map(asks_to_be_recreated, stored.manifests))


def _stamped(manifest: Object, generation: int | str | None, incarnation: Incarnation) -> Object:
    """With the annotations by which a status names its subject."""
    manifest = without_annotations(manifest, names.INCARNATION_ANNOTATION)
    subject = {
        names.TEMPLATE_GENERATION_ANNOTATION: str(generation or ""),
        names.INCARNATION_ANNOTATION: str(incarnation),
    }
    return with_metadata(manifest, annotations=sparse(subject))


class _Source(NamedTuple):
    """What a manifest is made from: the template and its overrides as they are, or as they were."""

    revision: str
    manifest: Object
    replicas: int | None
    overrides: tuple[OverridePolicy, ...]
    template_digest: str
    generation: int | str | None


class _Renderer:
    def __init__(
        self,
        workload: Workload,
        template: Object,
        bound: BindResult,
        interpretation: Interpretation,
        snapshot: Snapshot,
    ) -> None:
        self._workload = workload
        self._template = template
        self._bound = bound
        self._snapshot = snapshot
        self._present = _Source(
            revision=bound.rollout_state.present,
            manifest=interpretation.manifest,
            replicas=interpretation.replicas.count if interpretation.replicas else None,
            overrides=snapshot.overrides.matching(template),
            template_digest=interpretation.digest,
            generation=template["metadata"].get("generation"),
        )
        self._revised: dict[tuple[str, int], Object] = {}
        self._skipped: list[str] = []
        divided = bound.binding.policy_spec.placement.divided
        self._completions = completions_by_cluster(workload, bound.binding, interpretation.manifest) if divided else {}

    def warnings(self) -> list[str]:
        """About the present overrides, for the Works that were made so far."""
        return [*override_warnings(self._present.overrides, self._snapshot.clusters), *dict.fromkeys(self._skipped)]

    def next_work(self, cluster: str) -> tuple[Work | None, str]:
        """The Work that a target may have now, if any, and why that is not the one of the present template."""
        stored, namespace = self._workload.works.get(cluster), self._workload.key.namespace
        if cluster in self._snapshot.grants.denied_to(namespace):
            cause = why_not_granted(namespace, "this member")
            if stored is None:
                return None, cause
            wanted, allowed = self._work_for(cluster), self._scaled(stored, may_grow=False)
            return (allowed, cause) if asks_for_more(wanted, allowed) else (wanted, "")
        if cluster in self._bound.held:
            return self._scaled(stored) if stored else None, self._bound.held[cluster]
        return self._work_for(cluster), ""

    def _work_for(self, cluster: str) -> Work:
        binding, rollout_state = self._bound.binding, self._bound.rollout_state
        stored = self._workload.works.get(cluster)
        earlier = rollout_state.behind.get(cluster)
        source = self._earlier(earlier, stored) if earlier else self._present
        replicas = binding.share_of(cluster) if binding.replicas is not None and cluster in binding.clusters else None
        manifest = self._with_replicas(source, replicas)
        if cluster in self._completions:
            manifest = {**manifest, "spec": {**manifest["spec"], "completions": self._completions[cluster]}}
        if source.overrides:
            manifest = self._overridden(manifest, source, cluster)
        # A cluster that a rollout holds back still runs what the predecessor was.
        incarnation = stored.incarnation if earlier and stored else binding.incarnation
        manifest = _stamped(manifest, source.generation, incarnation)
        manifest = with_metadata(manifest, labels=dict(binding.preserved_labels.get(cluster, {})))
        if self._snapshot.conventions:
            manifest = with_metadata(manifest, **claim_marks(binding.claim)._asdict())
            manifest = with_hubs_node_ports(manifest, self._template, stored)
        ended = binding.finished.get(cluster)
        manifest = with_ttl(manifest, self._template, finished=ended is not None)
        if earlier and stored and asks_to_be_recreated(self._template) and _goes_back(stored, earlier):
            manifest = marked_for_recreation(manifest)
        resolution = annotations_of(self._template).get(names.CONFLICT_RESOLUTION_ANNOTATION)
        return Work(
            cluster=cluster,
            name=stored.name if stored else names.unique_name(self._workload.key),
            manifests=(manifest,),
            overwrite=resolution == "overwrite"
            if resolution in ("overwrite", "abort")
            else binding.policy_spec.overwrite,
            suspended=binding.policy_spec.suspends(cluster),
            preserve=binding.policy_spec.preserve,
            template=reference_to(self._template),
            template_digest=source.template_digest,
            revision=source.revision,
            binding_uid=binding.uid,
            replicas=replicas,
            retain_replicas=cluster in self._bound.retaining,
            drift=binding.policy_spec.drift,
            dependency=cluster not in binding.clusters,
            finished=Health(ended["health"]) if ended else None,
        )

    def _scaled(self, stored: Work, *, may_grow: bool = True) -> Work:
        """A Work that keeps its manifest, with the present share and policy."""
        binding, cluster = self._bound.binding, stored.cluster
        spec = binding.policy_spec
        work = replace(stored, withdrawal=None, successors=(), binding_uid=binding.uid, drift=spec.drift)
        work = replace(work, suspended=spec.suspends(cluster), preserve=spec.preserve)
        if not runs_pods(binding) or cluster not in binding.clusters or stored.replicas == binding.share_of(cluster):
            return work
        share, interpreter = binding.share_of(cluster), self._workload.interpreter(self._snapshot)
        if not may_grow and share > (stored.replicas or 0):
            return work
        return replace(
            work, replicas=share, manifests=tuple(interpreter.revise(each, share) for each in work.manifests)
        )

    def _overridden(self, manifest: Object, source: _Source, cluster: str) -> Object:
        overridden = apply_overrides(manifest, source.overrides, self._snapshot.clusters[cluster])
        if source is self._present:
            self._skipped += overridden.warnings
        rendered, stored = without_nulls(overridden.manifest), self._workload.works.get(cluster)
        if not (stored and stored.manifests) or b"@sha" not in (template := canonical(manifest)):
            return rendered
        as_sent: Object = without_regained_digests(rendered, stored.manifests[0], template)
        pods = dig(as_sent, "spec", "template")
        keeps_pods = pods is not None and pods == dig(stored.manifests[0], "spec", "template")
        if as_sent == rendered or not (keeps_pods or stored.template_digest == source.template_digest):
            return rendered
        self._skipped.append("an image lacks its digest until the pods next change")
        return as_sent

    def _earlier(self, revision: Revision, stored: Work | None) -> _Source:
        replicas = self._workload.interpreter(self._snapshot).replicas(revision.manifest)
        source = _Source(
            revision=revision.digest,
            manifest=revision.manifest,
            replicas=replicas.count if replicas else None,
            overrides=tuple(map(OverridePolicy.parse, revision.overrides)),
            template_digest=revision.template_digest,
            generation=revision.generation,
        )
        if stored is None or stored.revision != revision.digest or not stored.manifests:
            return source
        # The template may have been scaled since the revision was stored, which is no reason to write to a member.
        generation = dig(stored.manifests[0], "metadata", "annotations", names.TEMPLATE_GENERATION_ANNOTATION)
        return source._replace(template_digest=stored.template_digest, generation=generation)

    def _with_replicas(self, source: _Source, replicas: int | None) -> Object:
        if replicas is None or source.replicas in (None, replicas):
            return source.manifest
        if (source.revision, replicas) not in self._revised:
            revised = self._workload.interpreter(self._snapshot).revise(source.manifest, replicas)
            if revised == source.manifest:
                kind = self._workload.key.kind
                raise InterpreterError(f"its replicas cannot be set to {replicas}: {kind} needs a ReviseReplica script")
            self._revised[source.revision, replicas] = revised
        return self._revised[source.revision, replicas]
