# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: resource_info
short_description: Read objects from all members at once
version_added: 0.2.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Lists one kind on the members themselves, whether the hub has placed the objects or not.
  - The values of Secrets are masked. So are their annotations, in which tools keep copies, except a few that are known
    to hold none. C(managedFields) is left out.
options:
  kind:
    description: The kind, such as V(Pod). It is an error if all chosen members answer, and none serves it.
    type: str
    required: true
  api_version:
    description: The default is the version that each member prefers. It is needed where two groups have the kind.
    type: str
  namespace:
    description: Only this namespace. The default is all.
    type: str
  name:
    description: Only objects of this name.
    type: str
  labels:
    description: Only objects that have all of these labels.
    type: dict
  label_selectors:
    description: Only objects that match all of these, such as V(tier!=cache).
    type: list
    elements: str
  field_selectors:
    description: Only objects that match all of these, such as V(status.phase!=Running).
    type: list
    elements: str
  fields:
    description:
      - Return only these parts of each object, with its kind and name, so that many more fit into the result.
      - Each is a path of keys, such as V(status.phase). It does not lead into a list.
    type: list
    elements: str
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.members
  - flotilla.kube.members.access
  - flotilla.kube.attributes.info
seealso:
  - module: flotilla.kube.log_info
  - module: flotilla.kube.workload_info
"""

EXAMPLES = r"""
- name: Find the pods that have not started, anywhere
  flotilla.kube.resource_info:
    kind: Pod
    field_selectors: [status.phase=Pending]
    fields: [status.conditions]
  register: pending

- name: Insist that every member was read in full, and has none
  ansible.builtin.assert:
    that: not (pending.resources or pending.unreadable or pending.truncated)
"""

RETURN = r"""
resources:
  description: The objects, in the order of cluster, namespace and name.
  returned: success
  type: list
  elements: dict
  contains:
    cluster:
      description: The member.
      type: str
    object:
      description: The object as that member has it.
      type: dict
clusters:
  description: The members that were read. One that is here, and not in RV(truncated), has no other such objects.
  returned: success
  type: list
  elements: str
unreadable:
  description: Why each of the other members could not be read. It may be unreachable, refuse, or be a pull member.
  returned: success
  type: dict
truncated:
  description: The members that have more objects than fit into O(max_bytes).
  returned: success
  type: list
  elements: str
not_served:
  description: Those of RV(clusters) that do not serve the kind.
  returned: success
  type: list
  elements: str
"""
