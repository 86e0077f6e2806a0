---
release_summary: >-
  Run ``hub`` again after upgrading. A hub with the CRDs of 0.1.0 keeps working, but only the new ones refuse invalid edits to
  the engine's stored state. Upgrade services and pull agents too, since those of 0.1.0 answer no probe request and use their
  own clock.
breaking_changes:
  - Many messages are reworded. Match on ``reason``, not on text.
  - workload - ``wait`` lasts until a Job has completed, unless it is suspended. It used to pass as soon as the Job had been made.
  - >-
    Jinja in overrides refuses what real Jinja would answer differently, such as ``3 | max(5)``, ``int(5)`` and a map key that is
    no string.
  - Bindings, Works and revisions that are invalid or in the wrong namespace are rejected.
  - >-
    sandbox - clusters are sealed, and call no webhook or APIService, unless they have ``sealed=false``. The next task that lists
    an existing cluster restarts it to seal it.
