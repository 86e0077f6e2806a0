---
minor_changes:
  - >-
    Agents and services renew their own tokens for the hub. For one that 0.1.0 installed, run ``cluster`` (for an agent) and
    the role ``reconcile`` again, which grant that right. Pods that run off the hub gain a ServiceAccount that may only patch
    their Secret.
  - cluster - ``max_capacity`` gives a member room beyond its present nodes. ``cluster_info`` returns it.
  - reconcile_deployment - the options ``image_pull_secrets`` and ``openshift``. On OpenShift the pods ask for no user ID.
bugfixes:
  - The service reads ``--api-key-file`` again while it runs.
  - A bound PersistentVolumeClaim can be adopted on k3s, and wherever else the controllers have another name.
  - promote - templates no longer carry the pull secrets and annotations that OpenShift and Rancher make for one cluster.
