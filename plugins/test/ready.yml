---
DOCUMENTATION:
  name: ready
  short_description: Are member clusters ready
  version_added: 0.1.0
  author: The flotilla.kube contributors (!UNKNOWN)
  description:
    - True when each member was ready as of its last probe.
    - It is false for an empty result, a task that failed or was skipped, and any state that is not known.
  options:
    _input:
      description:
        - The result of M(flotilla.kube.cluster_info) or M(flotilla.kube.cluster).
        - Also one entry of such a result, a list of entries, or the result of a loop.
      type: raw
      required: true
    max_age:
      description: The most seconds that may have passed, when the result was made, since a member was last heard from.
      type: float

EXAMPLES: |
  - name: Insist that all members were ready within the last minute
    ansible.builtin.assert:
      that: members is flotilla.kube.ready(max_age=60)

RETURN:
  _value:
    description: Whether there is at least one entry, and each is ready.
    type: bool
