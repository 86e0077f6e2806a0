---
galaxy_info:
  author: The flotilla.kube contributors
  description: Compare the hub with what the members really hold, and write reports
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: GenericLinux
      versions: [all]
  galaxy_tags: [kubernetes, audit]
dependencies: []
