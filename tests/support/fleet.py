"""The sandbox as tests see it: servers to talk to, stop, start, wipe and restore."""

from __future__ import annotations

import contextlib
import os
import re
import uuid
from pathlib import Path

from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.sandbox import Sandbox
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.settings import ClusterRequest, ClusterState, Role
from support.api import Api, ApiError, ref
from support.audit import Recording

MEMBERS = ("member1", "member2", "member3")
# Nearly every test places something on member1.
_VERSIONS = {"member1": os.environ.get("FLOTILLA_TEST_MEMBER_VERSION") or None}


def unique_name(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


class Server(Api):
    """Paths are strings, as in a task. `kubeconfig` is for the test, and `engine_kubeconfig` for the product."""

    def __init__(self, sandbox, name, access):
        super().__init__(access.kubeconfig)
        self._sandbox = sandbox
        self._written = set()
        self._audit_log = Path(access.audit_log)
        folder = Path(access.kubeconfig).parent
        self.name = name
        self.kubeconfig = access.kubeconfig
        self.engine_kubeconfig = access.engine_kubeconfig
        self.kubectl = access.kubectl
        self.ca_file = str(folder / "ca.crt")
        self.client_certificate = str(folder / "admin.crt")
        self.client_key = str(folder / "admin.key")

    def __repr__(self):
        return f"<Server {self.name}>"

    def create_namespace(self, name):
        return self.apply(ref("v1", "Namespace", name))

    def request(self, method, path, *arguments, **keywords):
        if method in ("POST", "PATCH", "PUT"):
            self._written.add(path)
        return super().request(method, path, *arguments, **keywords)

    def vacate(self, namespace, recording):
        """Deletes every kind that was written there. Deleting the namespace would take a hundred requests."""
        paths, self._written = self._written | {write.uri for write in recording.writes()}, set()
        collection = re.compile(rf"/apis?/[^?]+/namespaces/{namespace}/[^/?]+")
        for path in {found[0] for found in map(collection.match, paths) if found}:
            with contextlib.suppress(ApiError):
                self.delete(path)

    def record(self):
        """Begins to count the requests made with `engine_kubeconfig` or a ServiceAccount's token."""
        return Recording(self._audit_log)

    def configure(self, **settings):
        """Takes the fields of `ClusterRequest`, such as `nodes` and `node_capacity`."""
        self._sandbox.ensure([ClusterRequest(self.name, **settings)])

    def start(self):
        self.configure(state=ClusterState.STARTED)

    def stop(self):
        self.configure(state=ClusterState.STOPPED)

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def wipe(self):
        """Comes back empty, with a new kube-system UID, at the same address and with the same kubeconfigs."""
        self.configure(state=ClusterState.WIPED)

    def snapshot(self):
        """Restarts the server, and returns a name for `restore`."""
        name = unique_name("snapshot")
        self.configure(save_snapshot=name)
        return name

    def restore(self, snapshot):
        self.configure(restore_snapshot=snapshot)

    def remove(self):
        self.configure(state=ClusterState.ABSENT)


class Fleet:
    """`fleet.hub`, `fleet.members` and `fleet["member1"]`."""

    def __init__(self, sandbox: Sandbox):
        members = [_request(name, Role.MEMBER, kubernetes_version=_VERSIONS.get(name)) for name in MEMBERS]
        self.hub, *self.members = _start(sandbox, [_request("hub", Role.HUB), *members])
        self.servers = [self.hub, *self.members]
        self.folder = sandbox.folder
        self.kubectl = self.hub.kubectl

    def __getitem__(self, name):
        return {server.name: server for server in self.servers}[name]


def start_servers(sandbox, roles, **settings):
    """Starts a server for each name in `roles`, all at once."""
    return _start(sandbox, [_request(name, role, **settings) for name, role in roles.items()])


def _request(name, role, **settings):
    return ClusterRequest(name, role=Role(role), audit_log=True, **settings)


def _start(sandbox, requests):
    clusters = sandbox.ensure(requests).clusters
    return [Server(sandbox, request.name, clusters[request.name]) for request in requests]


@contextlib.contextmanager
def extra_server(sandbox, role="bare", **settings):
    """A server of one's own, for a fixture of any scope. `role` is bare, hub or member."""
    name = unique_name(role)
    try:
        yield start_servers(sandbox, {name: role}, **settings)[0]
    finally:
        sandbox.ensure([ClusterRequest(name, ClusterState.ABSENT)])
