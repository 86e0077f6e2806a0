# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: plan
short_description: Say where workloads would go and why, and write nothing
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Gives each selected template's clusters, the reason for which each cluster was or was not chosen, and the manifest
    that each member would get. It runs the engine's own planning.
  - Against a hub, the given objects are planned as if they were stored there. They pass the checks and dry runs of
    M(flotilla.kube.workload), which add the server's defaults and need the right to store them. Each change is then
    dry-run on its member, if that can be reached.
  - Against a Karmada control plane, it shows what the engine would do after a takeover. No dry run is sent there, so
    the given objects get no server's defaults.
  - With O(offline), the given objects are all that there is, so they must include the Clusters.
  - The values of Secrets are masked.
options:
  drill:
    description:
      - Once the plan is carried out, take each cluster, zone, region or provider down in turn, and return RV(drills).
        This too is only planned; see the collection's C(docs/drills.md).
      - Against a hub it covers all of its workloads, whichever objects are given, and needs the right to read them.
      - It fails if no Cluster has the field.
    type: str
    choices: [cluster, zone, region, provider]
    version_added: 0.2.0
  member_kubeconfig:
    description: As in M(flotilla.kube.workload), for dry runs on members joined with C(credentials=local).
    type: raw
    version_added: 0.2.0
  name:
    description:
      - Plan the objects as the next release of this application, with what that would prune.
      - Offline, it is only the name of a chart's release.
    type: str
    version_added: 0.2.0
  restart_on_config_change:
    description: As in M(flotilla.kube.workload). It needs O(name) here.
    type: bool
    version_added: 0.2.0
  recreate:
    description: As in M(flotilla.kube.workload).
    type: bool
    default: false
    version_added: 0.2.0
  namespace:
    description: The namespace of each given object that needs one and has none. The default is C(default).
    type: str
  offline:
    description:
      - Use no hub. Give Clusters, templates, policies and, if they matter, customizations, CRDs and present bindings.
      - A Cluster with no status counts as ready, with room for anything and able to serve any kind.
      - Templates get no server defaults, so an override cannot replace a path that only a default would have made.
    type: bool
    default: false
  system_namespaces:
    description: For O(offline), the system namespaces that the hub allows, as in M(flotilla.kube.hub).
    type: list
    elements: str
    default: []
    version_added: 0.2.0
extends_documentation_fragment:
  - flotilla.kube.sources
  - flotilla.kube.renderers
  - flotilla.kube.hub
  - flotilla.kube.attributes.info
seealso:
  - plugin: flotilla.kube.plan
    plugin_type: filter
  - module: flotilla.kube.workload
"""

EXAMPLES = r"""
- name: Plan a pull request from its files alone
  flotilla.kube.plan:
    src: [clusters/, apps/]
    offline: true
  register: plan

- name: Assert that a policy selects each application
  ansible.builtin.assert:
    that: item in plan.workloads | map(attribute='template.name')
  loop: [web, api]

- name: Assert that everything has a place, and that every override applies
  ansible.builtin.assert:
    that: item.clusters is not none and not item.problems
    fail_msg: "{{ item.message or item.problems }}"
  loop: "{{ plan.workloads }}"

- name: Take each region down in turn
  flotilla.kube.plan:
    src: [clusters/, apps/]
    offline: true
    drill: region
  register: outages

- name: Assert that the rest of the fleet can take over
  ansible.builtin.assert:
    that: not item.stranded and not item.full
    fail_msg: "{{ item.stranded + item.full }}"
  loop: "{{ outages.drills }}"
  loop_control:
    label: "{{ item.name }}"

- name: See what a changed policy would move
  flotilla.kube.plan:
    src: policies/shop.yml
  register: plan
