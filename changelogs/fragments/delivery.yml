---
minor_changes:
  - >-
    ``workload`` and ``plan`` have ``recreate``, for changes that a member refuses as immutable. A template can also have the
    annotation ``flotilla.kube/recreate``.
  - >-
    Check mode and ``plan`` dry-run changes on the members. A change can have a ``refusal``, or the action ``replace``. With
    ``wait``, check mode fails where the run would.
  - A repair that a member keeps undoing backs off, and names the field manager that does it.
bugfixes:
  - >-
    Changes that kubectl can make and server-side apply cannot are made, such as a switch to the strategy ``Recreate``, a
    variable that is given twice, and the repair of an edited port.
  - >-
    A Job's ``ttlSecondsAfterFinished`` takes effect, also for Jobs that finished before the upgrade, and a changed Job that
    has one replaces its finished copy.
  - An injected CA or a filled-in placeholder stays, and a replaced entry of ``imagePullSecrets`` goes.
  - A server's refusal begins with the field and the cause, and leaves out a long value.
