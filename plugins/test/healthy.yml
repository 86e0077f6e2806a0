---
DOCUMENTATION:
  name: healthy
  short_description: Are workloads applied and healthy on all their members
  version_added: 0.1.0
  author: The flotilla.kube contributors (!UNKNOWN)
  description:
    - True when each member is ready, has applied the present version, and finds its copy healthy.
    - It is false for an empty result, a task that failed or was skipped, and any state that is not known.
  options:
    _input:
      description:
        - The result of M(flotilla.kube.workload_info), M(flotilla.kube.work_info) or M(flotilla.kube.workload).
        - Also one entry of such a result, a list of entries, or the result of a loop.
      type: raw
      required: true
    max_age:
      description: The most seconds that may have passed, when the result was made, since a member was last heard from.
      type: float

EXAMPLES: |
  - name: Wait until the shop is healthy
    flotilla.kube.workload_info:
      namespace: shop
    register: shop
    until: shop is flotilla.kube.healthy(max_age=60)
    retries: 30

RETURN:
  _value:
    description: Whether there is at least one entry, and each is healthy.
    type: bool
