---
galaxy_info:
  author: The flotilla.kube contributors
  description: Bring member clusters in line with the hub
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: GenericLinux
      versions: [all]
  galaxy_tags: [kubernetes, multicluster]
dependencies: []
