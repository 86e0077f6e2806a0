---
minor_changes:
  - >-
    audit - each workload has a ``verdict``, which in an outage tells those that have failed over from those that are degraded,
    stranded or in trouble. The result also has ``applications`` and ``causes``, and with ``drill`` a summary of outage drills.
  - >-
    audit - a pull member is judged by its agent's reports, with their age. It is ``Unreachable`` only when there is none within
    ``agent_max_age``, and is not searched for residuals.
  - >-
    audit role - the HTML report shows verdicts, causes, applications and outage drills, and groups the copies of a large fleet.
    Its drills stop after ``audit_drill_timeout``, and an empty ``audit_drill`` turns them off.
bugfixes:
  - reconcile - a copy that is removed while its member is searched is no longer reported as a residual.
