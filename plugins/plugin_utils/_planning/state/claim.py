"""Step one of a plan: finds which policy claims a template, and what its interpreter says of it."""

from dataclasses import dataclass, replace

from ..._api.conditions import Condition, ConditionType
from ..._api.kinds.applications import owner_of
from ..._api.kinds.placement import Placement
from ..._api.kinds.policies import PolicyRef, PropagationPolicy
from ..._api.kinds.policy_spec import PolicySpec
from ..._api.managed_fields import field_entries
from ..._api.objects import Object, ObjectKey, digest
from ..._api.times import parse_time
from ..._interpreters.interpreter import Interpreter, InterpreterError, Replicas
from .snapshot import Snapshot, Workload

_UNDIVIDED = (
    "it was placed before its replicas were known, so every member runs all of them: "
    "rebalance it, or change its placement, to divide them"
)


@dataclass(frozen=True, slots=True)
class Claim:
    """The policy that governs a template, and the spec that is in force."""

    policy: PolicyRef | None
    policy_spec: PolicySpec
    activated_for: str = ""
    hold: Condition | None = None
    """Why the workload must stay as it is, with its last rendering."""
    in_doubt: bool = False
    warnings: tuple[str, ...] = ()
    priority_class: str | None = None
    """None where the binding keeps the priority that it has."""

    @property
    def placement(self) -> Placement:
        return self.policy_spec.placement


@dataclass(frozen=True, slots=True)
class Interpretation:
    """What a template's interpreter says of it: its manifest, replicas and dependencies."""

    manifest: Object
    """The template as members get it, before replicas and overrides."""
    digest: str
    replicas: Replicas | None = None
    components: tuple[Object, ...] = ()
    dependencies: tuple[Object, ...] = ()
    revision: str = ""
    """A digest that scaling does not change; known only where application failover or a rollout needs it."""
    error: str = ""
    """Set when the interpreter failed, and then nothing after `digest` is known."""

    @property
    def requirements(self) -> Object | None:
        return self.replicas.requirements if self.replicas else None


def resolve(workload: Workload, template: Object, snapshot: Snapshot) -> tuple[Claim, Interpretation]:
    """May run Lua."""
    interpreter = workload.interpreter(snapshot)
    manifest = interpreter.prune(template)
    interpretation = Interpretation(manifest, digest(manifest))
    claim = _claim(workload, template, interpretation, snapshot)
    # A rollout that has failed outlives the policy's strategy.
    is_staged = owner_of(template) is not None or (
        workload.binding is not None and workload.binding.progress is not None
    )
    try:
        replicas = interpreter.replicas(template)
        if replicas and replicas.from_catalog and _stays_whole(workload, claim):
            replicas = None
            claim = replace(claim, warnings=claim.warnings + ((_UNDIVIDED,) if claim.placement.divided else ()))
        interpretation = replace(interpretation, replicas=replicas)
        return claim, _interpret(interpreter, template, interpretation, claim.policy_spec, is_staged=is_staged)
    except InterpreterError as error:
        return claim, replace(interpretation, replicas=None, error=str(error))


def _stays_whole(workload: Workload, claim: Claim) -> bool:
    """An upgrade that learns of a kind's replicas must not by itself scale copies down, or delete any."""
    binding = workload.binding
    if not any(work.replicas is None and not work.dependency for work in workload.works.values()):
        return False
    if binding is None:
        return True
    is_placed = binding.placed_for in ("", claim.policy_spec.placement_digest)
    return binding.replicas is None and is_placed and binding.rebalance_request in ("", binding.rebalanced_at)


def _interpret(
    interpreter: Interpreter,
    template: Object,
    interpretation: Interpretation,
    policy_spec: PolicySpec,
    *,
    is_staged: bool,
) -> Interpretation:
    replicas = interpretation.replicas
    dependencies = interpreter.dependencies(template) if policy_spec.propagate_deps else []
    revision = ""
    if policy_spec.failover.application or policy_spec.rollout or is_staged:
        revision = digest(interpreter.revise(interpretation.manifest, 1) if replicas else interpretation.manifest)
    return replace(
        interpretation,
        components=tuple(interpreter.components(template)),
        dependencies=tuple(dependency.to_json() for dependency in dependencies),
        revision=revision,
    )


