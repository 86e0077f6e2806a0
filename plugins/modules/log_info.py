# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: log_info
short_description: Read a workload's logs from all members at once
version_added: 0.2.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Returns the end of each container's log, for the pods of a workload or those with some labels.
  - Where a member has more than O(max_pods), those that are not ready come first, and then those with most restarts.
options:
  namespace:
    description: The namespace of the pods.
    type: str
    required: true
  kind:
    description:
      - The kind of the workload. It may be V(Pod), V(CronJob), or any whose C(spec.selector) or C(scale) subresource
        selects pods.
    type: str
  name:
    description: The name of the workload. It is an error if all chosen members answer, and none has it.
    type: str
  api_version:
    description: The workload's API version. It is needed only where two groups have the kind.
    type: str
  labels:
    description: In place of O(kind) and O(name), the pods that have all of these labels.
    type: dict
  label_selectors:
    description: In place of O(kind) and O(name), the pods that match all of these, such as V(tier!=cache).
    type: list
    elements: str
  container:
    description: Only the containers of this name. The default is all, except init containers that have succeeded.
    type: str
  tail_lines:
    description: How many lines to read from the end of each log, up to 100,000.
    type: int
    default: 100
  since_seconds:
    description: Only lines that are no older than this.
    type: int
  previous:
    description: Read the run before the last restart, where a crash has left its last words.
    type: bool
    default: false
  timestamps:
    description: Begin each line with its time.
    type: bool
    default: false
  max_pods:
    description: How many pods to read on each member, up to 100.
    type: int
    default: 5
  mask_secrets:
    description:
      - Mask the present values of the Secrets that the pods refer to, where they have six characters or more.
      - Whatever else a program prints is returned as it is.
    type: bool
    default: true
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.members
  - flotilla.kube.members.access
  - flotilla.kube.attributes.info
seealso:
  - module: flotilla.kube.resource_info
"""

EXAMPLES = r"""
- name: Read why the shop has crashed
  flotilla.kube.log_info:
    kind: Deployment
    namespace: shop
    name: web
    previous: true
    tail_lines: 20
  register: crashes

- name: Show it
  ansible.builtin.debug:
    msg: "{{ item.log.splitlines() }}"
  loop: "{{ crashes.logs | selectattr('log') }}"
  loop_control:
    label: "{{ item.cluster }} {{ item.pod }} {{ item.container }}"
"""

RETURN = r"""
logs:
  description: One entry for each container, by cluster, and within a cluster the troubled pods first.
  returned: success
  type: list
  elements: dict
  contains:
    cluster:
      description: The member.
      type: str
    pod:
      description: The pod's name.
      type: str
    container:
      description: The container's name.
      type: str
    log:
      description: The text, or null if there is none to be had.
      type: str
    truncated:
      description: Whether its oldest lines were dropped to stay within O(max_bytes).
      type: bool
    message:
      description: Why RV(logs[].log) is null, such as that the container has not started. Otherwise an empty string.
      type: str
clusters:
  description: The members that were read, also those that have no such pods.
  returned: success
  type: list
  elements: str
unreadable:
  description:
    - Why each of the other members could not be read. It may be unreachable, refuse, or be a pull member.
    - A member is also here if some of its logs could not be read, as when a node is down. The rest are in RV(logs).
  returned: success
  type: dict
truncated:
  description: The members that have more pods than O(max_pods), or a log that is truncated.
  returned: success
  type: list
  elements: str
"""
