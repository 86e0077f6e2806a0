# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""How a plugin that goes to the members themselves chooses and reaches them."""


class ModuleDocFragment:
    ACCESS = r"""
options:
  member_kubeconfig:
    description:
      - The kubeconfig on the control node, or a list of them, that holds the contexts of members joined with
        C(credentials=local).
      - The default is the files in E(KUBECONFIG), or else C(~/.kube/config).
    type: raw
  timeout:
    description: Seconds that each member may take in all, from 1 to 3600. Up to 50 members are asked at once.
    type: float
    default: 30
"""

    DOCUMENTATION = r"""
options:
  clusters:
    description: Only these members. The default is all.
    type: list
    elements: str
  cluster_labels:
    description: Only the members that have all of these labels.
    type: dict
  max_bytes:
    description:
      - The most that is returned, as JSON, from 1,000 to 100,000,000. The default suits AWX, which drops a result
        of over 700 kB.
      - It is divided evenly where it does not suffice, and the members that lose something are named in C(truncated).
    type: int
    default: 600000
notes:
  - It reads with the members' credentials, so it needs the right to read the Secrets in C(karmada-cluster).
  - A member that cannot be read does not fail the task. It gives a warning, and is named in C(unreadable).
"""
