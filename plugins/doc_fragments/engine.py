# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""How a module that runs the engine reaches and judges members."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  member_kubeconfig:
    description:
      - The kubeconfig on the control node, or a list of them, that holds the contexts of members joined with
        C(credentials=local). The hub stores only the name of such a member's context.
      - The default is the files in E(KUBECONFIG), or else C(~/.kube/config).
    type: raw
  probe_interval:
    description: Seconds between two probes of a member.
    type: float
    default: 10
  failure_threshold:
    description:
      - How many seconds a changed probe result must last before a member's C(Ready) condition flips, in either
        direction.
    type: float
    default: 30
"""
