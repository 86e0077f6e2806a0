# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""A hub's members as hosts."""

DOCUMENTATION = r"""
name: clusters
short_description: Use a hub's member clusters as hosts
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Makes a host of each member. Its tasks run on the control node, with the Python of C(ansible-playbook).
  - The host variable C(flotilla_cluster) is the member's entry from M(flotilla.kube.cluster_info). It holds no
    credential, and is never evaluated as a template.
  - The groups are C(flotilla_members), C(flotilla_ready), C(flotilla_not_ready), C(flotilla_stale),
    C(flotilla_region_REGION), C(flotilla_provider_PROVIDER) and C(flotilla_label_KEY_VALUE). Each character that a
    group's name cannot have becomes C(_).
  - Readiness is what the hub last recorded. No member is contacted, and nothing is cached.
  - The file's name must end in C(flotilla.yml) or C(flotilla.yaml).
options:
  plugin:
    description: The name of this plugin.
    type: str
    required: true
    choices: [flotilla.kube.clusters]
  labels:
    description: Only the members that have all of these labels.
    type: dict
    default: {}
  max_age:
    description:
      - A member that was not probed within this many seconds is in C(flotilla_stale), and in neither C(flotilla_ready)
        nor C(flotilla_not_ready).
      - By default the last probe counts, however old it is.
    type: float
  required:
    description:
      - Whether Ansible ends with an error when this source fails, as it does when the hub cannot be read.
      - With V(false), Ansible treats it as any source that failed. By default it then warns, and goes on without it.
    type: bool
    default: true
extends_documentation_fragment:
  - flotilla.kube.hub.options
  - ansible.builtin.constructed
notes:
  - The connection options may be templates, or encrypted with Ansible Vault. A relative path starts at the working
    directory.
  - A host of the same name from an earlier source keeps its own connection.
seealso:
  - module: flotilla.kube.cluster_info
"""

EXAMPLES = r"""
---
# fleet.flotilla.yml, with the hub from the K8S_AUTH_* variables
plugin: flotilla.kube.clusters

---
# europe.flotilla.yml
plugin: flotilla.kube.clusters
kubeconfig: ~/.kube/hub.yml
labels: {geo: eu}
max_age: 600
compose:
  version: flotilla_cluster.kubernetes_version
groups:
  cordoned: flotilla_cluster.state == 'cordoned'
keyed_groups:
  - key: flotilla_cluster.zones
    prefix: zone
"""

import asyncio
import importlib.util
import os
import re
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleError, AnsibleParserError
from ansible.module_utils.basic import missing_required_lib
from ansible.plugins.inventory import BaseInventoryPlugin, Constructable

from ..plugin_utils._ansible.compat import as_data, as_template, native
from ..plugin_utils._ansible.connections import hub_connection
from ..plugin_utils._ansible.labels import label_texts
from ..plugin_utils._ansible.masking import CredentialMask
from ..plugin_utils._ansible.options import validated_hub_options
from ..plugin_utils._api.errors import FlotillaError
from ..plugin_utils._api.objects import Object
from ..plugin_utils._kube.client import Client
from ..plugin_utils._kube.server_warnings import warning_listener
from ..plugin_utils._operations.info.clusters import cluster_report, find_clusters

_LIBRARIES = ("aiohttp", "orjson")
_OWN_OPTIONS = (
    *("plugin", "labels", "max_age", "required"),
    *("strict", "compose", "groups", "keyed_groups", "use_extra_vars", "leading_separator"),
)
_MEMBERS = "flotilla_members"
_READY = "flotilla_ready"
_NOT_READY = "flotilla_not_ready"
_STALE = "flotilla_stale"
# Not this process's path: AWX stores an inventory, and may use it in another image.
_PYTHON = "{{ ansible_playbook_python }}"


class InventoryModule(BaseInventoryPlugin, Constructable):  # type: ignore[misc]
    NAME = "flotilla.kube.clusters"

    def verify_file(self, path: str) -> bool:
        return path.endswith(("flotilla.yml", "flotilla.yaml")) and bool(super().verify_file(path))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        required = True
        try:
            config = self._read_config_data(path)
            required = self.get_option("required")
            self._populate(self._read_members(config))
        except AnsibleError as error:
            if not required:
                raise
            # Ansible makes a warning of any exception, and a playbook would then succeed on no hosts.
            self.display.error(f"The inventory {path} cannot be used: {error}")
            raise SystemExit(1) from None

    def _read_members(self, config: Object) -> list[Object]:
        if missing := [library for library in _LIBRARIES if not importlib.util.find_spec(library)]:
            raise AnsibleParserError(missing_required_lib(", ".join(missing)))
        if not (self.get_option("max_age") or 0) >= 0:
            raise AnsibleParserError("max_age must be 0 or more.")
        connection = {name: value for name, value in config.items() if name not in _OWN_OPTIONS}
        arguments = native(self.templar.template(connection))
        mask = CredentialMask.of(arguments, os.environ)
        try:
            options = validated_hub_options(self.NAME, arguments, os.environ)
            labels = label_texts(native(self.get_option("labels")))
            warning_listener.set(lambda text: self.display.warning(mask(text)))
            return asyncio.run(_reports(options, labels))
        except FlotillaError as error:
            raise AnsibleParserError(mask(str(error))) from None

    def _populate(self, members: list[Object]) -> None:
        # Ansible would give such a member's variables to the group, and a local connection to all of its hosts.
        if taken := [member["name"] for member in members if member["name"] in self.inventory.groups]:
            raise AnsibleParserError(
                f"The member {taken[0]} has the name of a group. Rename either, or leave the member out with labels."
            )
        for group in (_MEMBERS, _READY, _NOT_READY, _STALE):
            self.inventory.add_group(group)
        for member in members:
            self._add_host(member)
        strict = self.get_option("strict")
        for name in (member["name"] for member in members):
            self._add_host_to_composed_groups(self.get_option("groups"), {}, name, strict)
            self._add_host_to_keyed_groups(self.get_option("keyed_groups"), {}, name, strict)

    def _add_host(self, member: Object) -> None:
        name = member["name"]
        if name not in self.inventory.hosts:
            self.inventory.add_host(name)
            self.inventory.set_variable(name, "ansible_connection", "local")
            self.inventory.set_variable(name, "ansible_python_interpreter", as_template(_PYTHON))
        self.inventory.set_variable(name, "flotilla_cluster", as_data(member))
        for group in _groups_of(member, self.get_option("max_age")):
            self.inventory.add_host(name, self.inventory.add_group(re.sub(r"\W", "_", group, flags=re.ASCII)))
        variables = self.inventory.get_host(name).get_vars()
        self._set_composite_vars(self.get_option("compose"), variables, name, self.get_option("strict"))


async def _reports(options: Object, labels: dict[str, str]) -> list[Object]:
    async with Client(hub_connection(options, os.environ), name="hub") as hub:
        clusters = await find_clusters(hub, None, labels)
    now = hub.now()
    return [cluster_report(cluster, now) for cluster in clusters]


def _groups_of(member: Object, max_age: float | None) -> Iterator[str]:
    yield _MEMBERS
    if max_age is not None and (member["age"] is None or member["age"] > max_age):
        yield _STALE
    else:
        yield _READY if member["ready"] else _NOT_READY
    yield from (f"flotilla_{field}_{member[field]}" for field in ("region", "provider") if member[field])
    yield from (f"flotilla_label_{key}_{value}" for key, value in member["labels"].items())
