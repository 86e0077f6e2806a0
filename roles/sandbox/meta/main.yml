---
galaxy_info:
  author: The flotilla.kube contributors
  description: Run a hub and member clusters as local processes
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: GenericLinux
      versions: [all]
  galaxy_tags: [kubernetes, testing]
dependencies: []
