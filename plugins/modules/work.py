# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: work
short_description: Keep some objects on one member, with no policy
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Writes one Work on the hub, and runs the engine for its member. From then on every reconciler keeps the objects in
    place and reports on them, as it does for a workload.
  - The hub need not serve the objects' kinds, and they may be in any namespace, such as C(kube-system).
  - Changed manifests are checked by a strict dry run on the member. If the member cannot be reached, the Work is stored
    with a warning, and is applied when the member is back.
  - A Work that the engine made for a binding is refused.
options:
  cluster:
    description: The member.
    type: str
    required: true
  name:
    description: The Work's name, which is unique for the member.
    type: str
    required: true
  manifests:
    description:
      - All the objects of the Work, as one object, a list of them, or YAML or JSON text.
      - Required with O(state=present).
      - An object of a namespaced kind must name its namespace, which is created if the member lacks it.
      - An object that is dropped from here is deleted from the member.
    type: raw
  state:
    description: V(absent) deletes the Work, and its objects from the member.
    type: str
    choices: [present, absent]
    default: present
  conflict_resolution:
    description: What to do when the member already has an object, and this hub did not make it.
    type: str
    choices:
      abort: Leave it alone, and report it.
      overwrite: Adopt it.
    default: abort
  preserve_on_deletion:
    description:
      - Leave objects on the member when they are dropped from O(manifests), or the Work is deleted.
      - With O(state=absent), they are left if either this or the stored Work says so.
    type: bool
    default: false
  suspend:
    description: Store the Work, but apply nothing to the member.
    type: bool
    default: false
  wait:
    description:
      - Wait until every object is applied and healthy, or with O(state=absent) until the Work has gone. Fail, with the
        cause, if that does not happen. A Job must have completed, unless it is suspended.
      - An object that has failed ends the wait at once.
      - Without it, the task ends when the engine has done what it can, and warns of what is pending.
    type: bool
    default: false
  wait_timeout:
    description: The timeout, in seconds, for running the engine, with or without O(wait).
    type: float
    default: 300
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.engine
  - flotilla.kube.attributes
seealso:
  - module: flotilla.kube.work_info
  - module: flotilla.kube.workload
"""

EXAMPLES = r"""
- name: Give one member a resolver of its own
  flotilla.kube.work:
    cluster: ams-1
    name: resolver
    manifests: "{{ lookup('ansible.builtin.file', 'resolver.yml') }}"
    wait: true

- name: Stop managing it, and leave it running
  flotilla.kube.work:
    cluster: ams-1
    name: resolver
    state: absent
    preserve_on_deletion: true
"""

RETURN = r"""
hub_changes:
  description: What the task wrote to the hub, or in check mode would write.
  returned: always
  type: list
  elements: str
  sample: [create Work karmada-es-ams-1/resolver on hub]
hub_change_count:
  description: How many entries RV(hub_changes) has.
  returned: always
  type: int
converged:
  description: Whether the engine had done all that it could for this Work.
  returned: when the engine ran
  type: bool
counts:
  description: What the engine wrote in this task, as returned by M(flotilla.kube.reconcile).
  returned: when the engine ran
  type: dict
pending:
  description: What has not converged, and why, as returned by M(flotilla.kube.reconcile).
  returned: when the engine ran
  type: list
  elements: dict
pending_count:
  description: How many entries RV(pending) has.
  returned: when the engine ran
  type: int
lease_holder:
  description: Another reconciler that held the hub's Lease when the task ended, or null.
  returned: when the engine ran
  type: str
"""
