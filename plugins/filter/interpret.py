# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Runs or checks a resource interpreter."""

DOCUMENTATION = r"""
name: interpret
short_description: Run or check a resource interpreter, with no cluster
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Does what M(flotilla.kube.interpret) does, inside an expression.
  - Without O(operation), it checks the customization alone, and raises an error that names every problem.
positional: operation
options:
  _input:
    description:
      - A C(ResourceInterpreterCustomization) or a list of them, as data or as YAML text.
      - An empty list asks the built-in interpreter.
    type: raw
    required: true
  operation:
    description: The operation to run, named as in C(karmadactl interpret).
    type: str
    choices:
      - Retain
      - InterpretReplica
      - InterpretComponent
      - ReviseReplica
      - InterpretStatus
      - AggregateStatus
      - InterpretHealth
      - InterpretDependency
  desired:
    description: The object as the hub holds it. An operation on one object takes either this or O(observed).
    type: raw
  observed:
    description: The object as a member holds it.
    type: raw
  status_items:
    description: For V(AggregateStatus), one entry for each member. If it is unset, the script gets C(nil).
    type: list
    elements: dict
  replicas:
    description: For V(ReviseReplica), the number of replicas.
    type: int
  health_scripts:
    description: The path of a folder of Argo CD's health scripts. A relative one starts at the working directory.
    type: str
    version_added: 0.2.0
notes:
  - Unlike the module, the filter does not mask the values of a Secret that it returns.
seealso:
  - module: flotilla.kube.interpret
"""

EXAMPLES = r"""
- name: Test a Widget's interpreter
  ansible.builtin.assert:
    that:
      - "'InterpretHealth' in (interpreter | flotilla.kube.interpret).operations"
      - (interpreter | flotilla.kube.interpret('InterpretReplica', desired=widget)).replica == 3
      - (interpreter | flotilla.kube.interpret('ReviseReplica', desired=widget, replicas=1)).revised.spec.size == 1
  vars:
    interpreter: "{{ lookup('file', 'widget-interpreter.yaml') }}"
    widget: {apiVersion: example.com/v1, kind: Widget, metadata: {name: web}, spec: {size: 3}}
"""

RETURN = r"""
_value:
  description: The return values of M(flotilla.kube.interpret), such as C(healthy) for V(InterpretHealth).
  type: dict
"""

import importlib.util
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleFilterError
from ansible.module_utils.basic import missing_required_lib

from ..plugin_utils._ansible.compat import as_data, native
from ..plugin_utils._api.errors import FlotillaError
from ..plugin_utils._api.objects import Object
from ..plugin_utils._interpreters.lua import LuaPool
from ..plugin_utils._operations.interpret import interpret


@cache
def _pool_of(process_id: int) -> LuaPool:
    """Calls share a worker, which is slow to start. A forked process must not talk to its parent's."""
    if missing := [name for name in ("lupa", "orjson") if not importlib.util.find_spec(name)]:
        raise AnsibleFilterError(missing_required_lib(", ".join(missing)))
    return LuaPool(workers=1)


def interpret_filter(
    customization: Any,
    operation: str | None = None,
    *,
    desired: Any = None,
    observed: Any = None,
    status_items: Any = None,
    replicas: Any = None,
    health_scripts: str | None = None,
) -> Object:
    folder = None if health_scripts is None else Path(str(health_scripts)).expanduser()
    options = [customization, operation, desired, observed, status_items, replicas]
    try:
        return as_data(interpret(_pool_of(os.getpid()), *native(options), health_scripts=folder))
    except FlotillaError as error:
        raise AnsibleFilterError(str(error)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"interpret": interpret_filter}
