# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: health_scripts
short_description: Store Argo CD's health scripts on the hub
version_added: 0.2.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Stores each C(health.lua) of a folder as a C(ResourceInterpreterCustomization), by which every reconciler and agent
    then judges the health of that kind. A script that has left the folder is removed from the hub.
  - Nothing is written if a script is misplaced or does not compile.
  - The task runs no engine. A running reconciler applies the scripts at once, and otherwise the next run does.
options:
  src:
    description:
      - A folder on the control node, looked for as in any role, under C(files/). Required for O(state=present).
      - It is laid out like Argo CD's C(resource_customizations), as C(GROUP/KIND/health.lua), or C(KIND/health.lua)
        for the core group. In a folder's name, V(_) stands for any text. Other files are not read.
    type: str
  name:
    description:
      - The name of this set of scripts, in lower-case letters, digits and hyphens.
      - A task changes and removes only the scripts of its own set, so give each folder a name of its own.
    type: str
    default: argo-cd
  state:
    description: Whether the hub is to hold the set.
    type: str
    choices: [present, absent]
    default: present
extends_documentation_fragment:
  - flotilla.kube.hub
  - flotilla.kube.attributes
seealso:
  - module: flotilla.kube.interpret
"""

EXAMPLES = r"""
- name: Judge custom resources as Argo CD does
  flotilla.kube.health_scripts:
    src: argo-cd/resource_customizations

- name: Remove those scripts
  flotilla.kube.health_scripts:
    state: absent
"""

RETURN = r"""
kinds:
  description: The kinds that the set has a script for.
  returned: success
  type: list
  elements: str
  sample: ["*.*.crossplane.io", Certificate.cert-manager.io]
changes:
  description: What was done, or in check mode would be.
  returned: success
  type: list
  elements: str
"""
