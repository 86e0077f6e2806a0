# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""The state of a fleet, and its changes, for a rulebook."""

import sys
from asyncio import Queue
from pathlib import Path
from typing import Any

DOCUMENTATION = r"""
name: events
short_description: Follow the members, evictions, rollouts and residuals of a fleet
version_added: 0.2.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Gives the present state of the hub, with C(initial) true and ending in C(Synced), and then each change.
  - An event has C(type), C(initial), C(cluster), C(api_version), C(kind), C(namespace), C(name), C(reason) and
    C(message). It holds no manifest and no credential.
  - The types are C(ClusterReady), C(ClusterNotReady), C(ClusterRecovered), C(ClusterRemoved), C(Evicted),
    C(EvictionEnded), C(RolloutProgressing), C(RolloutWaiting), C(RolloutFailed), C(RolloutComplete), C(Residual),
    C(ResidualResolved), C(Synced), C(HubUnreadable) and C(HubRecovered).
  - It outlasts an outage of the hub, and then tells what has changed meanwhile.
  - It only reads, and contacts no member. A reconciler must run for anything to change.
options:
  namespace:
    description: Only the evictions and rollouts of this namespace. Members and residuals are reported all the same.
    type: str
extends_documentation_fragment:
  - flotilla.kube.hub.options
requirements:
  - ansible-core and the libraries in the collection's requirements.txt, in the Python of ansible-rulebook
"""

EXAMPLES = r"""
- name: Watch the fleet
  hosts: localhost
  sources:
    - flotilla.kube.events:
        kubeconfig: ~/.kube/hub.yml
  rules:
    - name: Say what waits for a person
      condition: event.type == "RolloutWaiting"
      action:
        debug:
          msg: "{{ event.kind }} {{ event.namespace }}/{{ event.name }}: {{ event.message }}"
"""


def _make_collection_importable() -> None:
    """ansible-rulebook runs this file by its path, and has no loader for the collection around it."""
    collections = str(Path(__file__).absolute().parents[7])
    if collections not in sys.path:
        sys.path.insert(0, collections)


async def main(queue: Queue[dict[str, Any]], args: dict[str, Any]) -> None:
    """Puts events into the queue until it is cancelled."""
    _make_collection_importable()
    from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.rulebooks.source import run_source

    await run_source(DOCUMENTATION, args, queue.put)
