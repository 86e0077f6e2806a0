# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: workload
short_description: Run Kubernetes objects on the members, or remove them
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Stores templates, policies and interpreter customizations on the hub, and then converges them. It needs no daemon.
    Where a reconciler holds the hub's Lease, the task waits for that one to do the work.
  - Every object is checked, with a strict dry run on the hub, before any is written. One that is unchanged costs no
    write. A field that is removed from the source is removed from the template and its copies.
  - Namespaces that the objects need are created on the hub, and on members.
  - With O(name), the objects are an application. They are released in waves and stages as one, stay together, and are
    pruned when they leave the source. Without it, such an object stays until a task names it with O(state=absent).
  - The task reports a change if it wrote to the hub, or if the engine wrote a binding, a Work or an object on a member.
options:
  name:
    description:
      - Makes the task's objects the application of this name, which an Application in O(namespace) records.
      - With O(state=absent), it is all that is needed.
    type: str
    version_added: 0.2.0
  prune:
    description:
      - Whether what has left the application's source is removed from each member, once the new release is healthy
        there. Claims, volumes, Namespaces, CRDs and what is annotated C(flotilla.kube/prune=false) are released.
      - With V(false), such objects leave the application and go on as plain workloads, also under O(state=absent).
      - The default is V(true) with O(name).
    type: bool
    version_added: 0.2.0
  depends_on:
    description:
      - Applications that must be healthy on a member before a release of this one begins there.
      - Each is a name in O(namespace), or C(namespace/name).
    type: list
    elements: str
    version_added: 0.2.0
  restart_on_config_change:
    description:
      - Whether a change of one of the task's ConfigMaps or Secrets restarts the pods that refer to it, in its
        Deployments, StatefulSets and DaemonSets. Turning this on or off restarts them once.
    type: bool
    default: false
    version_added: 0.2.0
  namespace:
    description: The namespace of the application, and of each namespaced object that names none.
    type: str
    default: default
  placement:
    description:
      - Where the task's templates go. This short form writes one propagation policy for each template.
        With O(name), those in O(namespace) share one.
      - V({}) runs every template in full on every member.
      - The policies have priority 1000 and preempt, so they take their templates over from ordinary policies.
      - When unset, the policies in the task or on the hub decide, including one that an earlier O(placement) wrote.
        That one is deleted when the task holds a policy that selects its template.
      - O(state=absent) deletes the policies that were written for the templates, whether or not this is given.
    type: dict
    suboptions:
      clusters:
        description: The members that may be used. The default is all. A name that is no member's is an error.
        type: list
        elements: str
      exclude:
        description: Members that must not be used.
        type: list
        elements: str
      labels:
        description: Use only members that have all these labels.
        type: dict
      weights:
        description:
          - Divides replicas among the named members, in proportion to these whole numbers.
          - A member that has weight 0, or is not named, gets nothing. Objects without replicas go to all others.
        type: dict
      divide:
        description:
          - Divides replicas among the members. With neither this nor O(placement.weights), each runs all of them.
        type: str
        choices:
          evenly: In equal shares.
          by_capacity: In proportion to how many replicas each member has room for.
          packed: On as few members as have room.
      failover:
        description: When a workload is moved to another member. By default, it never is.
        type: list
        elements: str
        choices:
          cluster: When its member stays unreachable or not ready.
          application: When it stays unhealthy for five minutes.
      propagate_deps:
        description:
          - Whether the ConfigMaps, Secrets, ServiceAccounts and claims that a workload refers to follow it, also when
            they are not in this task.
          - The default is V(true) with application failover, which needs it, and otherwise V(false).
        type: bool
      conflict_resolution:
        description: What to do when a member already has the object, and this hub did not make it.
        type: str
        choices:
          abort: Leave it alone, and report it.
          overwrite: Adopt it.
        default: abort
      preserve_on_deletion:
        description: Whether members keep their copies when the template is deleted.
        type: bool
        default: false
      stay_on_drain:
        description:
          - Whether the objects stay on a member that is drained, and are still sent to one that is cordoned.
          - Set it for add-ons that a member needs for as long as it is one.
        type: bool
        default: false
      rollout:
        description:
          - Stages for each change, as in a policy's C(spec.flotilla.rollout). With O(name), they apply to the whole
            application, and otherwise to each object by itself.
        type: dict
        version_added: 0.2.0
      spec:
        description:
          - Any other fields of a PropagationPolicy's C(spec), except C(resourceSelectors).
          - They are merged last. Mappings merge, null removes a field, and anything else replaces it.
        type: dict
  recreate:
    description:
      - Whether a copy is deleted and made again if its member refuses the change as immutable, and a dry run there has
        shown that the new object is valid. Claims, volumes, Namespaces and CRDs never are.
      - It gives each template the annotation C(flotilla.kube/recreate), unless that has its own.
    type: bool
    default: false
    version_added: 0.2.0
  state:
    description:
      - V(absent) deletes the objects from the hub, and their copies from the members. Only their names count.
      - It also confirms a deletion that the engine holds back, even if the template is already gone.
      - A Namespace or a CRD that still holds anything else is kept, with a warning and an entry in RV(pending).
        Otherwise it is deleted. On a member where it holds preserved objects, or any that the hub did not make, it is
        released instead, with a warning.
    type: str
    choices: [present, absent]
    default: present
  wait:
    description:
      - Wait until the task's templates and their dependencies are healthy on every member that should have them, or
        with O(state=absent) until their copies are gone. Fail, with the cause for each member, if they are not.
      - A Job must have completed, unless it is suspended.
      - A copy that is progressing is waited for. The first that has failed, such as a Deployment past its own progress
        deadline or a change that a member refuses as invalid, ends the wait, unless application failover may still
        move it.
      - A task that holds only policies waits for the workloads that those select.
      - A template that no policy selects fails at once, unless it is a dependency or a Namespace.
      - A staged rollout is followed stage by stage, also while it waits for approval. If it is halted or rolled back,
        the task fails with the cause.
      - Without it, the task ends when the engine has done what it can, and warns of what is pending.
    type: bool
    default: false
  wait_timeout:
    description: The timeout, in seconds, for running the engine, with or without O(wait).
    type: float
    default: 300
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.sources
  - flotilla.kube.renderers
  - flotilla.kube.engine
  - flotilla.kube.attributes
