# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: interpret
short_description: Run or check a resource interpreter, with no cluster
version_added: 0.1.0
author: The flotilla.kube contributors (!UNKNOWN)
description:
  - Runs one operation of a C(ResourceInterpreterCustomization) on an object, under the same limits as the engine. Where
    there is no script for the operation, the built-in interpreter of the object's kind answers.
  - Without O(operation), checks the customization alone. The task fails on an unknown field, a syntax error, or a
    missing or misnamed function, and names every such problem.
options:
  customization:
    description:
      - A C(ResourceInterpreterCustomization) or a list of them, as data or as YAML text.
      - With O(operation), at least one must target the object's C(apiVersion) and C(kind).
      - Ansible reads C({{) in an inline script as a template. Use C(lookup('file', ...)) or C(!unsafe).
    type: raw
  health_scripts:
    description:
      - A folder of Argo CD's health scripts, as M(flotilla.kube.health_scripts) takes it. They count as customizations.
    type: str
    version_added: 0.2.0
  operation:
    description: The operation to run, named as in C(karmadactl interpret).
    type: str
    choices:
      Retain: Merges what O(observed) must keep into O(desired). Returns RV(retained).
      InterpretReplica: Returns RV(replica) and RV(requires).
      InterpretComponent: Returns RV(components).
      ReviseReplica: Sets the object's replicas to O(replicas). Returns RV(revised).
      InterpretStatus: Returns RV(status).
      AggregateStatus: Merges O(status_items) into the object's status. Returns RV(aggregatedStatus).
      InterpretHealth: Returns RV(healthy), RV(health_state) and RV(health_reason).
      InterpretDependency: Returns RV(dependencies).
  desired:
    description:
      - The object as the hub holds it, as data or as YAML text.
      - An operation on one object takes either this or O(observed).
    type: raw
  observed:
    description: The object as a member holds it, as data or as YAML text.
    type: raw
  status_items:
    description:
      - For V(AggregateStatus), one entry for each member, with the keys C(clusterName), C(status), C(applied),
        C(appliedMessage) and C(health).
      - If it is unset, the script gets C(nil).
    type: list
    elements: dict
  replicas:
    description: For V(ReviseReplica), the number of replicas.
    type: int
notes:
  - The values of a Secret are masked in the result.
extends_documentation_fragment:
  - flotilla.kube.attributes.info
seealso:
  - plugin: flotilla.kube.interpret
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Check a customization's fields, syntax and function names
  flotilla.kube.interpret:
    customization: "{{ lookup('file', 'widget-interpreter.yaml') }}"

- name: Assert that a Widget with no status yet is unhealthy
  flotilla.kube.interpret:
    customization: "{{ lookup('file', 'widget-interpreter.yaml') }}"
    operation: InterpretHealth
    observed: {apiVersion: example.com/v1, kind: Widget, metadata: {name: new}}
  register: widget
  failed_when: widget.healthy

- name: Try Argo CD's health script for a Certificate
  flotilla.kube.interpret:
    health_scripts: argo-cd/resource_customizations
    operation: InterpretHealth
    observed: "{{ lookup('file', 'certificate.yaml') }}"

- name: Ask the built-in interpreter what a Deployment depends on
  flotilla.kube.interpret:
    operation: InterpretDependency
    desired: "{{ lookup('file', 'web.yaml') }}"
"""

RETURN = r"""
operations:
  description: The operations that have a script.
  returned: without O(operation)
  type: list
  elements: str
  sample: [InterpretReplica, InterpretHealth]
scripted:
  description: Whether a script gave the answer, rather than the built-in interpreter.
  returned: with O(operation)
  type: bool
retained:
  description: O(desired), with the values that it keeps from O(observed).
  returned: for V(Retain)
  type: dict
replica:
  description: The object's replicas, or null for a kind that has none.
  returned: for V(InterpretReplica)
  type: int
requires:
  description: What one replica needs, under C(resourceRequest) and C(nodeClaim), or null.
  returned: for V(InterpretReplica)
  type: dict
components:
  description: The object's parts, each with C(name), C(replicas) and perhaps C(replicaRequirements).
  returned: for V(InterpretComponent)
  type: list
  elements: dict
revised:
  description: The object with its new number of replicas.
  returned: for V(ReviseReplica)
  type: dict
status:
  description: The part of the object's status that a member reports to the hub.
  returned: for V(InterpretStatus)
  type: dict
aggregatedStatus:
  description: The whole object, with its merged status.
  returned: for V(AggregateStatus)
  type: dict
healthy:
  description: Whether the object is healthy.
  returned: for V(InterpretHealth)
  type: bool
health_state:
  description: V(Healthy), V(Progressing), V(Failed) or V(Unknown). A script that returns false means V(Progressing).
  returned: for V(InterpretHealth)
  type: str
  version_added: 0.2.0
health_reason:
  description: Why, or an empty string.
  returned: for V(InterpretHealth)
  type: str
  sample: 2 of 3 replicas are updated
  version_added: 0.2.0
dependencies:
  description: What the object needs, each with C(apiVersion), C(kind), C(namespace), and C(name) or C(labelSelector).
  returned: for V(InterpretDependency)
  type: list
  elements: dict
"""
