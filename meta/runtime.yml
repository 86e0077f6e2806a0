---
requires_ansible: ">=2.16.0"
action_groups:
  hub:
    - audit
    - cluster
    - cluster_info
    - health_scripts
    - hub
    - log_info
    - plan
    - promote
    - rebalance
    - reconcile
    - reconcile_deployment
    - resource_info
    - rollout
    - rollout_info
    - work
    - work_info
    - workload
    - workload_info
