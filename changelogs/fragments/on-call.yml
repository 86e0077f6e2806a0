---
minor_changes:
  - >-
    A failed wait, a rollout's message, ``workload_info`` and ``audit`` say why a copy does not run, from its pods on the member,
    with equal causes grouped. A member's credential needs ``list`` on pods, ReplicaSets and Events for that.
  - >-
    A diff is YAML, holds only the changed lines and the keys that lead to them, and shows once what changes alike on several
    clusters or objects.
  - Progress lines count the task's own workloads, and name what it waits for.
  - >-
    The result of a failed ``workload`` task is smaller. ``workloads`` keeps those that are not healthy, and healthy ones only up
    to 5 kB. With ``name``, both ``workloads`` and ``pending`` are cut at that size.
