---
minor_changes:
  - >-
    The source ``flotilla.kube.events`` gives Event-Driven Ansible the state and the changes of members, evictions, rollouts
    and residuals. The rulebook ``flotilla.kube.audit_on_recovery`` audits a member when it recovers.
  - A reconciler records the residuals that it finds on a returning member in the Cluster's ``status.flotilla.residuals``.
