# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: reconcile
short_description: Bring the members in line with the hub, and their status back to it
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Runs the engine. It probes members, places templates, writes bindings and Works, applies and repairs copies,
    carries out pending deletions and failovers, and writes status back to the hub.
  - All state is on the hub, so a series of short runs reaches the same result as one long run, and a run may be killed
    at any moment.
  - It writes only under a Lease. Where another reconciler holds that, this one watches, and takes over if the other
    stops. Overlapping jobs are harmless.
  - In check mode it writes nothing, not even a Lease, contacts no member, and returns in RV(changes) what the hub's
    present state calls for. To find drift on members without repairing it, use M(flotilla.kube.audit).
  - In diff mode a real run shows the same preview, made just before it starts.
options:
  duration:
    description:
      - Run for this many seconds.
      - When unset, run until converged, that is, until all caches are in sync, every member has been probed, and
        nothing is queued. A member that is down, or a workload that keeps failing, does not prevent that; it is
        returned in RV(pending).
    type: float
  timeout:
    description: Without O(duration), fail if not converged after this many seconds.
    type: float
    default: 600
  clusters:
    description:
      - Probe and write to these members only. Placement and the hub's status still cover the whole fleet.
      - The default is every member.
    type: list
    elements: str
  agent_for:
    description:
      - Run as the agent of this pull member. It probes the member, applies its Works and reports on them, and leaves
        placement to a reconciler of the hub.
      - It reaches the member with O(member_kubeconfig), or as kubectl would, or with the pod's ServiceAccount.
      - An agent may not read enough of the hub for a preview, so it is skipped in check mode and shows no diff.
    type: str
  member_context:
    description: With O(agent_for), the member's context in O(member_kubeconfig). The default is the current context.
    type: str
  resync_interval:
    description: Seconds after which everything is compared again, whether or not an event was seen.
    type: float
    default: 300
  eviction_rate:
    description: The most workloads that fail over in a second.
    type: float
    default: 5
  confirm_deletions:
    description:
      - Carry out the deletions that are held with the condition C(DeletionHeld) or C(RemovalHeld), and hold none
        during this run.
      - Give it for one run, after you have checked that the missing templates are meant to be gone.
    type: bool
    default: false
  remove_residuals:
    description:
      - When a member's C(Ready) condition returns, it is searched for objects that this hub made and that nothing
        wants any more. They are returned in RV(pending) with the reason V(Residual). This option deletes them instead.
      - Each is checked again first. None is deleted on a member that has more than 20, and a Namespace,
        CustomResourceDefinition, PersistentVolumeClaim or PersistentVolume never is. M(flotilla.kube.audit) can
        remove those.
    type: bool
    default: false
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.engine
  - flotilla.kube.attributes
seealso:
  - module: flotilla.kube.workload
"""

EXAMPLES = r"""
- name: Converge once, as a scheduled job would
  flotilla.kube.reconcile:
    kubeconfig: hub.kubeconfig
  register: run

- name: Assert that nothing is left undone
  ansible.builtin.assert:
    that: run.pending == []

- name: Keep reconciling for an hour
  flotilla.kube.reconcile:
    kubeconfig: hub.kubeconfig
    duration: 3600
"""

RETURN = r"""
changes:
  description: What the hub's state calls for on members, as M(flotilla.kube.plan) returns it. At most 1000 entries.
  returned: in check mode and in diff mode
  type: list
  elements: dict
change_count:
  description: How many entries RV(changes) would have without its limit.
  returned: in check mode and in diff mode
  type: int
converged:
  description: Whether nothing was queued when the run ended.
  returned: when the engine ran
  type: bool
counts:
  description: What this run wrote. Leases and probe times are not counted.
  returned: when the engine ran
  type: dict
  contains:
    bindings:
      description: Bindings created, changed or deleted.
      type: int
    works:
      description: Works created, changed or deleted.
      type: int
    applied:
      description: Objects created or changed on members.
      type: int
    deleted:
      description: Objects deleted on members.
      type: int
    released:
      description: Objects that stay on members, and lost the ownership mark.
      type: int
    statuses:
      description: Writes of status to Works, bindings and templates.
      type: int
    clusters:
      description: Changes of a member's C(Ready) condition or taints.
      type: int
    evictions:
      description: Workloads that failed over.
      type: int
pending:
  description:
    - What has not converged, and why. At most 500 entries.
    - In check mode, it holds the objects that a member refuses, and would refuse again.
  returned: when the engine ran, and in check mode
  type: list
  elements: dict
  contains:
    object:
      description: The C(apiVersion), C(kind), C(namespace) and C(name) of the template or Work, if there is one.
      type: dict
    cluster:
      description: The member, if the entry is about one.
      type: str
    reason:
      description:
        - One word, such as V(ClusterNotReady), V(NoClusterFit), V(NotApplied), V(NotRemoved), V(Unclaimed),
          V(StatusNotStored) when what a member reports could not be written to the hub, V(NotObserved) when nobody
          has looked at a member since the task began, or V(NoBinding) for a Work whose binding is lost.
      type: str
    message:
      description: The cause.
      type: str
pending_count:
  description: How many entries RV(pending) would have without its limit.
  returned: when the engine ran
  type: int
lease_holder:
  description: Another reconciler that held the hub's Lease when the run ended, or null.
  returned: when the engine ran
  type: str
"""
