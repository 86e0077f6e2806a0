# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""How a module chooses among workloads."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  api_version:
    description: Only templates of this API group. The version itself makes no difference.
    type: str
  kind:
    description: Only templates of this kind.
    type: str
  namespace:
    description: Only templates in this namespace.
    type: str
  name:
    description: Only templates of this name.
    type: str
  labels:
    description: Only templates that have all of these labels.
    type: dict
  cluster:
    description: Only workloads that are placed on this member.
    type: str
"""
