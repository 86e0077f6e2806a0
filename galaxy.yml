---
namespace: flotilla
name: kube
version: 0.1.0
readme: README.md
authors:
  - The flotilla.kube maintainers
description: Run workloads across many Kubernetes clusters through Karmada's API, with no control plane to operate.
license:
  - GPL-3.0-or-later
tags: [cloud, infrastructure, kubernetes, karmada, multicluster]
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - "**/__pycache__"
  - Makefile
  - benchmarks
  - changelogs/.plugin-cache.yaml
  - changelogs/fragments
  - examples # They are used from a checkout, and need awx.awx, which galaxy-importer would report missing.
  - extensions/molecule
  - pyproject.toml
  - requirements-dev.txt
  - tests
