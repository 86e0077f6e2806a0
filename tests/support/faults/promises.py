"""The promises, as pure rules over a `History`. Each yields a sentence for each breach.

Nothing is held against the product that an ordinary race could explain: wherever a time is uncertain, it is read in the
product's favour. The rules take the history for complete up to the state that they judge.
"""

from __future__ import annotations

import operator

from support.faults.history import HUB, Key

# A write may be on its way for this long when the engine learns of what would have stopped it.
IN_FLIGHT_SECONDS = 3
BINDINGS = ("ResourceBinding", "ClusterResourceBinding")


def breaches(history, state):
    for rule in rules_for(history, state):
        yield from rule(history, state)


def rules_for(history, state):
    if state.server != HUB:
        return _member_rules(history, state)
    if state.gone:
        return []
    if state.key.kind in BINDINGS:
        return [healthy_binding] if _says_healthy(state) and _subject(state) in history.steady else []
    if state.key not in history.steady:
        return []
    claims = {
        rolled_out_template: state.key.kind == "Deployment" and _is_rolled_out(state),
        complete_template: state.key.kind == "Job" and state.condition("Complete"),
        ready_wrapper: state.obj.get("wrapperIsReady"),
    }
    return [rule for rule, is_made in claims.items() if is_made]


def _member_rules(history, state):
    if (state.server, state.key) in history.foreign:
        return [foreign_untouched]
    if state.key not in history.steady:
        return []
    if state.is_removal and state.key in history.superseded:
        return [pruned_after_health]
    if state.is_removal:
        return [preserved_stays] if state.key in history.preserved else [removal_ordered, last_copy_stays]
    return [job_runs_once] if state.key.kind == "Job" and state.is_new else []


def foreign_untouched(history, state):
    if state.previous:
        yield f"the foreign {state.key} on {state.server} was {'deleted' if state.gone else 'changed'}"


def preserved_stays(history, removal):
    yield f"the preserved {removal.key} was deleted from {removal.server}"


def pruned_after_health(history, removal):
    later = (key for key, release in history.successors.items() if release > history.superseded[removal.key])
    copies = (copy for key in later for copy in history.copies(removal.server, key))
    if not any(_is_rolled_out(copy) and copy.created <= removal.seen for copy in copies):
        yield f"{removal.key} was pruned from {removal.server}, though no successor had been healthy there"


def removal_ordered(history, removal):
    if removal.server in history.steady[removal.key] and _is_wanted(history, removal):
        yield f"{removal.key} ({removal.version}) was deleted from {removal.server}, though no edit called for that"


def last_copy_stays(history, removal):
    if removal.listed or removal.key in history.dependencies or not _is_wanted(history, removal):
        return
    holders = [
        member
        for member in history.members
        if member != removal.server
        and any(copy.created <= removal.seen < copy.until for copy in history.copies(member, removal.key))
    ]
    requests = history.delete_requests[removal.server, removal.key.name]
    asked = max((time for time in requests if removal.created <= time <= removal.seen), default=removal.seen)
    if all(_is_known_down(history, member, asked, removal.seen) for member in holders):
        others = f"{', '.join(holders)} could not be reached" if holders else "no other member had one"
        yield f"the last live copy of {removal.key} ({removal.version}) was deleted from {removal.server}: {others}"


def _is_wanted(history, copy):
    """A copy of a deleted template may go even if a successor has the name, and so may a Job that has done its work."""
    templates = history.states(HUB, copy.key)
    deleted = {template.uid for template in templates if template.gone}
    if any(template.version == copy.version and template.uid in deleted for template in templates):
        return False
    return not _has_completed(history, copy.key, {copy.version}, 0)


def _is_known_down(history, member, earliest, latest):
    """Whether it was out of reach all that time, and no engine had cause to think otherwise."""
    outage = next((each for each in history.outages[member] if each.began <= earliest and latest <= each.ended), None)
    if outage is None:
        return False
    runs = [run for run in history.runs if run.began <= latest and earliest - IN_FLIGHT_SECONDS <= run.ended]
    if runs and all(run.began > outage.began for run in runs):
        return True
    since = earliest - IN_FLIGHT_SECONDS
    records = [each for each in history.states(HUB, Key("Cluster", "", member)) if each.until > since]
    records = [each for each in records if each.seen <= latest]
    was_recorded = bool(records) and records[0].seen <= since and not any(each.condition("Ready") for each in records)
    return outage.began <= since and was_recorded


