# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Where a module's objects come from."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  definition:
    description:
      - Objects given in the task, as one object, a list of them, or YAML or JSON text.
      - Ansible templates this like any other argument. Use O(src) for a manifest that holds Jinja-like braces.
    type: raw
  src:
    description:
      - A file or folder on the control node, or a list of them, looked for as in any role, under C(files/).
      - A file may hold several YAML or JSON documents, or a C(List). It may be vault-encrypted, and is never templated.
      - A folder gives every C(.yml), C(.yaml) and C(.json) file below it, in the order of their paths.
      - A path that gives no object is an error.
    type: raw
  template:
    description:
      - A Jinja template on the control node, or a list of them, looked for as in any role, under C(templates/).
      - It is rendered with the task's variables, as by the P(ansible.builtin.template#lookup) lookup.
    type: raw
"""
