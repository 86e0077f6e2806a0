---
major_changes:
  - >-
    A ``ClusterGrant`` limits namespaces to some of the members. Taking a member away deletes nothing. Upgrade every reconciler and run
    ``hub`` again before the first grant.
