---
major_changes:
  - >-
    Deleting a Cluster, with kubectl or ``karmadactl unjoin``, now removes the member as ``state: absent`` does, and releases
    its copies. A finalizer holds the Cluster until a reconciler has done that. Install services again, so that they may
    delete the member's Secret.
minor_changes:
  - cluster - a member's Secret also has Karmada's keys ``token`` and ``caBundle``, where a token is the whole login.
  - "cluster - ``state: absent`` with ``force`` gives up the Works of a member whose Cluster is missing."
bugfixes:
  - >-
    An update through Karmada's Go types no longer loses how a member was joined. One that would lose the state of a binding
    or a Work is refused.
