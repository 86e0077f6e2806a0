---
minor_changes:
  - Mass deletions are counted for each namespace as well as for the hub.
  - cluster - add ``state=joined``, and warn when an omitted ``state`` lifts a cordon or a drain.
  - cluster - a drain returns ``staying`` and ``without_successor``, and its ``remaining`` leaves out what is in ``staying``.
  - workload - add ``placement.stay_on_drain``.
bugfixes:
  - No copy is deleted and no share is lowered until successors have taken over, whatever moved the workload.
  - >-
    A deleted Namespace or CRD is released on a member where it holds preserved or unmanaged objects, and is kept while it holds
    wanted copies.
  - A finished Job is not placed again, and an Indexed Job is never divided.
