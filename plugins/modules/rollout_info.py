# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_info
short_description: Report how far a staged rollout has come
version_added: 0.2.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Returns the phase, the stages and the history of one workload whose policy has C(spec.flotilla.rollout). It fails
    for any other.
  - It contacts no member and runs no engine, so the rollout advances only while a reconciler runs.
extends_documentation_fragment:
  - flotilla.kube.rollout
  - flotilla.kube.hub
  - flotilla.kube.attributes.info
seealso:
  - module: flotilla.kube.rollout
  - module: flotilla.kube.workload_info
"""

EXAMPLES = r"""
- name: Wait until the service has taken the release as far as it may go
  flotilla.kube.rollout_info:
    namespace: shop
    name: web
  register: release
  until: release.phase not in ['Progressing', 'Soaking']
  retries: 60
"""

RETURN = r"""
template:
  description: The C(apiVersion), C(kind), C(namespace) and C(name) of the template, or of the Application.
  returned: success
  type: dict
phase:
  description:
    - One of V(Complete), V(Progressing), V(Soaking), V(AwaitingApproval), V(Paused), V(Halted), V(RolledBack).
    - For an application also V(Waiting), for a wave, for pruning or for another application, and V(Incomplete).
  returned: success
  type: str
message:
  description: What the rollout waits for, or why it stopped.
  returned: success
  type: str
paused:
  description: Whether a pause is in force, also when no change is being rolled out.
  returned: success
  type: bool
revision:
  description: The number of the revision that the template and its overrides are at.
  returned: success
  type: int
stable_revision:
  description: What the clusters run that the rollout has not reached. Null if that is from before the policy had one.
  returned: success
  type: int
stages:
  description: In order. The last is named V(*), and holds the clusters that no other names.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The stage's name.
      type: str
    clusters:
      description: Those of the workload's clusters that are in it.
      type: list
      elements: str
    passed:
      description: Whether RV(revision) has passed it.
      type: bool
clusters:
  description:
    - By cluster, the C(revision) that it has applied (null while it has not), whether it is C(healthy), and the C(age)
      of that knowledge in seconds. Also C(reconciler), as in M(flotilla.kube.cluster_info).
  returned: success
  type: dict
history:
  description: The revisions that are kept, oldest first.
  returned: success
  type: list
  elements: dict
  contains:
    revision:
      description: Its number. A revision that is rolled out again later gets a new one.
      type: int
    began:
      description: When its rollout began.
      type: str
    outcome:
      description: One of V(Complete), V(Progressing), V(Halted), V(RolledBack) and V(Superseded).
      type: str
"""
