---
major_changes:
  - >-
    A ``workload`` task with a ``name`` is an application. It is pruned, released in waves and stages, rolled back and failed
    over as one. Run ``hub`` and upgrade the reconcilers, with their roles, before you use it.
minor_changes:
  - >-
    ``workload`` has ``prune``, ``depends_on``, ``restart_on_config_change`` and ``placement.rollout``. ``rollout``,
    ``rollout_info`` and ``workload_info`` have ``application``, and ``rollout`` the operations ``reject`` and ``restart``.
