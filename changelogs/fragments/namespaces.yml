---
bugfixes:
  - >-
    A namespace that is made on demand has the labels and annotations of the hub's Namespace, Pod Security among them, and its
    ClusterOverridePolicies, before anything runs in it. Later edits follow. Namespaces that 0.1.0 made stay as they are. Run the
    role ``reconcile`` again, so that a service may watch Namespaces.
