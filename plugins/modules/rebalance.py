# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: rebalance
short_description: Reschedule workloads from scratch
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Placed replicas stay where they are, even when a better cluster joins or comes back. This places the chosen
    workloads as if they were new, from their first affinity group, and forgets where their application failed.
  - It runs the engine until every member has been probed, asks for a new placement of each workload that would change,
    and goes on until those have converged. Where another reconciler holds the Lease, it waits for that one.
  - A workload that cannot be rescheduled stays where it is, with a warning.
  - A workload must meet all the options that select. At least one is required, or else O(all).
  - In check mode it contacts no member, so it goes by their last probes.
options:
  workloads:
    description: The templates. One that no policy has placed is an error, and so is an empty list.
    type: list
    elements: dict
    suboptions:
      api_version:
        description: Such as V(apps/v1). It is needed only where two groups have the kind.
        type: str
        aliases: [apiVersion]
      kind:
        description: Its kind.
        type: str
        required: true
      namespace:
        description: Its namespace, if its kind has one.
        type: str
      name:
        description: Its name.
        type: str
        required: true
  all:
    description: With no other option that selects, rebalance every workload.
    type: bool
    default: false
  timeout:
    description: Fail if the workloads have not converged after this many seconds.
    type: float
    default: 600
extends_documentation_fragment:
  - flotilla.kube.filters
  - flotilla.kube.hub
  - flotilla.kube.engine
  - flotilla.kube.attributes
seealso:
  - module: flotilla.kube.plan
"""

EXAMPLES = r"""
- name: Bring the shop back to its primary cluster
  flotilla.kube.rebalance:
    namespace: shop

- name: Rebalance one workload
  flotilla.kube.rebalance:
    workloads:
      - {kind: Deployment, namespace: shop, name: web}

- name: See what rebalancing everything would move
  flotilla.kube.rebalance:
    all: true
  check_mode: true
  diff: true
"""

RETURN = r"""
workloads:
  description: The chosen workloads.
  returned: success
  type: list
  elements: dict
  contains:
    template:
      description: Its C(apiVersion), C(kind), C(namespace) and C(name).
      type: dict
    changed:
      description: Whether it moved, or a failure was forgotten.
      type: bool
    before:
      description: Replicas by cluster before, with 0 for a kind that has none.
      type: dict
    after:
      description: Replicas by cluster afterwards.
      type: dict
    cleared_failures:
      description: The members where its application had failed, and that it no longer avoids.
      type: list
      elements: str
    message:
      description: Why it cannot be rescheduled, or an empty string.
      type: str
changes:
  description: What the rebalance calls for on members, as M(flotilla.kube.plan) returns it. At most 1000 entries.
  returned: success
  type: list
  elements: dict
change_count:
  description: How many entries RV(changes) would have without its limit.
  returned: success
  type: int
pending:
  description: What is left undone for these workloads, as M(flotilla.kube.reconcile) returns it.
  returned: success
  type: list
  elements: dict
"""
