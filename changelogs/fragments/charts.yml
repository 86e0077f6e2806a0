---
minor_changes:
  - >-
    ``workload`` and ``plan`` take a Helm chart as ``helm`` and an overlay as ``kustomize``, and render them with the programs on
    the control node. Values can differ by cluster, generated passwords and certificates are kept, and hooks run once for each
    release.
  - A chart or a kustomization that is given as ``src`` gets a message that names the right option.
  - A task without ``name`` warns when it sends a hook that is meant for a test, a deletion or a rollback.
