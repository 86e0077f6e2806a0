minor_changes:
  - >-
    Room is counted node by node. Node selectors, required node affinity, tolerations, members' ResourceQuotas,
    ``resourceModels`` and the components of workloads with several pod templates count, also in ``plan`` and drills.
  - >-
    A binding that lacks room has Karmada's reasons in ``Scheduled``, ``Unschedulable`` or ``SchedulerError``. Tasks still
    report ``NoClusterFit``. Its ``replicaRequirements`` gain ``priorityClassName``, and ``namespace`` when it is next written.
