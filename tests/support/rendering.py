"""Reads a task's release in this process, with the real helm and kustomize."""

from __future__ import annotations

import asyncio
import base64
import json
import os

from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultSecret
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.files import Files
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.masking import CredentialMask
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.options import Constraints, validated_options
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.sources import read_release
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.task import Task
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.manifests import Manifest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import ObjectKey
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.rendering.store import OfflineStore
from support.api import ref

DOCUMENTATION = """
module: release
options:
  name: {type: str, default: shop}
  namespace: {type: str, default: shop}
  placement: {type: dict}
  recreate: {type: bool}
extends_documentation_fragment: [flotilla.kube.hub, flotilla.kube.sources, flotilla.kube.renderers]
"""
VAULT_SECRET = VaultSecret(b"sesame")


class Earlier(OfflineStore):
    """Holds the objects of an earlier release."""

    def __init__(self, release=None):
        self.objects = {ObjectKey.of(each.body): each.body for each in (release.manifests if release else ())}

    async def read(self, wanted):
        return {key: self.objects[key] for _resource, key in wanted if key in self.objects}


def task_in(folder, environment=None, **options):
    """`folder` stands for the playbook's, and is the programs' home."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **(environment or {})}
    loader = DataLoader()
    loader.set_basedir(str(folder))
    loader.set_vault_secrets([("default", VAULT_SECRET)])
    validated = validated_options(__name__, options, environment, Constraints())
    return Task(validated, environment, False, False, False, Files([str(folder)], loader, None, {}), CredentialMask({}))


def release_of(task, members=(), after=None):
    """`after` is the release that the hub holds."""
    return asyncio.run(read_release(task, members, after and after.state, Earlier(after)))


def write_files(folder, files):
    """Each content is text, or an object."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def write_chart(folder, files=None, **templates):
    """The chart shop, with a file for each of `templates`."""
    own = {f"templates/{name}.yaml": content for name, content in templates.items()}
    return write_files(folder, {"Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", **own, **(files or {})})


def manifests(*objects):
    return [Manifest("a test", obj) for obj in objects]


def by_name(found):
    return {each.body["metadata"]["name"]: each.body for each in found}


def annotated(obj, annotations):
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


def hook(obj, events, weight=None):
    return annotated(obj, {"helm.sh/hook": events} | ({} if weight is None else {"helm.sh/hook-weight": str(weight)}))


def job(name, namespace="shop"):
    pod = {"restartPolicy": "Never", "containers": [{"name": "app", "image": "migrate:1"}]}
    return ref("batch/v1", "Job", name, namespace) | {"spec": {"template": {"spec": pod}}}


def secret(name="login", **data):
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return ref("v1", "Secret", name, "shop") | {"data": encoded}


def secret_data(obj):
    return {key: base64.b64decode(value).decode() for key, value in obj["data"].items()}