seealso:
  - module: flotilla.kube.workload_info
  - module: flotilla.kube.work
  - module: flotilla.kube.reconcile
"""

EXAMPLES = r"""
- name: Run the shop, two thirds of it in Amsterdam
  flotilla.kube.workload:
    name: shop
    src: shop/
    namespace: shop
    placement:
      weights: {ams-1: 2, fra-1: 1}
      failover: [cluster]
    wait: true

- name: Give every European member the same settings
  flotilla.kube.workload:
    template: settings.yml.j2
    placement:
      labels: {geo: eu}

- name: Store templates together with policies of their own
  flotilla.kube.workload:
    src:
      - search/deployment.yml
      - search/propagation-policy.yml
      - search/override-policy.yml

- name: Remove the shop everywhere
  flotilla.kube.workload:
    name: shop
    namespace: shop
    state: absent
    wait: true
"""

RETURN = r"""
application:
  description:
    - The application's C(namespace) and C(name), the C(revision) and C(phase) of its release as in
      M(flotilla.kube.rollout_info), whether it is C(healthy), its C(health_state), and a C(message) that says why.
  returned: when the engine ran, with O(name) and O(state=present)
  type: dict
  version_added: 0.2.0
hub_changes:
  description: What the task wrote to the hub, or in check mode would write. At most 500 entries.
  returned: always
  type: list
  elements: str
  sample: [create Deployment shop/web on hub]
hub_change_count:
  description: How many entries RV(hub_changes) would have without its limit.
  returned: always
  type: int
workloads:
  description:
    - The state of the task's templates and their dependencies, and of other workloads that its policies govern. Each
      entry is as returned by M(flotilla.kube.workload_info).
    - Those that are not healthy come first. The list is cut at 300 kB, so that AWX keeps the result.
  returned: when the engine ran
  type: list
  elements: dict
workload_count:
  description: How many entries RV(workloads) would have without its limit.
  returned: when the engine ran
  type: int
changes:
  description:
    - What the engine would create, change or delete on each member, as previewed before anything was written. That
      includes other workloads that move, and whatever else is pending on the hub.
    - At most 1000 entries.
  returned: in check mode and in diff mode
  type: list
  elements: dict
  contains:
    cluster:
      description: The member.
      type: str
    action:
      description:
        - V(create), V(update), V(delete), or V(release) for a copy that stays and is no longer managed.
        - In check mode also V(replace), for one that is deleted and made again.
      type: str
    object:
      description: Its C(apiVersion), C(kind), C(namespace) and C(name).
      type: dict
    delay:
      description: Why the change cannot be made at once, if that is so.
      type: str
    refusal:
      description: Why the member refused it in a dry run.
      returned: in check mode, if it did
      type: str
change_count:
  description: How many entries RV(changes) would have without its limit.
  returned: in check mode and in diff mode
  type: int
converged:
  description: Whether the engine had done all that it could for these workloads.
  returned: when the engine ran
  type: bool
counts:
  description: What the engine wrote in this task, as returned by M(flotilla.kube.reconcile).
  returned: when the engine ran
  type: dict
pending:
  description:
    - What has not converged, and why, as returned by M(flotilla.kube.reconcile). At most 500 entries.
    - Further reasons are V(Outranked) for a O(placement) that another policy overrules, V(Occupied) for a Namespace or
      CRD that is kept, V(NoMatch) for a WorkloadRebalancer's unknown workload or a wait for policies that select
      nothing, and V(NotDeleted).
    - In check mode, it holds the task's objects that a member would refuse, or that none would take. With O(wait), a
      refusal that is final fails the task.
  returned: when the engine ran, and in check mode with O(state=present)
  type: list
  elements: dict
pending_count:
  description: How many entries RV(pending) would have without its limit.
  returned: when the engine ran
  type: int
lease_holder:
  description: Another reconciler that held the hub's Lease when the task ended, or null.
  returned: when the engine ran
  type: str
"""
