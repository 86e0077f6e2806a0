"""Tasks for applications, and what the hub then records."""

from __future__ import annotations

from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import with_metadata
from support.api import ref
from support.playbooks import run_tasks

BOTH = {"clusters": ["member1", "member2"]}


def annotated(obj, **annotations):
    return with_metadata(obj, annotations={f"flotilla.kube/{name}": value for name, value in annotations.items()})


class Tasks:
    def __init__(self, hub, folder):
        self._hub, self._folder = hub, folder

    def run(self, *tasks):
        return run_tasks(list(tasks), self._folder, hub=self._hub.kubeconfig)

    def release(self, *objects, check_mode=False, **options):
        defaults = {"name": "shop", "namespace": self._hub.namespace, "placement": BOTH, "wait": True}
        source = {"definition": list(objects)} if objects else {}
        options = {name: value for name, value in (defaults | source | options).items() if value is not None}
        return {"flotilla.kube.workload": {"wait_timeout": 90} | options, "check_mode": check_mode}

    def rollout(self, operation, **options):
        subject = {"application": "shop", "namespace": self._hub.namespace, "wait": True, "wait_timeout": 90}
        return {"flotilla.kube.rollout": subject | {"operation": operation} | options}

    def record(self, name="shop"):
        return self._hub.server.get(ref("flotilla.kube/v1alpha1", "Application", name, self._hub.namespace))


def images(hub, template):
    return {
        name: copy["spec"]["template"]["spec"]["containers"][0]["image"] for name, copy in hub.copies(template).items()
    }


def changes(result):
    return {(change["action"], change["object"]["name"], change["cluster"]) for change in result["changes"]}