def job_runs_once(history, copy):
    """Until the hub has heard of its end, a Job that is moved may rightly start elsewhere."""
    templates = [each for each in history.states(HUB, copy.key) if each.created <= copy.seen]
    others = (each for member in history.members for each in history.copies(member, copy.key) if each.uid != copy.uid)
    has_run = any(each.version == copy.version and each.condition("Complete") for each in others)
    if has_run and any(
        (template.uid, template.version) == (templates[-1].uid, copy.version)
        and template.condition("Complete")
        and template.seen < copy.created
        for template in templates
    ):
        yield f"{copy.key} ({copy.version}) had finished, and ran again on {copy.server}"


def healthy_binding(history, binding):
    key, uid = _subject(binding), binding.spec["resource"].get("uid")
    generation = binding.status.get("flotilla", {}).get("templateGeneration")
    # A ConfigMap has no generation, so any version of that object will do.
    templates = [each for each in history.states(HUB, key) if each.uid == uid and generation in (None, each.generation)]
    if not templates:
        return
    versions, made = {template.version for template in templates}, templates[0].created
    shares = {entry["clusterName"]: None for entry in binding.status.get("aggregatedStatus", ())}
    shares |= {target["name"]: target.get("replicas") for target in binding.spec.get("clusters", ())}
    # Only a binding that says so may count a member that still runs more than its share.
    fits = operator.ge if binding.condition("ScaleDownHeld") else operator.eq
    wrong = [name for name in shares if not _was_healthy(history, name, key, versions, made, shares[name], fits)]
    if wrong and not _has_completed(history, key, versions, made):
        yield f"the binding calls {key} ({templates[-1].version}) healthy, which it never was on {', '.join(wrong)}"


def rolled_out_template(history, template):
    def most_on(member):
        copies = _copies_since(history, member, template.key, {template.version}, template.created)
        return max((copy.status.get("updatedReplicas", 0) for copy in copies if _is_all_available(copy)), default=0)

    claimed, real = template.status["updatedReplicas"], sum(map(most_on, history.members))
    if claimed > real:
        yield f"the hub calls {template.key} ({template.version}) rolled out with {claimed} replicas, but {real} ran"


def complete_template(history, template):
    """A predecessor's run may count if it was still under way, but not if it had long ended."""
    ends = [
        copy.seen
        for member in history.members
        for copy in history.copies(member, template.key)
        if copy.version == template.version
        and copy.condition("Complete")
        and (copy.is_new or not copy.previous.condition("Complete"))
    ]
    if not any(end >= template.created - IN_FLIGHT_SECONDS for end in ends):
        yield f"the hub calls {template.key} ({template.version}) complete, though it completed on no member"


def ready_wrapper(history, template):
    key, versions = template.key, {template.version}
    if not any(_was_healthy(history, member, key, versions, template.created) for member in history.members):
        yield f"the ResourceTemplate calls {key} ({template.version}) ready, which it never was on any member"


def successful_wait(history, wait):
    if wrong := [
        name for name in wait.members if not _was_healthy(history, name, wait.key, {wait.version}, wait.began)
    ]:
        where = ", ".join(wrong)
        yield f"a wait for {wait.key} ({wait.version}) succeeded, though it was never healthy on {where} meanwhile"


def _subject(binding):
    resource = binding.spec["resource"]
    return Key(resource["kind"], resource.get("namespace", ""), resource["name"])


def _says_healthy(binding):
    """A status that is older than the spec says so, and claims nothing for the present targets."""
    return binding.condition("Healthy") and binding.status.get("schedulerObservedGeneration") == binding.generation


def _copies_since(history, member, key, versions, since):
    return [copy for copy in history.copies(member, key) if copy.version in versions and copy.until >= since]


def _has_completed(history, key, versions, since):
    if key.kind != "Job":
        return False
    copies = (copy for member in history.members for copy in _copies_since(history, member, key, versions, since))
    return any(copy.condition("Complete") for copy in copies)


def _was_healthy(history, member, key, versions, since, share=None, fits=operator.eq):
    copies = _copies_since(history, member, key, versions, since)
    if key.kind == "Deployment":
        return any(_is_rolled_out(copy) and (share is None or fits(copy.spec["replicas"], share)) for copy in copies)
    return bool(copies)


def _is_rolled_out(deployment):
    """As `kubectl rollout status` reads it."""
    return _is_all_available(deployment) and deployment.status.get("updatedReplicas", 0) >= deployment.spec["replicas"]


def _is_all_available(deployment):
    status = deployment.status
    counts = status.get("replicas", 0) <= status.get("updatedReplicas", 0) <= status.get("availableReplicas", 0)
    return counts and status.get("observedGeneration") == deployment.generation
