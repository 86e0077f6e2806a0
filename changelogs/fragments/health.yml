---
minor_changes:
  - >-
    Health is healthy, progressing or failed, with a reason. ``workload_info``, ``work_info``, ``interpret`` and ``audit``
    return ``health_state`` and ``health_reason``. The stored values and boolean scripts keep their meaning.
  - A wait ends at the first workload that has failed for good, and a failed canary stops its rollout at once.
  - The module ``health_scripts`` stores Argo CD's ``health.lua`` scripts on the hub, and ``interpret`` can try them.
bugfixes:
  - >-
    States that are meant to last are healthy, such as ``OnDelete`` updates, paused Deployments, claims that wait for their
    first consumer, and disruption budgets that select too few pods.
  - >-
    Custom kinds that are stalled or reconciling, routes that are not admitted, and ReplicationControllers without their pods
    are no longer healthy.
  - A revision that was halted or rolled back stays held when its policy loses ``rollout``.
  - Native sidecars and pod-level resources count towards a replica's requests, and towards a member's used capacity.
