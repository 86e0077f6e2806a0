---
sections:
  - title: Guides
    toctree:
      - guide_modules
