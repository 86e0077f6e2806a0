---
minor_changes:
  - >-
    Well-known custom kinds need no script: those of Argo Rollouts and Workflows, cert-manager, Flink, Flux, the Gateway API, KEDA,
    Kubeflow, KubeRay, Kyverno, OpenKruise, OpenShift, the Prometheus operator, Spark and Volcano. Customizations still come first.
  - >-
    DeploymentConfigs and Notebooks now have replicas, and so do Rollouts and OpenKruise's sets where the hub has no CRD for them.
    One that is already placed stays whole on its members until it is rebalanced or its placement changes.
breaking_changes:
  - >-
    An object of a well-known custom kind is progressing until its controller reports on it, and can fail. A wait for one on a
    member that lacks its operator used to succeed, and now times out. To keep that, script its ``healthInterpretation``.
  - >-
    With ``propagateDeps``, well-known custom kinds bring the objects that they name, if the hub has those. A member's own object
    of the same name is a conflict, as for any dependency. The service needs rights on those kinds, such as Flux's sources:
    add them to ``reconcile_kubernetes_template_kinds``, or the workload waits.
bugfixes:
  - The hub no longer refuses the merged status of an Argo Rollout, whose ``observedGeneration`` is a string.
  - >-
    The worker counts of Ray's autoscaler, the images of a DeploymentConfig's triggers and the claims that Volcano makes are no
    longer put back as drift.
  - >-
    Copies that were sent before a customization or CRD told of their replicas shrink only once their successors run, and keep all
    their replicas if the workload fits nowhere.
