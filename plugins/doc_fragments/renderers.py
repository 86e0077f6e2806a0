# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Objects that a program renders."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  helm:
    description:
      - A Helm chart, rendered with its CRDs by C(helm template). Helm 3 or 4 must be on the control node's C(PATH).
      - The chart sees each member's Kubernetes version and API versions. Helm contacts no cluster.
      - Install and upgrade hooks run in their order, once for each release. Other hooks are never sent.
      - What the chart generates anew each time, such as a password, keeps the value that the hub has, with a warning.
    type: dict
    suboptions:
      chart:
        description:
          - A folder or an archive on the control node, looked for as in any role, under C(files/). It must hold its
            dependencies.
          - Or a chart's name in O(helm.repo), an C(oci://) reference, the URL of an archive, or C(repository/name)
            for a repository that C(helm repo add) has added.
        type: str
        required: true
      repo:
        description:
          - The URL of a chart repository, or C(oci://) and a path in a registry.
          - For a private one, run C(helm repo add) or C(helm registry login) first.
        type: str
      version:
        description: The version to pull, or a range, in quotes. By default, each task takes the newest.
        type: str
      plain_http:
        description: Whether the OCI registry is reached without TLS.
        type: bool
        default: false
      release_name:
        description: The chart's C(.Release.Name). The default is the task's C(name).
        type: str
      values:
        description: Values for the chart. They win over O(helm.values_files).
        type: dict
      values_files:
        description:
          - Files of values, looked for under C(files/). A later one wins.
          - They may be vault-encrypted, and are never templated.
        type: list
        elements: str
      cluster_values:
        description:
          - Values for some of the members. Every entry that picks a member applies, in order, over the common values.
          - What comes out differently becomes override policies. A Secret's data cannot differ.
          - A member that joins later gets nothing of the chart until the task runs again.
        type: list
        elements: dict
        suboptions:
          clusters:
            description: Picks only members with one of these names.
            type: list
            elements: str
          labels:
            description: Picks only members that have all these labels.
            type: dict
          values:
            description: As O(helm.values).
            type: dict
          values_files:
            description: As O(helm.values_files).
            type: list
            elements: str
      regenerate:
        description:
          - Objects whose generated values are replaced, each as C(Kind/name), such as V(Secret/web-tls).
          - A value is replaced wherever the chart uses it. Every task that has this option replaces it again.
        type: list
        elements: str
  kustomize:
    description:
      - A folder with a C(kustomization.yaml) on the control node, looked for as in any role, under C(files/).
      - It is built by C(kustomize build), or by C(kubectl kustomize) if only that is on the C(PATH).
    type: str
"""
