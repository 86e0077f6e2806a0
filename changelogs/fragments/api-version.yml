minor_changes:
  - rollout, rollout_info, rebalance - ``api_version`` follows from the kind, unless two API groups have that kind.
