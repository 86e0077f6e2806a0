"""An application whose releases rename one of its Deployments, by tasks that may be killed at any moment."""

from __future__ import annotations

import time

from support.examples import config_map, deployment
from support.faults.history import Key, Span, version_of
from support.playbooks import start_tasks


class Releaser:
    def __init__(self, hub, kubeconfig, editor, history, note):
        self._hub, self._kubeconfig, self._editor, self._history, self._note = hub, kubeconfig, editor, history, note
        self._members = sorted(hub.members)[:2]
        self._number = 0
        self._is_busy = False

    def _renamed(self, number):
        return deployment(self._hub.namespace, f"app-worker-{number}", 1, f"worker:{number}")

    @property
    def _objects(self):
        namespace, number = self._hub.namespace, self._number
        settings = config_map(namespace, "app-settings", a=str(number))
        settings["metadata"]["annotations"] = {"flotilla.kube/wave": "-1"}
        return [settings, deployment(namespace, "app-web", 1, f"web:{number}"), self._renamed(number)]

    def release(self, killed_after=None):
        """A generator, as a fault that lasts is."""
        while self._is_busy:
            yield
        self._editor.expect(self._renamed(self._number), ())
        self._history.superseded[Key.of(self._renamed(self._number))] = self._number
        self._number += 1
        self._history.successors[Key.of(self._renamed(self._number))] = self._number
        yield from self.repeat(killed_after)

    def repeat(self, killed_after=None):
        for template in self._objects:
            self._editor.expect(template, self._members)
        self._is_busy, run = True, Span(time.time())
        self._history.runs.append(run)
        self._note(f"release {self._number} of the application")
        options = {"name": "app", "namespace": self._hub.namespace, "definition": self._objects, "wait_timeout": 15}
        options |= {"placement": {"clusters": self._members}, "probe_interval": 1, "failure_threshold": 0}
        try:
            with start_tasks(
                [{"flotilla.kube.workload": options}], self._kubeconfig.parent, hub=self._kubeconfig
            ) as task:
                while task.process.poll() is None and not (killed_after and time.time() > run.began + killed_after):
                    yield
        finally:
            self._is_busy, run.ended = False, time.time()

    def differences(self):
        """Between what the members hold and the last release."""
        for name in self._members:
            held = self._hub[name].list("apps/v1", "Deployment", self._hub.namespace)
            held += self._hub[name].list("v1", "ConfigMap", self._hub.namespace)
            found = {Key.of(each): version_of(each) for each in held if each["metadata"]["name"].startswith("app-")}
            if found != {Key.of(each): version_of(each) for each in self._objects}:
                yield f"{name} has {found} of release {self._number}"
