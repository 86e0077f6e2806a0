# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: cluster_info
short_description: Report the state of member clusters
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Returns what the hub last recorded about each member, and how old that record is. It contacts no member, and reads
    no credentials.
  - It also reads a Karmada control plane, which stores no probe times, so RV(clusters[].age) is null there.
options:
  name:
    description: Only the members with these names. A name that no member has gives no entry.
    type: list
    elements: str
    aliases: [names]
  labels:
    description: Only the members that have all of these labels.
    type: dict
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.attributes.info
seealso:
  - module: flotilla.kube.cluster
"""

EXAMPLES = r"""
- name: Read the members in Europe
  flotilla.kube.cluster_info:
    labels: {geo: eu}
  register: europe

- name: Assert that all were ready within the last minute
  ansible.builtin.assert:
    that: item.ready and item.age < 60
  loop: "{{ europe.clusters }}"
"""

RETURN = r"""
clusters:
  description: The members, in the order of their names.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The member's name.
      type: str
    id:
      description: The UID of its C(kube-system) namespace.
      type: str
    state:
      description: One of V(present), V(cordoned), V(drained) (a drain was asked for) and V(leaving).
      type: str
    ready:
      description: Whether it was ready as of the last probe. False if it was never probed.
      type: bool
    reason:
      description: The reason of its C(Ready) condition, or V(NeverProbed).
      type: str
      sample: ClusterReady
    message:
      description: Why it is or is not ready.
      type: str
    age:
      description: Seconds since the last probe, or null if there was none. It grows while no engine runs.
      type: float
    reconciler:
      description:
        - Whether the member's reconciler or agent is V(running), has V(stopped) cleanly, as between two runs, or
          is V(lost), which also gives a warning. Null on Karmada, and without the right to list Leases.
      type: str
    last_seen:
      description: The time of the last probe that succeeded, or null.
      type: str
    kubernetes_version:
      description: The version of its API server, or null.
      type: str
    endpoint:
      description: The URL of its API server.
      type: str
    sync_mode:
      description: V(push) or V(pull).
      type: str
    credentials:
      description: One of V(service_account), V(copy) and V(local), or null for a pull member or one made by hand.
      type: str
    labels:
      description: Its labels.
      type: dict
    provider:
      description: Its provider, or an empty string.
      type: str
    region:
      description: Its region, or an empty string.
      type: str
    zones:
      description: Its zones.
      type: list
      elements: str
    taints:
      description: All of its taints, each with C(key), C(value) and C(effect).
      type: list
      elements: dict
    nodes:
      description: The numbers C(total) and C(ready) of its Nodes, or null if they were never counted.
      type: dict
    resources:
      description:
        - Quantities by resource name, under C(allocatable) (on ready, schedulable Nodes), C(allocated) (to Pods on
          those Nodes) and C(allocating) (to Pods that wait for a Node). Null if they were never measured.
      type: dict
    remedy_actions:
      description: What the hub's Remedies ask another system to do for it, such as V(TrafficControl).
      type: list
      elements: str
      version_added: 0.2.0
    max_capacity:
      description: What its nodes can grow to, as it was given or as the member says. Null if neither is so.
      type: dict
    api_versions:
      description: The API versions that it serves.
      type: list
      elements: str
"""
