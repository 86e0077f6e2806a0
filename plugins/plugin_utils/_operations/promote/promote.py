"""Brings an object that runs on a member under the hub: checks, marks it adoptable, stores templates, runs the engine.

In that order a reconciler never meets a template that it may not adopt, and a rerun finds each step done or undone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..._api.errors import InvalidInput
from ..._api.field_errors import explain
from ..._api.kinds.applications import owner_of
from ..._api.manifests import Manifest
from ..._api.objects import Object, ObjectKey, is_terminating, reference_to
from ..._engine import EngineStatus, Pending
from ..._fleet.member_credentials import MemberCredentials
from ..._interpreters.lua import LuaPool
from ..._kube.client import Client
from ..._planning.member.local_metadata import installer_of
from ..._planning.promotion.checks import gained, policy_to_write, why_not_in_place
from ..._planning.selection.generated_policy import policy_key
from ..._planning.simulation.planner import OfflinePlanner
from ..preview import Preview, preview
from ..requests.batch import gather_or_cancel
from ..requests.recorder import ChangeRecorder
from ..run.runner import Runner, RunResult, unfinished_unless
from ..run.scope import AffectedWorkloads
from ..snapshot import HubSnapshot, read_hub
from ..storage.mixed import open_storage
from ..workload.apply import ApplyPlan, prepare, store
from .classify import Candidate, Classification, Classifier, PromotionState
from .handover import Handover, WouldChange
from .source_cluster import SourceCluster


@dataclass(frozen=True, slots=True)
class Promotion:
    """The plan for a promotion, checked and with nothing written yet."""

    classifications: Mapping[ObjectKey, Classification]
    """The first is for the object that was named."""
    handovers: Sequence[Handover] = ()
    apply_plan: ApplyPlan | None = None

    @property
    def warnings(self) -> Iterator[str]:
        for key, reason in _skipped(self.classifications).items():
            yield f"The dependency {key} is left out: {reason}."
        for handover in self.handovers:
            if tool := installer_of(handover.live):
                yield f"{ObjectKey.of(handover.live)} was installed by {tool}. From now on the hub undoes its changes."


def _skipped(classifications: Mapping[ObjectKey, Classification]) -> dict[ObjectKey, str]:
    return {key: each.reason for key, each in classifications.items() if each.state is PromotionState.SKIPPED}


async def prepare_promotion(
    hub: Client, origin: SourceCluster, live: Object, access: MemberCredentials, lua: LuaPool, *, dependencies: bool
) -> Promotion:
    contents = await read_hub(hub)
    planner = contents.planner(lua, contents.clock())
    classifier = Classifier(origin, contents.identity, planner)
    await classifier.gather(live, dependencies=dependencies)
    preparation = _Preparation(hub, origin, contents, planner, ObjectKey.of(live), classifier.classifications)
    return await preparation.run(classifier.to_adopt, access, dependencies=dependencies)


@dataclass(slots=True)
class _Preparation:
    hub: Client
    origin: SourceCluster
    contents: HubSnapshot
    planner: OfflinePlanner
    main: ObjectKey
    classifications: Mapping[ObjectKey, Classification]
    present: Mapping[ObjectKey, Object] = field(default_factory=dict)

    async def run(self, candidates: Sequence[Candidate], access: MemberCredentials, *, dependencies: bool) -> Promotion:
        if (main := self.classifications[self.main]).state is PromotionState.SKIPPED:
            self._refuse([f"{self.main}: {main.reason}"])
        if not candidates:
            return Promotion(self.classifications)
        storage = await open_storage(self.hub, access)
        self.present = await storage.read((candidate.resource, candidate.key) for candidate in candidates)
        objects = (obj for candidate in candidates for obj in self._to_store(candidate, dependencies))
        manifests = [Manifest(f"from {self.origin.name}", obj) for obj in objects]
        apply_plan = await prepare(self.hub, manifests, "", None, access)
        previewed = await preview(self.hub, apply_plan.foreseen, apply_plan.deleted)
        checked = await gather_or_cancel(lambda candidate: self._handover(candidate, previewed), candidates)
        errors = [error for error in checked if isinstance(error, str)]
        self._refuse([*errors, *self._unexpected_dependencies(previewed)])
        return Promotion(self.classifications, [each for each in checked if isinstance(each, Handover)], apply_plan)

    def _refuse(self, errors: Sequence[str]) -> None:
        """Raises if there is any error."""
        if errors:
            outcome = f"{self.main} cannot be promoted from {self.origin.name}. Nothing was written."
            raise InvalidInput(f"{outcome}\n{explain(errors)}")

    def _to_store(self, candidate: Candidate, dependencies: bool) -> Iterator[Object]:
        """A template that the hub has is never written: other members may run it."""
        stored = self.present.get(candidate.key)
        if stored is None:
            yield candidate.template
        policy = policy_to_write(
            stored or candidate.template,
            self.origin.name,
            self.contents.objects.get(policy_key(candidate.key)),
            governed=stored is not None and self.planner.snapshot.policies.select(stored) is not None,
            brings_dependencies=dependencies and candidate.key == self.main,
        )
        if policy:
            yield policy

    async def _handover(self, candidate: Candidate, previewed: Preview) -> Handover | str:
        key, cluster, resource = candidate.key, self.origin.name, candidate.resource
        if key in self.present and is_terminating(self.present[key]):
            return f"{key}: the hub's template of this name is being deleted, and would take it along"
        # A dependency may follow the workload to where that already is.
        allowed = None if key in self.present else {cluster, *self.planner.binding_index.works.get(self.main, ())}
        outcome = previewed.outcomes.get(key)
        if why := why_not_in_place(outcome, cluster, allowed):
            if (owner := owner_of(self.present.get(key))) and outcome and cluster not in outcome.works:
                advice = f"First add {cluster} to the placement of {owner.key}, in its own task and without wait"
                return f"{key}: {why.removesuffix('.')}. {advice}"
            return f"{key}: {why}"
        work = previewed.outcomes[key].works[cluster]
        if (version := work.manifests[0]["apiVersion"]) != resource.api_version:
            return f"{key}: the hub has it as {version}; give that as api_version"
        if candidate.autoscaled and not work.retain_replicas:
            return f"{key}: an autoscaler scales it, and the hub would undo that; {self._advice_on_scaling(key)}"
        interpreter = self.planner.snapshot.interpreters.of(resource.api_version, resource.kind)
        handover = Handover(self.origin.client, resource, candidate.live, work, interpreter, self.contents.identity.id)
        try:
            await handover.run(dry_run=True)
        except WouldChange as error:
            return f"{key}: {error}{self._causes(candidate)}"
        return handover

    def _advice_on_scaling(self, key: ObjectKey) -> str:
        if key in self.present:
            return "give the template on the hub the label resourcetemplate.karmada.io/retain-replicas=true"
        return "store its kind's CustomResourceDefinition, or a customization that reads its replicas, on the hub"

    def _causes(self, candidate: Candidate) -> str:
        stored = self.present.get(candidate.key)
        causes = ["the template of this name that the hub already has"] if stored else []
        causes += (str(policy.ref) for policy in self.planner.snapshot.overrides.matching(stored or candidate.template))
        return f"; see {' and '.join(causes)}" if causes else ""

    def _unexpected_dependencies(self, previewed: Preview) -> Iterator[str]:
        """The hub's namesakes of the dependencies that are left out would follow the workload to its pods."""
        following = previewed.about([self.main]).outcomes.keys() - self.classifications.keys()
        left_out = dict.fromkeys(sorted(following), "it is not being promoted")
        left_out |= _skipped(self.classifications)
        for key, reason in left_out.items():
            outcome = previewed.outcomes.get(key)
            if outcome and self.origin.name in gained(outcome):
                yield f"{key}: {reason}, but the hub has a template of this name and would send it"


