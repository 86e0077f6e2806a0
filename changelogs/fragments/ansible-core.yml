---
major_changes:
  - The collection runs on ansible-core 2.16 and later, so an execution environment can keep the one of its base image.
minor_changes:
  - rollout - ``rollout_info`` is the module for reading a rollout's status. ``operation=status`` keeps working.
