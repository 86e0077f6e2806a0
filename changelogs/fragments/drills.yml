---
minor_changes:
  - plan - the option ``drill``, also of the filter, takes each cluster, zone, region or provider down in turn, and says what
    would move, what would be stranded and why, and which survivor would be full.
