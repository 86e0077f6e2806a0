---
major_changes:
  - >-
    With a reconciler running, a user with rights in one namespace can run ``workload``, ``rollout``, ``plan``, check mode and the
    ``_info`` modules that read the hub. ``hub`` adds the collection's kinds to the roles ``admin``, ``edit`` and ``view``, so
    whoever has ``edit`` in a namespace of the hub can now place workloads in it on members. Run ``hub`` and the role
    ``reconcile`` again.
minor_changes:
  - >-
    Every authenticated user of the hub can read its identity, its Leases, and what the reconciler publishes of members and
    cluster-wide policies. That holds no address, credential or override rule.
  - >-
    On a hub with more than 150 Works, a task whose objects are in one namespace reads only that namespace, and so no longer
    reconciles the others in passing. Schedule ``reconcile``, or run the service.
  - workload, rollout - a task that lacks a right for one of its writes now fails before the first.
bugfixes:
  - A task that fails after it has written to the hub now reports ``changed``.
