# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: workload_info
short_description: Report whether workloads are applied and healthy, and if not, why not
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Plans each workload again and compares that with what members last reported to the hub. So a template or a policy
    that was edited while no engine ran is not reported as applied.
  - It contacts no member. RV(workloads[].age) says how old the members' reports are.
  - With O(kind), templates of that kind that no policy selects are returned too. With O(name) alone, so are those of
    the kinds that some policy names.
  - On a Karmada control plane it reports Karmada's own placements, and no age.
options:
  application:
    description:
      - Only the objects of the application of this name, also those that it has yet to prune.
      - O(namespace) is then the application's. It is needed if several have the name.
    type: str
    version_added: 0.2.0
extends_documentation_fragment:
  - flotilla.kube.filters
  - flotilla.kube.hub
  - flotilla.kube.attributes.info
seealso:
  - module: flotilla.kube.work_info
  - plugin: flotilla.kube.healthy
    plugin_type: test
"""

EXAMPLES = r"""
- name: Ask about one workload
  flotilla.kube.workload_info:
    kind: Deployment
    namespace: shop
    name: web
  register: web

- name: Assert that it was healthy everywhere within the last minute
  ansible.builtin.assert:
    that: web is flotilla.kube.healthy(max_age=60)
    fail_msg: "{{ web.workloads | map(attribute='message') }}"
"""

RETURN = r"""
application:
  description:
    - The whole application, as returned by M(flotilla.kube.workload), whatever the other filters are.
    - The test P(flotilla.kube.healthy#test) holds only if this is healthy too.
  returned: with O(application), if that exists
  type: dict
  version_added: 0.2.0
workloads:
  description: The workloads, in the order of group, kind, namespace and name.
  returned: success
  type: list
  elements: dict
  contains:
    template:
      description: Its C(apiVersion), C(kind), C(namespace) and C(name). The template itself may be gone.
      type: dict
    policy:
      description: The C(kind), C(namespace) and C(name) of the policy that governs it, or null.
      type: dict
    generation:
      description: The template's generation, or null where it has none.
      type: int
    applied:
      description: Whether it is placed, and each of its members has applied the present template.
      type: bool
    healthy:
      description: Whether it is applied, and each of its members is ready and finds its copy healthy.
      type: bool
    health_state:
      description: V(Healthy), V(Progressing) (it may become healthy by itself), V(Failed) (it will not) or V(Unknown).
      type: str
      version_added: 0.2.0
    message:
      description: Why not, and whatever else needs attention. Empty when all is well.
      type: str
    age:
      description: The greatest C(age) among its clusters, or null if one is unknown.
      type: float
    conditions:
      description: Each with C(type), C(status), C(reason) and C(message), as its binding would have them now.
      type: list
      elements: dict
    clusters:
      description:
        - By the name of each member where it should be, C(replicas) (null for a kind that has none), C(applied),
          C(healthy), C(health) (V(Healthy), V(Unhealthy) or V(Unknown)), C(reachable), C(template_generation) (of the
          template that the copy was made from), C(status) (the copy's; null while the member is not ready), C(message),
          C(age) (seconds since its status was last seen to be true, or null) and C(reconciler) (V(running), V(stopped)
          or V(lost), as in M(flotilla.kube.cluster_info)).
        - Also the copy's own C(health_state), and its C(health_reason). A healthy copy has a reason only in a state
          that is meant to last, such as a paused Deployment.
      type: dict
    leaving:
      description: By the name of each member that it has left, why a copy may still be running there.
      type: dict
unreadable:
  description: By kind, why its templates could not be read. Workloads of such a kind may be missing from the result.
  returned: success
  type: dict
"""
