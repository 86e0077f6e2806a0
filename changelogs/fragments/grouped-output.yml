---
minor_changes:
  - workload - check mode warns of a workload that no member would take, and lists it in ``pending``.
  - workload - what is pending for the same reason shares one warning, and so do equal findings in the summary of the role ``audit``.
