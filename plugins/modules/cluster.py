# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cluster
short_description: Join, change, cordon, drain or remove a member cluster
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Manages one member of the hub. Joining needs O(member_kubeconfig) or O(member_context); later changes need neither.
  - An option that is omitted leaves that part of a joined member as it is, except for O(state).
  - A member is known by the UID of its C(kube-system) namespace. Joining it under a second name, or giving credentials
    that lead to another cluster, is refused before anything is written.
options:
  name:
    description: The member's name, of at most 48 lower-case letters, digits and hyphens.
    type: str
    required: true
  state:
    description: The wanted state of the member.
    type: str
    default: present
    choices:
      present:
        - Joined, and open to new workloads.
        - This lifts a cordon or a drain, with a warning if O(state) is omitted.
      joined: Joined. A cordon or a drain stays as it is, which suits a task that is run again and again.
      cordoned: Joined, and keeping its workloads, but given no new ones.
      drained:
        - Cordoned, with every workload moved off it.
        - A workload that runs on every member that it may use, such as a DaemonSet, is deleted here with nothing in its
          place. RV(without_successor) and a warning name it, also in check mode.
        - A workload that has nowhere to go stays, and the task fails and names it.
        - What has O(flotilla.kube.workload#module:placement.stay_on_drain) stays, and so does a Job that has finished.
      absent: No longer a member. Its workloads are placed elsewhere, and O(workloads) decides about its own copies.
  member_kubeconfig:
    description:
      - The kubeconfig that leads to the member, as a path on the control node, a list of paths, or a dictionary.
      - The contexts of members joined with O(credentials=local) are looked up here as well, so that mode needs paths.
      - The default is the files in E(KUBECONFIG), or else C(~/.kube/config).
    type: raw
  member_context:
    description: The member's context in O(member_kubeconfig). The default is the current context.
    type: str
  credentials:
    description:
      - What later runs use to reach the member.
      - A new member gets V(service_account) by default, and a joined one keeps what it has.
    type: str
    choices:
      service_account:
        - Make a ServiceAccount with the role C(cluster-admin) in the member's namespace C(karmada-cluster), and store
          its token on the hub. Your own credentials are not stored.
      copy: Store the given credentials on the hub. They must not rely on an exec plugin.
      local: Store only the name of the context. Every run needs a kubeconfig that has it.
  sync_mode:
    description: What applies Works to the member. A new member gets V(push), and a joined one keeps what it has.
    type: str
    choices:
      push: Any reconciler, with the member's O(credentials).
      pull:
        - An agent beside the member, which is the reconciler with O(flotilla.kube.reconcile#module:agent_for).
        - The hub holds no credential for the member. Joining needs O(agent_kubeconfig), and uses O(member_kubeconfig)
          only to learn which cluster it is.
  agent_kubeconfig:
    description:
      - For a pull member, the file on the control node to which its agent's kubeconfig for the hub is written, with
        the mode C(0600). A file that holds anything else is not overwritten.
      - The token in it is good for a year, and a run after half that time renews it.
    type: path
  agent_hub_url:
    description: The hub's URL in O(agent_kubeconfig), if the agent reaches the hub at another than this task does.
    type: str
  member_id:
    description: The UID of the C(kube-system) namespace of a pull member that the control node cannot reach.
    type: str
  rebuilt:
    description:
      - Accept that the credentials lead to another cluster than the one that was joined under this name, because the
        member was built anew. The next run puts its workloads on the new cluster.
      - Whatever runs on the old cluster, if it still exists, is forgotten.
    type: bool
    default: false
  labels:
    description: All the labels of the member, by which policies select it. Any other label is removed.
    type: dict
  provider:
    description: The member's provider, for policies to select and spread by. An empty string removes it.
    type: str
  region:
    description: The member's region, for policies to select and spread by. An empty string removes it.
    type: str
  zones:
    description: The member's zones, for policies to select and spread by.
    type: list
    elements: str
  max_capacity:
    description:
      - The most that a node autoscaler lets the member grow to, as quantities of C(cpu), C(memory), C(pods) and any
        other resource that pods request. Its room is then counted from this, even while it has no nodes.
      - An empty dictionary removes it.
    type: dict
  taints:
    description:
      - All of your taints on the member. Any other is removed, except those that follow from O(state), from the
        member's health or from a C(ClusterTaintPolicy).
    type: list
    elements: dict
    suboptions:
      key:
        description: The taint's key.
        type: str
        required: true
      value:
        description: The taint's value.
        type: str
      effect:
        description: What it does to a workload that does not tolerate it.
        type: str
        required: true
        choices:
          NoSchedule: The workload is not placed here.
          NoExecute: The workload is also moved away, if it has somewhere to go.
  workloads:
    description:
      - With O(state=absent), what happens to the copies on the member.
      - The default is V(keep). A removal that is resumed keeps the choice with which it began.
    type: str
    choices:
      keep: They go on running, and lose the hub's ownership mark.
      remove: They are deleted.
  force:
    description:
      - With O(state=absent), remove a member that cannot be reached. RV(left_behind) says what stays on it.
      - If its Cluster is missing, give up the Works that remain. Their copies stay on the member.
    type: bool
    default: false
  timeout:
    description: How many seconds to wait for a drain or a removal.
    type: float
    default: 300
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.engine
  - flotilla.kube.attributes
notes:
  - A task that was interrupted can be run again, whichever step it had reached.
  - In check mode a drain does not predict which workloads would have nowhere to go.
seealso:
  - module: flotilla.kube.cluster_info
  - module: flotilla.kube.hub
"""

EXAMPLES = r"""
- name: Join a member
  flotilla.kube.cluster:
    name: ams-1
    member_kubeconfig: ~/.kube/ams-1.yml
    region: eu-west
    labels: {geo: eu}

- name: Join a member, and keep its credentials off the hub
  flotilla.kube.cluster:
    name: nyc-1
    member_context: nyc-1-admin
    credentials: local

- name: Join a member that fetches its own Works
  flotilla.kube.cluster:
    name: edge-1
    sync_mode: pull
    member_context: edge-1
    agent_kubeconfig: edge-1.agent.kubeconfig

- name: Move every workload off a member
  flotilla.kube.cluster:
    name: ams-1
    state: drained

- name: Remove a member, and delete its copies
  flotilla.kube.cluster:
    name: ams-1
    state: absent
    workloads: remove

- name: Forget a member that no longer exists
  flotilla.kube.cluster:
    name: nyc-1
    state: absent
    force: true
"""

RETURN = r"""
cluster:
  description: The member, in the form of an entry of RV(flotilla.kube.cluster_info#module:clusters).
  returned: unless O(state=absent)
  type: dict
  sample: {name: ams-1, state: present, ready: true, kubernetes_version: v1.34.1}
changes:
  description: What was done, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [create Cluster ams-1 on hub]
token_expires:
  description: When the token in O(agent_kubeconfig) expires.
  returned: when that file exists
  type: str
  sample: "2027-06-01T12:00:00Z"
remaining:
  description:
    - What is still placed on the member and is not in RV(staying), each with C(apiVersion), C(kind), C(namespace) and
      C(name).
  returned: when O(state=drained)
  type: list
  elements: dict
  sample: [{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}]
staying:
  description:
    - What stays on purpose, in the form of RV(remaining). That is what tolerates a drain, what has finished on the
      member, their dependencies, and the ResourceQuotas of FederatedResourceQuotas.
  returned: when O(state=drained)
  type: list
  elements: dict
  sample: [{apiVersion: apps/v1, kind: DaemonSet, namespace: logging, name: collector}]
without_successor:
  description:
    - What the drain deletes from the member while no other member gains a copy or a replica, in the form of
      RV(remaining). It is worked out before anything is changed.
  returned: when O(state=drained)
  type: list
  elements: dict
  sample: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: collector}]
left_behind:
  description:
    - What a forced removal could not delete or release on the member, each with C(apiVersion), C(kind), C(namespace)
      and C(name).
  returned: when O(state=absent)
  type: list
  elements: dict
  sample: [{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}]
"""
