# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: audit
short_description: Compare the hub with what the members really hold
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Lists every kind on every member, and compares what it finds with the hub's plans. It trusts no stored status.
  - A pull member is the exception. It is judged by what its agent has reported within O(agent_max_age), and is not
    searched for residuals.
  - Each workload gets a verdict, which in an outage tells those that have failed over from those in trouble.
  - It writes nothing and takes no Lease, unless O(repair) is set.
  - While a reconciler holds a Lease, it looks again after O(recheck_after) seconds, and reports only what has
    not moved.
  - It also reads a Karmada control plane and its push members, without O(repair); see C(docs/karmada.md).
  - The collection's C(docs/recovery.md) gives the cause and the fix of each finding.
options:
  clusters:
    description:
      - Read, and repair on, these members only. The default is every member.
    type: list
    elements: str
  fail_on:
    description:
      - Fail if there is a finding of one of these types, or with V(any), of any type.
      - With O(repair), only what the repair leaves counts.
    type: list
    elements: str
    default: []
    choices:
      - any
      - Unreachable
      - Rejected
      - Missing
      - Drifted
      - Residual
      - StuckDeletion
      - StuckBinding
      - OrphanWork
      - StaleStatus
      - Unclaimed
  recheck_after:
    description: Seconds that a running reconciler is given to carry out a change, before that counts as a finding.
    type: float
    default: 5
  agent_max_age:
    description:
      - Seconds for which the reports of a pull member's agent count. After that the member is V(Unreachable), and its
        copies are V(Unknown).
      - Raise it for an agent that runs on a schedule.
    type: float
    default: 60
    version_added: 0.2.0
  drill:
    description:
      - Also take each cluster, zone, region or provider down on paper, in this order, and return RV(drills).
      - They cover the whole fleet whatever O(clusters) is, start from the hub as it was before any repair, and are no
        findings. For every workload's fate, use M(flotilla.kube.plan).
    type: list
    elements: str
    default: []
    choices: [cluster, zone, region, provider]
    version_added: 0.2.0
  drill_timeout:
    description: Seconds after which no further drill begins. The result says which were skipped.
    type: float
    default: 30
    version_added: 0.2.0
  repair:
    description:
      - Run the engine until it has converged, delete the residuals, and audit again.
      - Each residual is checked again on the hub and on the member, and no object is deleted that was not counted
        against O(max_deletions) first. A held deletion stays held.
    type: bool
    default: false
  max_deletions:
    description:
      - If the repair would delete more objects on members than this, it changes nothing at all, and fails.
      - Deletions that are already pending on the hub count too.
    type: int
    default: 20
  remove_orphans:
    description:
      - Let the repair remove each V(OrphanWork) on a member, and its copy.
      - A hub that was restored in part has such Works for workloads that are still needed. Check that first.
    type: bool
    default: false
  remove_protected_kinds:
    description:
      - Let the repair delete a Namespace, CustomResourceDefinition, PersistentVolumeClaim or PersistentVolume, and so
        all that it contains.
    type: bool
    default: false
  timeout:
    description: The timeout, in seconds, for the run of the engine that a repair makes.
    type: float
    default: 600
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.engine
  - flotilla.kube.attributes
notes:
  - O(probe_interval) and O(failure_threshold) apply only to the run of the engine that a repair makes.
  - The lists in the result are cut to keep it under AWX's limit of 700 kB. The counts are always complete.
seealso:
  - module: flotilla.kube.reconcile
"""

EXAMPLES = r"""
- name: Fail if anything is missing, changed or left behind
  flotilla.kube.audit:
    kubeconfig: hub.kubeconfig
    fail_on: [Missing, Drifted, Residual, Unreachable]

- name: See what a repair would delete
  flotilla.kube.audit:
    kubeconfig: hub.kubeconfig
    repair: true
  check_mode: true
  register: preview

- name: Repair one member, and assert that nothing remains
  flotilla.kube.audit:
    kubeconfig: hub.kubeconfig
    clusters: [ams-1]
    repair: true
    max_deletions: 50
    fail_on: any
"""

RETURN = r"""
findings:
  description:
    - What is wrong, by type and then by object.
    - After a repair, what remains. In check mode nothing is repaired, so all are here.
  returned: when the hub could be read
  type: list
  elements: dict
  contains:
    type:
      description: One of the types in O(fail_on).
      type: str
      sample: Drifted
    cluster:
      description: The member, or null for a finding about the hub's own records.
      type: str
    object:
      description: Its C(apiVersion), C(kind), C(namespace), which may be null, and C(name).
      type: dict
    message:
      description: What is wrong, and the cause where it is known.
      type: str
    link:
      description: For V(StaleStatus), which is behind, of V(cluster), V(work), V(binding) and V(template).
      type: str
    differences:
      description:
        - For V(Drifted) and V(StaleStatus), up to ten fields, each with C(path), C(expected) and C(actual).
        - An absent field is null, a long value is cut, and a Secret's values are masked.
      type: list
      elements: dict
      sample: [{path: spec.replicas, expected: 2, actual: 9}]
