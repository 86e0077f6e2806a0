---
major_changes:
  - >-
    ``FederatedResourceQuota``, ``Remedy`` and ``ResourceInterpreterWebhookConfiguration`` are implemented. Run ``hub`` again for their
    CRDs, and install the service again for its rights.
minor_changes:
  - >-
    The label ``resourcetemplate.karmada.io/deletion-protected: Always`` keeps an object from being deleted or pruned. ``hub`` installs
    two admission policies for it, and warns where it cannot.
  - >-
    hub - ``karmada_conventions`` turns on Karmada's success Events, its marks on policies and templates, its names for new Works, and
    the propagation of every Namespace.
  - >-
    Bindings, Works and copies gain Karmada's ``permanent-id`` labels and its annotations with their next change. A released copy loses
    them, and ``resourcetemplate.karmada.io/generation`` too.
  - >-
    The new binding of a template with a colon or a capital in its name is named as in Karmada. ``lastScheduledTime`` is renewed with
    each change of the binding, and a WorkloadRebalancer's results are sorted.
  - cluster_info - returns ``remedy_actions``.
