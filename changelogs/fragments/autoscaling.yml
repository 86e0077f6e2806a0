---
major_changes:
  - >-
    ``CronFederatedHPA`` scales a template on a schedule, and ``FederatedHPA`` by the metrics of its pods on all members.
    ``workload`` leaves the counts that they set, and a takeover keeps Karmada's at work. Install ``requirements.txt`` again, which
    now has ``cronsim`` and ``tzdata``, and run ``hub`` and the role ``reconcile`` again.
minor_changes:
  - plan - returns ``autoscalers``, and plans workloads with the counts that those would set.
  - >-
    When members' own autoscalers raise the total of a workload that is divided by static weights, a member that has a weight and no
    copy now gets its share.
  - sandbox - pods with the annotation ``sandbox.flotilla.kube/usage`` or ``sandbox.flotilla.kube/load`` have CPU and memory metrics.
