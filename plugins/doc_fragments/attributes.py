# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""What the modules support."""


class ModuleDocFragment:
    # For a module that writes.
    DOCUMENTATION = r"""
options: {}
attributes:
  action:
    description: Runs on the control node, whichever host the task is for.
    support: full
  async:
    description: Can be used with the C(async) keyword.
    support: none
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Shows what it changes, or would change, in diff mode.
    support: full
"""

    # For a module that only reads.
    INFO = r"""
options: {}
attributes:
  action:
    description: Runs on the control node, whichever host the task is for.
    support: full
  async:
    description: Can be used with the C(async) keyword.
    support: none
  check_mode:
    description: Can predict its changes without making them.
    support: full
    details: It changes nothing.
  diff_mode:
    description: Shows what it changes, or would change, in diff mode.
    support: N/A
    details: It changes nothing.
"""
