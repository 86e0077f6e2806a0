"""An edit through the hub leaves a member as kubectl leaves a twin there, or is refused for the same field.

kubectl uses `replace` where `apply` fails. All edits are made side by side; each test only collects an outcome.
"""

from __future__ import annotations

import asyncio
import json
import re
import subprocess

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.manifests import Manifest
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.workload.apply import prepare, store
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.selection.generated_policy import InlinePlacement
from support.api import ref
from support.clients import client_for
from support.edits import EDITS, NAME
from support.fleet import extra_server
from support.hubs import Hub
from support.proxy import Proxy
from support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ALLOCATED = re.compile(r'("nodePort": )\d+|\b10\.\d+\.\d+\.\d+|\b[-0-9a-f]{36}\b')
KARMADAS = (f"{each}.karmada.io/" for each in ("resourcetemplate", "resourcebinding", "clusterresourcebinding", "work"))
BOOKKEEPING = (*KARMADAS, "flotilla.kube/", "kubectl.", "deployment.", "deprecated.")


def named(obj, name):
    return json.loads(json.dumps(obj).replace(NAME, name))


class Experiment:
    def __init__(self, hub, cache):
        self.hub, self._cache = hub, cache
        [self.member] = hub.members.values()
        self.ours = {edit.title: f"ours-{index}-x" for index, edit in enumerate(EDITS)}
        self.twins = {edit.title: f"twin-{index}-x" for index, edit in enumerate(EDITS)}

    def kubectl(self, verb, objects):
        """The field that each refusal begins with, by title."""
        twins = {"apiVersion": "v1", "kind": "List", "items": [named(obj, self.twins[t]) for t, obj in objects.items()]}
        access = ["--kubeconfig", self.member.kubeconfig, "--cache-dir", self._cache]
        command = [self.member.kubectl, *access, verb, "--filename=-"]
        said = subprocess.run(command, input=json.dumps(twins), text=True, capture_output=True, check=False).stderr
        found = {title: re.search(rf'{self.twins[title]}\S*" is invalid: \W*([^:]+):', said) for title in objects}
        return {title: match[1] for title, match in found.items() if match}

    def deliver(self, objects):
        """What the hub or the member said of those that it refused, by title."""
        refusals = {}

        async def run_tasks():
            async with client_for(self.hub.kubeconfig) as client:
                for title, obj in objects.items():
                    manifests = [Manifest(title, named(obj, self.ours[title]))]
                    try:
                        await store(await prepare(client, manifests, "default", InlinePlacement()), ChangeRecorder())
                    except InvalidInput as error:
                        refusals[title] = str(error)

        asyncio.run(run_tasks())
        for entry in self.hub.converge(timeout=200).pending:
            [title] = [title for title, name in self.ours.items() if name in entry.subject["name"]]
            refusals[title] = entry.message
        return refusals

    def content(self, edit, name):
        live = self.member.get(named(edit.before, name))
        metadata = {
            part: {k: v for k, v in live["metadata"].get(part, {}).items() if not k.startswith(BOOKKEEPING)}
            for part in ("labels", "annotations")
        }
        text = json.dumps({**live, "metadata": metadata, "status": None}).replace(name, NAME)
        return json.loads(ALLOCATED.sub(lambda match: f"{match[1] or ''}0", text))


@pytest.fixture(scope="module", params=["native", "wrapped"])
def outcome(request, sandbox, tmp_path_factory):
    with extra_server(sandbox, "hub") as server, extra_server(sandbox, "member") as member, Proxy(member) as proxy:
        hub = Hub(server, [member], {member.name: proxy}, request.param)
        experiment = Experiment(hub, tmp_path_factory.mktemp("kubectl"))
        until(lambda: member.get(ref("v1", "ServiceAccount", "default", "default")), "the member takes pods")
        before, after = ({edit.title: getattr(edit, when) for edit in EDITS} for when in ("before", "after"))
        assert (experiment.kubectl("apply", before), experiment.deliver(before)) == ({}, {})
        garbled = {edit.title for edit in EDITS if edit.is_garbled_by_kubectl_apply}
        refused = experiment.kubectl("apply", {title: obj for title, obj in after.items() if title not in garbled})
        still_refused = experiment.kubectl("replace", {title: after[title] for title in {*refused, *garbled}})
        yield experiment, {title: refused[title] for title in still_refused}, experiment.deliver(after)


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.title)
def test_an_edit_ends_as_with_kubectl(outcome, edit):
    experiment, by_kubectl, by_us = outcome
    if field := by_kubectl.get(edit.title):
        assert f"{field}: " in by_us.get(edit.title, "it was accepted")
    else:
        assert by_us.get(edit.title) is None
    ours, twin = (experiment.content(edit, names[edit.title]) for names in (experiment.ours, experiment.twins))
    assert ours == twin


def test_the_table_has_edits_of_both_outcomes(outcome):
    _experiment, by_kubectl, _by_us = outcome
    assert {"Deployment: selector", "Job: image"} <= by_kubectl.keys() and "Deployment: recreate" not in by_kubectl


def test_what_was_delivered_stays_without_another_write(outcome):
    assert not outcome[0].hub.converge().counts.get("applied")