"""

RETURN = r"""
workloads:
  description:
    - One entry for each selected template and each dependency, in the order of group, kind, namespace and name.
    - Where objects are given against a hub, only those that are given, that a given policy governs, that would change,
      or that any of these depend on.
  returned: success
  type: list
  elements: dict
  contains:
    template:
      description: Its C(apiVersion), C(kind), C(namespace) and C(name).
      type: dict
    policy:
      description: The C(kind), C(namespace) and C(name) of the policy that governs it, or null.
      type: dict
    replicas:
      description: The template's replicas, or null for a kind that has none.
      type: int
    clusters:
      description: Replicas by cluster, with 0 for a kind that has none. Null when it cannot be placed.
      type: dict
      sample: {member1: 3, member2: 1}
    present:
      description: The same for its present binding. A workload that cannot be placed stays there.
      type: dict
    reasons:
      description: By cluster, why it was or was not chosen.
      type: dict
    manifests:
      description: By cluster, the object that the member would hold, less the hub's own marks.
      type: dict
    overrides:
      description: By cluster, the override policies that apply, in their order.
      type: dict
    problems:
      description:
        - By cluster, why it would not get the present template, such as an override that fails. Such a member keeps
          its last good object.
      type: dict
    message:
      description: What stands in the way of the whole workload, or an empty string.
      type: str
    warnings:
      description: Fields that are set and have no effect.
      type: list
      elements: str
autoscalers:
  description: What each FederatedHPA and CronFederatedHPA would do now. RV(workloads) are planned with these counts.
  returned: if there are any
  type: list
  elements: dict
  version_added: 0.2.0
  contains:
    object:
      description: Its C(apiVersion), C(kind), C(namespace) and C(name).
      type: dict
    target:
      description: The same of what it scales.
      type: dict
    present:
      description: The target's C(replicas), or the C(minReplicas) and C(maxReplicas) of a FederatedHPA.
      type: dict
      sample: {replicas: 4}
    planned:
      description: The same after a run.
      type: dict
    next_firings:
      description: By name, when each cron rule that is not suspended fires next.
      type: dict
      sample: {morning: "2026-01-31T07:30:00Z"}
drills:
  description: One entry for each outage, by name. Its lists are never cut short.
  returned: with O(drill)
  type: list
  elements: dict
  version_added: 0.2.0
  contains:
    name:
      description: The cluster, zone, region or provider.
      type: str
    down:
      description: The members that go down with it.
      type: list
      elements: str
    stranded:
      description: The workloads that would run nowhere, or without some of their divided replicas.
      type: list
      elements: dict
      contains:
        template:
          description: Its C(apiVersion), C(kind), C(namespace) and C(name).
          type: dict
        application:
          description: The application that holds it, as C(namespace/name), or null.
          type: str
        lost:
          description: Its replicas on each member that goes down, with 0 for a kind that has none.
          type: dict
          sample: {ams-1: 3}
        gained:
          description: The replicas that each survivor would start, with 0 for a kind that has none.
          type: dict
        running:
          description: How many replicas it would have on the survivors, or copies for a kind that has none.
          type: int
        reason:
          description: Such as V(NoFailover), V(NoDestination) or V(MostMembersDown). C(docs/drills.md) has them all.
          type: str
        message:
          description: The cause, in words.
          type: str
    degraded:
      description: Those that would lose a full copy for good, and run on in another. As RV(drills[].stranded).
      type: list
      elements: dict
    moved:
      description:
        - Those that the survivors would take over. As RV(drills[].stranded), without C(reason) and C(message).
        - C(after_seconds) says how long each stays after its member has turned not ready.
      type: list
      elements: dict
    full:
      description: The survivors that would run out of room.
      type: list
      elements: dict
      contains:
        cluster:
          description: The member.
          type: str
        shortfall:
          description: By resource, how much more it would be sent than it has free. Pods would stay pending there.
          type: dict
          sample: {cpu: 1500m}
        message:
          description: What it lacks, or which workloads it has no room for.
          type: str
changes:
  description: What would happen on members, by cluster and then by object. At most 1000 entries.
  returned: unless offline
  type: list
  elements: dict
  contains:
    cluster:
      description: The member.
      type: str
    action:
      description: V(create), V(update), V(replace), V(delete), or V(release), after which the object stays unmanaged.
      type: str
    object:
      description: Its C(apiVersion), C(kind), C(namespace) and C(name).
      type: dict
    delay:
      description: Why it cannot happen now, such as a member that is not ready, or an empty string.
      type: str
    refusal:
      description: Why the member refused it in a dry run.
      returned: if it did
      type: str
change_count:
  description: How many entries RV(changes) would have without its limit.
  returned: unless offline
  type: int
"""
