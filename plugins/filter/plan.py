# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Plans a list of objects."""

DOCUMENTATION = r"""
name: plan
short_description: Say where workloads would go and why, with no hub
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Does what M(flotilla.kube.plan) does with C(offline=true), inside an expression.
  - A Cluster with no status counts as ready, with room for anything and able to serve any kind.
options:
  _input:
    description: Clusters, templates, policies, customizations, CRDs and present bindings, as data or as YAML text.
    type: raw
    required: true
  namespace:
    description: The namespace of each object that needs one and has none.
    type: str
    default: default
  system_namespaces:
    description: The system namespaces that the hub allows, as in M(flotilla.kube.hub).
    type: list
    elements: str
    default: []
    version_added: 0.2.0
  drill:
    description: Return the RV(flotilla.kube.plan#module:drills) for outages of this size, in place of the workloads.
    type: str
    choices: [cluster, zone, region, provider]
    version_added: 0.2.0
notes:
  - Unlike the module, the filter does not mask the values of a Secret that it returns.
seealso:
  - module: flotilla.kube.plan
"""

EXAMPLES = r"""
- name: Test a policy
  ansible.builtin.assert:
    that: "(objects | flotilla.kube.plan)[0].clusters == {'ams-1': 3, 'fra-1': 1}"
  vars:
    objects: "{{ query('file', 'clusters.yml', 'web.yml', 'policy.yml') }}"

- name: Assert that the loss of no region strands a workload
  ansible.builtin.assert:
    that: not objects | flotilla.kube.plan(drill='region') | selectattr('stranded') | list
  vars:
    objects: "{{ query('file', 'clusters.yml', 'web.yml', 'policy.yml') }}"
"""

RETURN = r"""
_value:
  description:
    - One entry for each selected template and each dependency, with C(template), C(policy), C(clusters), C(reasons),
      C(manifests) and the rest of RV(flotilla.kube.plan#module:workloads).
    - With O(drill), one entry for each outage instead.
  type: list
  elements: dict
"""

import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

from ansible.errors import AnsibleFilterError
from ansible.module_utils.basic import missing_required_lib

from ..plugin_utils._ansible.compat import as_data, native
from ..plugin_utils._api.errors import FlotillaError
from ..plugin_utils._api.manifests import manifests_from
from ..plugin_utils._api.objects import Object
from ..plugin_utils._operations.info.plans import drill_entries, plan_entries
from ..plugin_utils._operations.plan import plan_offline
from ..plugin_utils._planning.simulation.outage import SCOPES

_LIBRARIES = ("jsonpath", "lupa", "orjson")


def plan_filter(
    objects: Any, *, namespace: str | None = None, system_namespaces: Sequence[str] = (), drill: str | None = None
) -> list[Object]:
    if missing := [name for name in _LIBRARIES if not importlib.util.find_spec(name)]:
        raise AnsibleFilterError(missing_required_lib(", ".join(missing)))
    objects, namespace, allowed, drill = native([objects, namespace, system_namespaces, drill])
    if isinstance(allowed, str):
        raise AnsibleFilterError("system_namespaces must be a list.")
    if drill not in (None, *SCOPES):
        raise AnsibleFilterError(f"drill must be one of {', '.join(SCOPES)}, not {drill!r}.")
    try:
        preview = plan_offline(manifests_from(objects, "the input"), namespace, allowed, drill)
        return as_data(drill_entries(preview.drills) if preview.drills else plan_entries(preview))
    except FlotillaError as error:
        raise AnsibleFilterError(str(error)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"plan": plan_filter}