async def hand_over(promotion: Promotion, recorder: ChangeRecorder) -> None:
    for handover in promotion.handovers:
        key = ObjectKey.of(handover.live)
        try:
            if not recorder.check_mode:
                await handover.run(dry_run=False)
        except WouldChange as error:
            raise InvalidInput(f"{key} changed while it was being promoted: {error}. Run this again.") from error
        recorder.note(f"hand over {key} on {handover.member.name}")
    if promotion.apply_plan:
        await store(promotion.apply_plan, recorder)


async def await_adoption(runner: Runner, handovers: Sequence[Handover]) -> RunResult:
    """Runs the engine, or watches the one that holds the Leases, until the member has applied each Work."""
    async with runner.start() as run:
        status = run.status
        affected = AffectedWorkloads(status, (ObjectKey.of(handover.live) for handover in handovers), ())
        await run.run_until(lambda: unfinished_unless(affected.has_settled()) or _not_adopted(status, handovers))
        awaited = list(_not_adopted(status, handovers))
        pending = awaited + status.pending_for(affected.own())
        return run.result(not awaited, pending, pending if awaited else (), about=affected.own())


def _not_adopted(status: EngineStatus, handovers: Sequence[Handover]) -> Iterator[Pending]:
    for handover in handovers:
        work = status.binding_index.works.get(ObjectKey.of(handover.live), {}).get(handover.work.cluster)
        if not (work and work.applied and status.has_seen(work)):
            yield Pending("NotAdopted", "it is not adopted yet", handover.work.cluster, reference_to(handover.live))
