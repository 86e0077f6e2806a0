---
minor_changes:
  - In the ``predicate`` of an image overrider, ``*`` stands for every entry of a list. ``Tag`` takes ``tag@digest``.
  - >-
    What a policy asks for and does not get is warned of, such as an override for an unknown container, or a cluster name that is
    no member's. A warning names its objects, and appears only in ``reconcile`` and in the tasks that hold them or their policies.
bugfixes:
  - >-
    An override of an image's ``Registry`` or ``Repository`` keeps the digest of ``tag@digest``. A copy that had lost it gets it
    back with the next change of its pods, so that the upgrade restarts no pod. Until then a warning names it.
