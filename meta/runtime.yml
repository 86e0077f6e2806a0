---
requires_ansible: ">=2.16.0"
action_groups:
  hub:
    - audit
    - cluster
    - cluster_info
    - health_scripts
    - hub
    - plan
    - promote
    - rebalance
    - reconcile
    - reconcile_deployment
    - rollout
    - rollout_info
    - work
    - work_info
    - workload
    - workload_info