finding_count:
  description: How many findings there are.
  returned: when the hub could be read
  type: int
summary:
  description: How many findings there are of each type.
  returned: when the hub could be read
  type: dict
grid:
  description: The health of each workload on each member, judged from the member's own object.
  returned: when the hub could be read
  type: dict
  contains:
    clusters:
      description:
        - The audited members, each with C(name), C(reachable), and C(down) if the hub also says that it is not ready.
        - C(source) is V(member), or V(agent) for a pull member. That is reachable while its agent's reports count, and
          has their C(age) in seconds, or null if there are none.
      type: list
      elements: dict
    workloads:
      description: Worst first, by their verdict.
      type: list
      elements: dict
      contains:
        object:
          description: As in RV(findings[].object).
          type: dict
        application:
          description: The application that holds it, as C(namespace/name), or null.
          type: str
        verdict:
          description:
            - V(InTrouble), V(Stranded), V(Unknown), V(Degraded), V(FailedOver) or V(Sound).
            - C(docs/recovery.md) defines them.
          type: str
        message:
          description: The reason for the verdict.
          type: str
        findings:
          description: The types of its findings that belong to no cell.
          type: list
          elements: str
        clusters:
          description:
            - By member, C(state), C(replicas) and the types of the C(findings) there.
            - The state is V(Healthy), V(Unhealthy), V(Unknown), V(Missing), V(Suspended) or V(Unwanted).
            - A copy that is not healthy, or that has a reason, also has C(health_state) and C(health_reason), as in
              M(flotilla.kube.workload_info).
            - A copy that an agent has reported has the C(age) of that report, in seconds.
          type: dict
    workload_count:
      description: How many workloads there are.
      type: int
    sound_count:
      description: How many of them are healthy everywhere, and have no finding.
      type: int
    verdicts:
      description: How many of them have each verdict.
      type: dict
applications:
  description:
    - Worst first, each with C(namespace), C(name), C(revision), its rollout's C(phase), C(workload_count) and
      C(sound_count).
    - C(verdict) and C(message) are those of its worst workload, unless its release has failed or lacks an object.
  returned: when the hub could be read
  type: list
  elements: dict
application_count:
  description: How many applications there are.
  returned: when the hub could be read
  type: int
causes:
  description:
    - Why copies do not run, by their pods. Equal causes are one entry, and the most widespread comes first.
    - Each has C(reason), C(message), the number of C(pods), the C(clusters), C(object_count), and the first three
      C(objects).
  returned: when the hub could be read
  type: list
  elements: dict
cause_count:
  description: How many different causes there are.
  returned: when the hub could be read
  type: int
drills:
  description: A summary of the outage drills; see C(docs/drills.md).
  returned: with O(drill)
  type: dict
  contains:
    outages:
      description:
        - Worst first, each with C(scope), C(name), the members that are C(down), C(stranded_count), C(degraded_count),
          C(moved_count), C(full_count), and the first three survivors that are C(full).
        - Each of its C(reasons) has a C(fate), a C(reason), the first few C(workloads), and the first one's C(message).
      type: list
      elements: dict
    outage_count:
      description: How many outages were drilled.
      type: int
    stranding_count:
      description: How many of them would strand a workload.
      type: int
    skipped_count:
      description: How many more were not drilled within O(drill_timeout).
      type: int
    notes:
      description: What the drills leave out.
      type: list
      elements: str
repaired:
  description: The findings of the first audit that are gone. In check mode, those that the repair would take on.
  returned: with O(repair)
  type: list
  elements: dict
repaired_count:
  description: How many findings were repaired.
  returned: with O(repair)
  type: int
deletions:
  description: What was counted against O(max_deletions), each with C(cluster) and C(object).
  returned: with O(repair)
  type: list
  elements: dict
deletion_count:
  description: How many deletions were counted.
  returned: with O(repair)
  type: int
hub_id:
  description: The hub's ID, which is in the ownership mark of its objects. V(karmada) for Karmada.
  returned: when the hub could be read
  type: str
time:
  description: When the hub was read.
  returned: when the hub could be read
  type: str
lease_holder:
  description: A reconciler that held a Lease during the audit, or null.
  returned: when the hub could be read
  type: str
"""
