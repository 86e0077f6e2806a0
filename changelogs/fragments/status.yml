---
minor_changes:
  - The ``_info`` modules and ``rollout`` return ``reconciler``. In check mode, ``workload`` and ``reconcile`` return ``pending``.
  - >-
    Add the binding conditions ``Accepted`` and ``ScaleDownHeld``, the reasons ``Finished``, ``AwaitingObservation`` and
    ``NotObserved``, and the audit finding and the Event ``Rejected``.
  - Add a debug log, at ``-vvv`` and with the service's ``--log-level debug``.
bugfixes:
  - A copy that is kept is no longer said to go, nor one whose template cannot be read to be of an older version.
  - A template that is deleted and made again is a new object. It inherits no status, and a Job runs again.
  - A wait ends only on status that was seen after the task began. Leases and stored times follow the hub's clock.
  - A Secret with invalid base64 is refused before anything is written.
