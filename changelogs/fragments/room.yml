minor_changes:
  - >-
    Room is counted node by node. Node selectors, required node affinity, tolerations, members' ResourceQuotas,
    ``resourceModels`` and the components of workloads with several pod templates count, also in ``plan`` and drills.
  - >-
    A binding that lacks room has Karmada's reasons in ``Scheduled``, ``Unschedulable`` or ``SchedulerError``. Tasks still
    report ``NoClusterFit``. Its ``replicaRequirements`` gain ``priorityClassName``, and ``namespace`` when it is next written.
  - >-
    ``schedulePriority`` decides which workload gets room that is short. A new workload whose PriorityClass is missing
    waits for it.
  - >-
    ``spreadByLabel`` spreads a workload over the values of a label. It used to be ignored with a warning, so remove it
    from a policy whose copies are to stay on every cluster.
  - >-
    Under dynamic weights and Aggregated, replicas that stay unschedulable on a member for five minutes move to members that
    have room. ``spec.flotilla.descheduling`` changes the time, or turns that off.
