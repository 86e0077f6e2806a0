---
minor_changes:
  - >-
    The modules ``resource_info`` and ``log_info`` read objects and logs from all members at once, and the lookup
    ``member_kubeconfig`` gives kubernetes.core's modules a short-lived credential for one.
