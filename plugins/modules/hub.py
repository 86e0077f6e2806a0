# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: hub
short_description: Make an API server a hub, upgrade it, or remove the hub from it
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Installs or upgrades the CRDs, and waits until they are served.
  - Creates the namespaces C(karmada-system) and C(karmada-cluster), and gives the hub an ID. Every object that the hub
    puts on a member carries this ID, so back up the ConfigMap C(karmada-system/flotilla-hub) with the rest.
  - Installs the ClusterRoles C(flotilla:edit) and C(flotilla:view), which add the collection's namespaced kinds to
    Kubernetes' roles C(admin), C(edit) and C(view).
  - Installs the roles C(flotilla:public) and their bindings. They let every authenticated user read the hub's identity,
    its Leases, ClusterGrants and interpreter webhooks, and what the reconciler publishes of members and cluster-wide
    policies.
  - Installs two ValidatingAdmissionPolicies, by which the server refuses to delete what has the label
    C(resourcetemplate.karmada.io/deletion-protected=Always). Where it cannot, it warns.
  - Refuses a server on which Karmada is installed, before it writes anything, unless O(takeover) is set.
options:
  state:
    description: Whether the server is to be a hub.
    type: str
    default: present
    choices:
      present: Install or upgrade.
      absent:
        - Remove the CRDs, and with them every Cluster, policy, binding, Work and wrapped template, as well as the
          members' credentials and the hub's namespaces.
        - Native templates stay on the server, and no member is touched, so workloads keep running.
        - This is refused while a reconciler is running.
  templates:
    description: The form in which the hub holds templates. That of an installed hub cannot be changed.
    type: str
    default: auto
    choices:
      auto:
        - The form that the hub has.
        - For a new hub, V(wrapped) on a server that has Nodes or the ServiceAccount of a Deployment controller, and
          otherwise V(native).
      native:
        - A Deployment is stored as a Deployment. Only a template that would act on the hub, such as a webhook
          configuration or a RoleBinding, is wrapped.
        - This needs an API server that runs no workloads itself, so one that V(auto) would wrap is refused.
      wrapped:
        - Each template is stored inside a C(ResourceTemplate), so any cluster can be the hub, and also a member.
        - A C(ResourceTemplate) can hold a Secret, so guard and encrypt them as you do Secrets.
  id:
    description:
      - The hub's ID, of at most 63 lower-case letters, digits and hyphens. By default a new hub gets a random one.
      - It is needed when a hub was restored without its ConfigMap C(karmada-system/flotilla-hub). Read it from the
        label C(flotilla.kube/hub) of any object that the hub put on a member.
      - The ID of a hub that has one cannot be changed.
    type: str
  system_namespaces:
    description:
      - The C(kube-*) namespaces in which M(flotilla.kube.workload) and M(flotilla.kube.promote) may store templates.
        Those are always wrapped, and only cluster-wide policies reach them.
      - If this is omitted, the hub keeps its list, which is empty at first. V([]) clears it.
      - Templates in a namespace that leaves the list are ignored, with a warning, and their copies stay.
      - A running reconciler follows a change within ten seconds.
    type: list
    elements: str
    version_added: 0.2.0
  karmada_conventions:
    description:
      - Whether to follow those of Karmada's conventions that cost writes, or are not safe on every hub. They are Events
        for what went well, marks on policies and templates, Karmada's names for new Works, and a policy that sends
        every Namespace to every member.
      - With it, deleting a Namespace on the hub deletes it on the members, with all that it holds there, unless that
        includes an unmanaged or preserved object. See C(docs/karmada.md).
      - If this is omitted, the hub stays as it is, which is without them at first.
      - A running reconciler follows a change within ten seconds.
    type: bool
    version_added: 0.2.0
  takeover:
    description:
      - Make a hub of a Karmada control plane. Its CRDs, webhooks and aggregated Cluster API are replaced, and its
        bindings, Works and members' objects become this hub's, with no pod restarted.
      - Karmada's controllers, scheduler and agents must be stopped, its aggregated API server must run, and every
        member must answer. Take an etcd snapshot first, and read C(docs/karmada.md).
      - A takeover that was interrupted is finished by running it again. On any other server this has no effect.
      - In check mode, while Karmada's Leases are held, the task fails only after it has filled RV(changes).
    type: bool
    default: false
  allow_changes:
    description:
      - Take over even if the engine's first run would then create, change or move something on a member. Otherwise
        that is refused, with the list. Deletions that Karmada has pending do not need this.
    type: bool
    default: false
  member_kubeconfig:
    description:
      - For O(takeover), a kubeconfig or a list of them, with a context named after each of Karmada's pull members.
        It is used once, and not stored.
      - By default they are reached with the credentials that their agents left on the hub.
    type: raw
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.attributes
seealso:
  - module: flotilla.kube.cluster
"""

EXAMPLES = r"""
- name: Install or upgrade the hub
  flotilla.kube.hub:
    kubeconfig: ~/.kube/hub.yml

- name: Allow add-ons that have objects in kube-system
  flotilla.kube.hub:
    system_namespaces: [kube-system]

- name: Give a partly restored hub its old ID
  flotilla.kube.hub:
    id: 6f1c0d5e9a7b4c38

- name: Take over from Karmada, whose controllers are stopped
  flotilla.kube.hub:
    kubeconfig: /etc/karmada/karmada-apiserver.config
    takeover: true

- name: Remove the hub, and leave the members' workloads running
  flotilla.kube.hub:
    state: absent
"""

RETURN = r"""
id:
  description:
    - The hub's ID. After a removal, the ID that it had, which the members' objects still carry.
    - In check mode, the random ID of a new hub is not the one that it will get.
  returned: when the hub has or had one
  type: str
  sample: 6f1c0d5e9a7b4c38
templates:
  description: The form in which the hub holds templates.
  returned: when O(state=present)
  type: str
  sample: native
system_namespaces:
  description: The system namespaces in which the hub allows templates.
  returned: when O(state=present)
  type: list
  elements: str
  sample: [kube-system]
karmada_conventions:
  description: Whether the hub follows Karmada's conventions.
  returned: when O(state=present)
  type: bool
changes:
  description: What was done, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [create Namespace karmada-system on hub]
"""
