# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""The options that name the workload of a rollout."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  name:
    description: The template's name.
    type: str
    required: true
  namespace:
    description: Its namespace, if its kind has one.
    type: str
  kind:
    description: Its kind.
    type: str
    default: Deployment
  api_version:
    description: Its API version.
    type: str
    default: apps/v1
"""
