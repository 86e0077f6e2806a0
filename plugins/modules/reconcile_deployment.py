# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: reconcile_deployment
short_description: Run the reconciler as a Deployment on Kubernetes
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Makes a ServiceAccount on the hub, with the least rights that the reconciler needs, and a Deployment that runs the
    service under it. The role C(flotilla.kube.reconcile) calls this module.
  - Pods that do not run on the hub get its kubeconfig in the Secret C(NAME-hub). Its token is good for a year, and a
    run after half that time renews it.
options:
  state:
    description: The wanted state of the objects.
    type: str
    default: present
    choices:
      present: They are applied. An object of the same name is refused if it is unmanaged, or another reconciler's.
      absent: They are deleted, except for the namespace. Another reconciler's objects stay.
      rendered: They are returned, without the Secret. No server is contacted.
  image:
    description:
      - An execution environment with this collection in C(/usr/share/ansible/collections), and its libraries installed
        for C(python3). Required unless O(state=absent).
    type: str
  image_pull_secrets:
    description: Secrets in O(namespace) with which to pull O(image). They are not made here.
    type: list
    elements: str
    default: []
  openshift:
    description:
      - Whether to leave the pods' user ID to the cluster, as OpenShift demands. Otherwise it is 65532.
      - By default that is found out. With O(state=rendered) the default is V(false).
    type: bool
  name:
    description: The name of every object. The default is V(flotilla-reconciler), or V(flotilla-agent) for an agent.
    type: str
  namespace:
    description: The Deployment's namespace.
    type: str
    default: karmada-system
  replicas:
    description: How many reconcilers share the members. The default is 2, or 1 for an agent.
    type: int
  resources:
    description: The container's C(resources). The default requests C(100m) of CPU and C(256Mi) of memory.
    type: dict
  arguments:
    description: More flags for the service, such as V(--probe-interval=5).
    type: list
    elements: str
    default: []
  template_kinds:
    description:
      - The kinds that a native hub's policies select, and their dependencies, named as in V(deployments.apps) or
        V(configmaps). The reconciler may read no others.
      - A hub with wrapped templates needs none.
    type: list
    elements: str
    default: []
  target_kubeconfig:
    description:
      - The kubeconfig of the cluster that runs the pods, as a path, a list of paths or a dictionary.
      - With neither this nor O(target_context), they run on the hub, which a native hub cannot do.
    type: raw
  target_context:
    description: The context of the cluster that runs the pods.
    type: str
  on_hub:
    description:
      - Whether the pods run on the hub. Give V(false) with O(state=rendered) for pods that are to run elsewhere.
      - The default is V(true), unless a target or O(agent_for) is given.
    type: bool
  agent_for:
    description:
      - Deploy the agent of this pull member. The target must be that member, where the agent gets C(cluster-admin).
      - O(kubeconfig) must be the file that O(flotilla.kube.cluster#module:agent_kubeconfig) named. It is stored on the
        member unless the agent has a later token, and nothing is written to the hub.
    type: str
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.attributes
seealso:
  - module: flotilla.kube.reconcile
"""

EXAMPLES = r"""
- name: Run two reconcilers for a native hub on another cluster
  flotilla.kube.reconcile_deployment:
    kubeconfig: hub.kubeconfig
    target_kubeconfig: tools.kubeconfig
    image: registry.example.com/flotilla-ee:0.1.0
    template_kinds: [deployments.apps, services, configmaps]

- name: Run a pull member's agent on that member
  flotilla.kube.reconcile_deployment:
    kubeconfig: edge-1.agent.kubeconfig
    agent_for: edge-1
    target_context: edge-1
    image: registry.example.com/flotilla-ee:0.1.0
"""

RETURN = r"""
changes:
  description: What was done, or in check mode would be.
  returned: unless O(state=rendered)
  type: list
  elements: str
token_expires:
  description: When the pods' token for the hub expires.
  returned: when the pods have one in a Secret
  type: str
  sample: "2027-06-01T12:00:00Z"
hub_manifests:
  description: The ServiceAccount and its rights, for the hub. An agent has none.
  returned: when O(state=rendered)
  type: list
  elements: dict
manifests:
  description: The objects for the cluster that runs the pods.
  returned: when O(state=rendered)
  type: list
  elements: dict
"""
