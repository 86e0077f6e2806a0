# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: rollout
short_description: Follow, approve, pause or roll back a staged rollout
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - For an application, or one workload whose policy has C(spec.flotilla.rollout). Every operation returns its status
    and its history.
  - A command is stored on the hub. The module then runs the engine until the workload has converged or, where another
    reconciler holds the Lease, waits for that one.
  - Only a restart changes a template. After a rollback the members run the earlier revision until a template or one of
    its overrides changes, or until O(operation=retry).
options:
  operation:
    description: What to do.
    type: str
    default: status
    choices:
      status: Give no command. With O(wait), follow the rollout; without, do what M(flotilla.kube.rollout_info) does.
      approve: Let O(stage) start, for the revision that is being rolled out and no later one.
      pause: Give the new revision to no more clusters, and stop the deadline. It holds for later changes too.
      resume: End a pause. The deadline starts again.
      retry: Take a revision that was halted or rolled back through the stages again.
      rollback: Put every cluster on an earlier revision at once.
      reject: Fail the rollout that is under way, as its deadline would. Its policy says what follows.
      restart: Restart the pods of the Deployments, StatefulSets and DaemonSets, as a new revision, each time. It is
        refused while the rollout is halted or rolled back.
  stage:
    description: With O(operation=approve), the stage. It may be approved before the rollout reaches it.
    type: str
  revision:
    description:
      - With O(operation=rollback), a number from RV(history).
      - The default is the last revision that was rolled out completely, before the present one.
    type: int
  wait:
    description:
      - Wait until the rollout goes no further by itself, that is, until it is complete or rolled back and all members
        are healthy, or it is halted, paused or waiting for approval.
      - The task fails if it is then halted or rolled back, unless that is what the operation asked for.
    type: bool
    default: false
  wait_timeout:
    description: The timeout, in seconds, for running the engine, with or without O(wait).
    type: float
    default: 300
extends_documentation_fragment:
  - flotilla.kube.rollout
  - flotilla.kube.hub
  - flotilla.kube.engine
  - flotilla.kube.attributes
seealso:
  - module: flotilla.kube.rollout_info
  - module: flotilla.kube.workload
"""

EXAMPLES = r"""
- name: Let the release into Europe, and follow it from there
  flotilla.kube.rollout:
    namespace: shop
    name: web
    operation: approve
    stage: eu
    wait: true

- name: Go back to revision 3
  flotilla.kube.rollout:
    namespace: shop
    name: web
    operation: rollback
    revision: 3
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
      of that knowledge in seconds. Where the task only reads the status, also C(reconciler), as in
      M(flotilla.kube.cluster_info).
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
changes:
  description: What the command calls for on members, as M(flotilla.kube.plan) returns it. At most 1000 entries.
  returned: unless it only reported
  type: list
  elements: dict
change_count:
  description: How many entries RV(changes) would have without its limit.
  returned: unless it only reported
  type: int
"""
