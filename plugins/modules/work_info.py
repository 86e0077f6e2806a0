# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: work_info
short_description: Report the state of Works
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Returns what each member last reported about its Works, and how old that is. It contacts no member, and returns no
    manifest.
  - It judges a Work as it is stored. To learn whether that is still what its template calls for, use
    M(flotilla.kube.workload_info).
  - It also reads a Karmada control plane, where no age is known.
options:
  cluster:
    description: Only the Works of this member.
    type: str
  name:
    description: Only Works of this name.
    type: str
  api_version:
    description: Only Works that hold an object of this API group. The version itself makes no difference.
    type: str
  kind:
    description: Only Works that hold an object of this kind.
    type: str
  namespace:
    description: Only Works that hold an object in this namespace.
    type: str
  object_name:
    description: Only Works that hold an object of this name.
    type: str
  labels:
    description: Only Works that hold an object with all of these labels.
    type: dict
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.attributes.info
seealso:
  - module: flotilla.kube.work
"""

EXAMPLES = r"""
- name: Read what one member is told to hold
  flotilla.kube.work_info:
    cluster: ams-1
  register: ams

- name: Show what it has not applied
  ansible.builtin.debug:
    msg: "{{ ams.works | reject('flotilla.kube.applied') | map(attribute='message') }}"
"""

RETURN = r"""
works:
  description: The Works, in the order of cluster and name.
  returned: success
  type: list
  elements: dict
  contains:
    cluster:
      description: The member.
      type: str
    name:
      description: The Work's name.
      type: str
    template:
      description: The C(apiVersion), C(kind), C(namespace) and C(name) of its template, or null for a standalone Work.
      type: dict
    applied:
      description: Whether the member has applied the Work as it is now.
      type: bool
    healthy:
      description: Whether it is applied, the member is ready, and each object is healthy.
      type: bool
    health_state:
      description: V(Healthy), V(Progressing) (it may become healthy by itself), V(Failed) (it will not) or V(Unknown).
      type: str
      version_added: 0.2.0
    reachable:
      description: Whether the member was ready as of its last probe.
      type: bool
    suspended:
      description: Whether its dispatching is suspended.
      type: bool
    leaving:
      description: Whether it is being removed.
      type: bool
    message:
      description: Why it is not healthy, or an empty string.
      type: str
    age:
      description: Seconds since its status was last seen to be true, or null. It grows while no engine runs.
      type: float
    reconciler:
      description:
        - Whether the member's reconciler or agent is V(running), has V(stopped) cleanly, as between two runs, or
          is V(lost), which also gives a warning. Null on Karmada, and without the right to list Leases.
      type: str
    objects:
      description:
        - For each manifest, C(object) (its C(apiVersion), C(kind), C(namespace) and C(name)), C(health),
          C(health_state), C(health_reason), C(status), C(message) and C(template_generation).
        - While the member is not ready, health is V(Unknown) and status null.
      type: list
      elements: dict
"""