def _claim(workload: Workload, template: Object, interpretation: Interpretation, snapshot: Snapshot) -> Claim:
    binding = workload.binding
    former = binding.claim if binding else None
    if binding and former and _awaits_restore(workload, snapshot):
        message = f"the binding was restored without its policy, {former}; restore that too, or rebalance the workload"
        hold = Condition(ConditionType.CLAIMED, False, "PolicyNotRestored", message)
        return replace(_as_before(workload, former, hold), in_doubt=True)
    policy = snapshot.policies.select(template, former)
    if policy is None and former and _may_be_retired(template, snapshot):
        return _as_before(workload, former, None)
    if policy is None:
        message = "no policy selects the template, so its copies keep their last rendering"
        return _as_before(workload, None, Condition(ConditionType.CLAIMED, False, "Unclaimed", message))
    if missing := [
        name for name in policy.dependent_overrides if not snapshot.overrides.exists(policy.ref.namespace, name)
    ]:
        message = f"{policy.ref} waits for the override policies {', '.join(missing)}"
        return _as_before(workload, policy.ref, Condition(ConditionType.CLAIMED, False, "MissingOverrides", message))
    warnings = policy.warnings + _idle_weights(policy, snapshot)
    claim = Claim(policy.ref, policy.spec, warnings=warnings, priority_class=policy.priority_class)
    return _lazily(claim, policy, workload, template, interpretation) if policy.lazy else claim


def _may_be_retired(template: Object, snapshot: Snapshot) -> bool:
    """What leaves an application often leaves its policy too, and yet needs a place, also in a rollback."""
    owner = owner_of(template)
    application = snapshot.applications.get(owner) if owner else None
    entry = application.by_key.get(ObjectKey.of(template)) if application else None
    return bool(application and entry and (entry.retired or application.storing))


def _idle_weights(policy: PropagationPolicy, snapshot: Snapshot) -> tuple[str, ...]:
    """Most likely a misspelt name, which spreads the workload over every cluster."""
    weights, clusters = policy.spec.placement.weights, snapshot.clusters.values()
    if not weights or any(weight.target.matches(cluster) for weight in weights for cluster in clusters):
        return ()
    return (f"the staticWeightList of {policy.ref} matches no cluster, so all that fit get equal shares",)


def _awaits_restore(workload: Workload, snapshot: Snapshot) -> bool:
    """A policy that a partial restore left out must not hand its workloads to the next best one."""
    binding = workload.binding
    if binding is None or binding.claim is None or binding.rebalance_request != binding.rebalanced_at:
        return False
    return workload.restored and snapshot.policies.get(binding.claim) is None


def _as_before(workload: Workload, policy: PolicyRef | None, hold: Condition | None) -> Claim:
    binding = workload.binding
    policy_spec = binding.policy_spec if binding else PolicySpec()
    return Claim(policy, policy_spec, binding.activated_for if binding else "", hold)


def _lazily(
    claim: Claim, policy: PropagationPolicy, workload: Workload, template: Object, interpretation: Interpretation
) -> Claim:
    """A lazy policy takes effect with the template's next change."""
    binding = workload.binding
    if binding and binding.activated_for:
        changed = binding.activated_for != interpretation.digest
    elif rendered := {work.template_digest for work in workload.works.values()}:
        changed = interpretation.digest not in rendered
    else:
        changed = not _predates(template, policy)
    if changed:
        return replace(claim, activated_for=interpretation.digest)
    hold = None
    if binding is None or not (binding.placed_for or binding.policy_spec == claim.policy_spec):
        message = f"{policy.ref} is lazy, and takes effect when the template next changes"
        hold = Condition(ConditionType.CLAIMED, False, "AwaitingChange", message)
    return replace(
        _as_before(workload, policy.ref, hold), activated_for=interpretation.digest, warnings=policy.warnings
    )


def _predates(template: Object, policy: PropagationPolicy) -> bool:
    edits = [entry.get("time") for entry in field_entries(template) if entry.get("subresource") != "status"]
    last_edit = parse_time(max(filter(None, [template["metadata"].get("creationTimestamp"), *edits]), default=None))
    return last_edit is not None and policy.created is not None and last_edit < policy.created
