# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: sandbox
short_description: Run Kubernetes clusters as local processes
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Runs a real etcd, kube-apiserver, kube-controller-manager and kube-scheduler for each cluster, on the control
    node's loopback address, without containers or root. They keep running after the playbook ends.
  - Nodes are simulated, so no container runs. A pod becomes ready as soon as it is scheduled, and a Job's pod succeeds.
  - A pod with the annotation C(sandbox.flotilla.kube/ready=false) does not become ready. A Job's pod ends, or keeps
    running, as its annotation C(sandbox.flotilla.kube/phase) says, which is C(Succeeded), C(Failed) or C(Running).
requirements:
  - cryptography
  - py-rattler, on Linux, unless O(binaries) is set
options:
  path:
    description:
      - The absolute path of the folder that holds the sandbox's data, credentials and logs.
      - It must be a sandbox already, or be empty, or not exist.
    type: path
    required: true
  state:
    description: Whether the sandbox is to exist.
    type: str
    default: present
    choices:
      present: Bring each of O(clusters) to its state.
      absent: Stop every process of the sandbox, and remove its folder.
  kubernetes_version:
    description:
      - The version to download from conda-forge, such as V(1.34) or V(1.34.3), for each of O(clusters) that names
        neither a version nor binaries of its own.
      - Unless it is set, a new cluster gets V(1.34).
    type: str
  binaries:
    description:
      - A folder that holds C(etcd), C(kube-apiserver), C(kube-controller-manager), C(kube-scheduler) and C(kubectl),
        to use in place of a download.
    type: path
  clusters:
    description:
      - The clusters to make or change, all at once. One that is not listed is left as it is.
      - An existing cluster keeps each setting that is left out.
    type: list
    elements: dict
    default: []
    suboptions:
      name:
        description: Up to 48 lower-case letters, digits and hyphens.
        type: str
        required: true
      role:
        description: What runs in the cluster. It is V(member) unless set, and cannot change later.
        type: str
        choices:
          member: The scheduler, the controllers and simulated nodes.
          hub: No nodes, and only the namespace, garbage collector and service account controllers.
          bare: The API server alone.
      state:
        description: The wanted state of the cluster.
        type: str
        default: started
        choices:
          started: Running.
          stopped: Not running. It keeps its data, address and credentials.
          wiped: Started again without its data, at the same address and with the same kubeconfigs, on every run.
          absent: Removed, with its data and snapshots.
      kubernetes_version:
        description: As O(kubernetes_version), for this cluster. A change restarts it.
        type: str
      binaries:
        description: As O(binaries), for this cluster. A change restarts it.
        type: path
      nodes:
        description: How many nodes a member has, up to 1000. A new one has V(2) unless this is set.
        type: int
      node_capacity:
        description:
          - What each node of a member offers, as quantities by resource name.
          - These are laid over 16 C(cpu), 64Gi of C(memory), 100Gi of C(ephemeral-storage) and 250 C(pods).
        type: dict
      audit_log:
        description:
          - Whether the API server logs the requests of the user C(engine) and of service accounts, without bodies.
          - It is off in a new cluster unless set. A change restarts the cluster.
        type: bool
      sealed:
        description:
          - Whether the API server is kept from calling webhooks and APIServices, and from proxying to pods, Services
            and nodes. Such a call fails, as if its target were down.
          - A cluster is sealed unless this has been set to V(false). It then dials whatever address its objects name,
            also on your network. A change restarts the cluster.
        type: bool
      save_snapshot:
        description: Save the cluster's data under this name, unless that snapshot exists. Saving restarts the cluster.
        type: str
      restore_snapshot:
        description: Replace the cluster's data with this snapshot, on every run. Restoring restarts the cluster.
        type: str
extends_documentation_fragment:
  - flotilla.kube.attributes
"""

EXAMPLES = r"""
- name: Start a hub and two members
  flotilla.kube.sandbox:
    path: ~/sandbox
    clusters:
      - name: hub
        role: hub
      - name: large
        nodes: 10
      - name: small
        nodes: 1
        node_capacity:
          cpu: 2
  register: fleet

- name: Make the first one a hub
  flotilla.kube.hub:
    kubeconfig: "{{ fleet.clusters.hub.kubeconfig }}"

- name: Cause an outage
  flotilla.kube.sandbox:
    path: ~/sandbox
    clusters:
      - name: small
        state: stopped

- name: Remove everything
  flotilla.kube.sandbox:
    path: ~/sandbox
    state: absent
"""

RETURN = r"""
path:
  description: The sandbox's folder.
  returned: success
  type: str
changes:
  description: What was done, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [stop member2]
kubectl:
  description: The path of a kubectl, which is the first cluster's by name. It is null if there is no cluster.
  returned: success
  type: str
clusters:
  description: Every cluster of the sandbox, by name, whether or not the task listed it.
  returned: success
  type: dict
  contains:
    role:
      description: V(hub), V(member) or V(bare).
      type: str
    running:
      description: Whether its API server runs.
      type: bool
    url:
      description: The address of its API server.
      type: str
      sample: https://127.0.0.1:21473
    kubeconfig:
      description: The path of a kubeconfig for the user C(admin). Its one context is named after the cluster.
      type: str
    engine_kubeconfig:
      description: The same for the user C(engine), who has the same rights and whose requests are audited.
      type: str
    kubectl:
      description: The path of the kubectl of its version.
      type: str
    audit_log:
      description: The path of its audit log, or null if that is off.
      type: str
"""
