# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""The options that name the workload of a rollout."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  name:
    description: The template's name. Give this or O(application).
    type: str
  application:
    description: The C(name) of a M(flotilla.kube.workload) task, whose objects are rolled out as one.
    type: str
    version_added: 0.2.0
  namespace:
    description: Its namespace, if its kind has one. For an application, the default is C(default).
    type: str
  kind:
    description: Its kind.
    type: str
    default: Deployment
  api_version:
    description: Its API version. If you leave it out, it follows from O(kind).
    type: str
    default: apps/v1
"""
