# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: promote
short_description: Bring an object that already runs on a member under the hub
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Reads an object and its dependencies from a member, stores each on the hub as a template with a policy that keeps
    it on that member, and has the engine adopt them in place. No pod restarts.
  - What belongs to that member, such as a Service's address or a claim's volume, stays there and is in no template.
  - Nothing is written unless a plan and a dry run on the member show that every object stays where and as it is.
  - A template that the hub already has is never changed. If it agrees with the object, the object becomes its copy.
  - An object that the hub already manages is left alone, and so is its policy.
options:
  cluster:
    description: The member that has the object.
    type: str
    required: true
  kind:
    description: The object's kind, such as V(Deployment).
    type: str
    required: true
  api_version:
    description: The default is the version that the member prefers. It is needed where two groups have the kind.
    type: str
  name:
    description: The object's name.
    type: str
    required: true
  namespace:
    description: The object's namespace, if its kind has one.
    type: str
    default: default
  dependencies:
    description:
      - Whether to promote what the object refers to as well, such as ConfigMaps, Secrets, its ServiceAccount and
        claims. They then follow it to other members.
      - One that is missing, or belongs to a controller or another hub, is left out with a warning.
    type: bool
    default: true
  member_context:
    description:
      - A context in O(member_kubeconfig) through which to read and hand over the objects, instead of with the
        credentials that the engine uses.
      - The hub has no credential for a pull member, which therefore needs this or O(member_kubeconfig). For a push
        member with stored credentials, O(member_kubeconfig) is used only together with this.
    type: str
  wait_timeout:
    description: The timeout, in seconds, for the adoption. The task does not wait for health.
    type: float
    default: 120
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.engine
  - flotilla.kube.attributes
seealso:
  - module: flotilla.kube.workload
"""

EXAMPLES = r"""
- name: Manage the shop's Deployment, with its ConfigMaps and Secrets, and its Service
  flotilla.kube.promote:
    cluster: ams-1
    namespace: shop
    kind: "{{ item }}"
    name: web
  loop: [Deployment, Service]

- name: Promote a database from a pull member, and leave its Secrets there
  flotilla.kube.promote:
    cluster: edge-1
    member_kubeconfig: ~/.kube/edge-1.yml
    namespace: shop
    kind: StatefulSet
    name: db
    dependencies: false
"""

RETURN = r"""
objects:
  description: The object, and then its dependencies.
  returned: unless the promotion was refused
  type: list
  elements: dict
  contains:
    object:
      description: Its C(apiVersion), C(kind), C(namespace) and C(name).
      type: dict
    state:
      description:
        - V(adopted) if this task hands it to the hub, V(managed) if the hub had it already, or V(skipped) for a
          dependency that is left out.
      type: str
    reason:
      description: Why it is left out.
      type: str
changes:
  description: What the task wrote to the member and the hub, or in check mode would write.
  returned: always
  type: list
  elements: str
  sample: [hand over Deployment shop/web on ams-1, create Deployment shop/web on hub]
converged:
  description: Whether every object was adopted in time. If not, the task fails.
  returned: when the engine ran
  type: bool
counts:
  description: What the engine wrote in this task, as returned by M(flotilla.kube.reconcile).
  returned: when the engine ran
  type: dict
pending:
  description:
    - What has not converged, and why, as returned by M(flotilla.kube.reconcile). At most 500 entries.
    - A further reason is V(NotAdopted).
  returned: when the engine ran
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
