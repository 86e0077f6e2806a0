---
DOCUMENTATION:
  name: applied
  short_description: Have the members applied what the hub wants
  version_added: 0.1.0
  author: The flotilla.kube contributors (!UNKNOWN)
  description:
    - True when each member has applied the present version, by its last report. It says nothing of health.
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
  - name: Show the workloads that are not applied
    ansible.builtin.debug:
      msg: "{{ shop.workloads | reject('flotilla.kube.applied') | map(attribute='message') }}"

RETURN:
  _value:
    description: Whether there is at least one entry, and each is applied.
    type: bool
