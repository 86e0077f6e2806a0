# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""A short-lived credential for a member."""

DOCUMENTATION = r"""
name: member_kubeconfig
short_description: Get a short-lived credential for a member
version_added: 0.2.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Has a member issue a ServiceAccount token, and returns it in a form that the modules of C(kubernetes.core) take.
    The credential that the hub stores is never returned, and no object is made.
  - It needs the right to read the Secrets in C(karmada-cluster), and fails for a pull member.
options:
  _terms:
    description: The names of members.
    type: list
    elements: str
    required: true
  service_account:
    description:
      - The ServiceAccount on the member whose rights the token has, as V(namespace/name).
      - The default is the one that the hub acts as, which is C(cluster-admin). There is none where the member was
        joined with a user's own credential.
    type: str
  expiration_seconds:
    description: How long the token lasts, from 600 to 86400. The member may shorten that.
    type: int
    default: 600
  format:
    description:
      - The default is V(kubeconfig). But C(kubernetes.core) prefers E(K8S_AUTH_HOST) and E(K8S_AUTH_API_KEY) to a
        kubeconfig, and would act on the hub. So where either is set, as in AWX, there is no default.
    type: str
    choices:
      kubeconfig: A kubeconfig, as a dictionary for a module's option C(kubeconfig).
      options: The options C(host), C(api_key), C(ca_cert), C(validate_certs) and C(proxy), for C(module_defaults).
extends_documentation_fragment:
  - flotilla.kube.hub.options
  - flotilla.kube.members.access
notes:
  - Like any lookup, it sees neither C(module_defaults) nor a task's C(environment). Give it the hub's connection as
    options, or in the environment of C(ansible-playbook).
  - The result is a secret. Use it where it is needed, and keep it in a fact only under C(no_log).
  - The login of a member's proxy is left out. Give it to the module in C(proxy_headers).
seealso:
  - module: flotilla.kube.resource_info
"""

EXAMPLES = r"""
- name: Delete a pod that is stuck
  kubernetes.core.k8s:
    kubeconfig: "{{ lookup('flotilla.kube.member_kubeconfig', 'ams-1') }}"
    state: absent
    kind: Pod
    namespace: shop
    name: db-0

- name: Work on one member, also in AWX
  module_defaults:
    group/kubernetes.core.k8s: "{{ lookup('flotilla.kube.member_kubeconfig', 'ams-1', format='options') }}"
  block:
    - name: Drain a node
      kubernetes.core.k8s_drain:
        name: node-7
"""

RETURN = r"""
_raw:
  description: A credential for each member, in the order in which they were named.
  type: list
  elements: dict
"""

import asyncio
import importlib.util
import os
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.module_utils.basic import missing_required_lib
from ansible.plugins.lookup import LookupBase

from ..plugin_utils._ansible.compat import native
from ..plugin_utils._ansible.masking import CredentialMask
from ..plugin_utils._ansible.members.credentials import member_credentials
from ..plugin_utils._ansible.options import validated_plugin_options
from ..plugin_utils._api.errors import InvalidInput, summary_of
from ..plugin_utils._api.objects import Object

_LIBRARIES = ("aiohttp", "orjson")


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Object | None = None, **given: Any) -> list[Object]:
        if missing := [library for library in _LIBRARIES if not importlib.util.find_spec(library)]:
            raise AnsibleLookupError(missing_required_lib(", ".join(missing)))
        names, arguments = native(terms), native(given)
        try:
            if not names or not all(isinstance(name, str) for name in names):
                raise InvalidInput("Give the name of a member, or several as separate arguments.")
            options = validated_plugin_options(DOCUMENTATION, arguments, os.environ)
            return asyncio.run(member_credentials(names, options))
        except Exception as error:
            message = CredentialMask.of(arguments, os.environ)(summary_of(error))
        # Outside the handler, or Ansible would add the text of the error that was caught.
        raise AnsibleLookupError(message)
