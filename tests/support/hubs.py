"""The shared fleet with the hub installed and the members joined, and the engine in the test's own process."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
import time
from concurrent.futures import Future

from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names, resources
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.field_errors import explain
from ansible_collections.flotilla.kube.plugins.plugin_utils._engine import EngineOptions, EngineStatus, running
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.member_credentials import MemberCredentials
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.cluster.join import Membership, join
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.hub.install import install
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import ChangeRecorder
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.run.runner import Runner
from support.api import ApiError, ref
from support.clients import client_for
from support.examples import condition
from support.waiting import until
from support.wrapping import WrappingServer, wrapped

TEMPLATES = os.environ.get("FLOTILLA_TEST_TEMPLATES", "native")


class Clock:
    """The real time, plus whatever a test has skipped. Skip between runs: a live engine's alarms do not move."""

    def __init__(self):
        self._skipped = 0.0

    def __call__(self):
        return time.time() + self._skipped

    def skip(self, seconds):
        self._skipped += seconds


class Reconciler:
    """An engine that runs in a thread while the test goes on."""

    def __init__(self, kubeconfig, settings):
        self.lines = []
        self._started = Future()
        self._thread = threading.Thread(target=asyncio.run, args=(self._run(kubeconfig, settings),), daemon=True)
        self._failure = None

    async def _run(self, kubeconfig, settings):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        try:
            async with client_for(kubeconfig) as client, running(client, settings, self.lines.append) as engine:
                self._started.set_result(engine.status)
                await self._stop.wait()
        except Exception as error:
            self._failure = error
            if not self._started.done():
                self._started.set_exception(error)

    def __enter__(self):
        self._thread.start()
        self._started.result()
        return self

    def __exit__(self, *exception):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        if self._failure:
            raise self._failure

    def ask(self, question):
        """Calls `question(status)` on the engine's own thread."""

        async def call():
            return question(self._started.result())

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(60)

    def is_pending(self, *reasons):
        return any(entry.reason in reasons for entry in self.ask(EngineStatus.pending))

    def settle(self):
        """Waits until nothing is due. An event that is still on its way is not seen, so wait for its effect first."""
        until(lambda: self.ask(lambda status: status.is_converged), lambda: explain(self.ask(EngineStatus.pending)))


class Hub:
    """`server` is the hub's API server. Each member is reached through `proxies[name]`, which a test can break."""

    def __init__(self, server, members, proxies, templates=TEMPLATES):
        self.templates = templates
        self.use(server)
        self.members = {member.name: member for member in members}
        self.proxies = proxies
        self.clock = Clock()
        self.namespace = None
        self.id = asyncio.run(self.set_up())

    def use(self, server):
        """`real` is the server as it is, even where `server` wraps and unwraps templates."""
        self.real = server
        self.server = WrappingServer(server) if self.templates == "wrapped" else server
        self.kubeconfig = server.engine_kubeconfig

    async def set_up(self):
        async with client_for(self.kubeconfig) as client:
            identity = await install(client, ChangeRecorder(), self.templates)
            for name, proxy in self.proxies.items():
                await join(
                    client,
                    Membership(name, access=MemberCredentials(proxy.kubeconfig()), credentials="copy"),
                    ChangeRecorder(),
                )
        return identity.id

    def __getitem__(self, name):
        return self.members[name]

    def settings(self, **settings):
        # Without a threshold one failed probe is an outage, so a server that is only short of CPU gets a long time.
        probing = {"probe_interval": 1, "probe_timeout": 30, "failure_threshold": 0}
        return EngineOptions(**{**probing, "clock": self.clock, **settings})

    def converge(self, timeout=90, **settings):
        """One short run, as a scheduled job would make it. Returns the `Run`."""

        async def run():
            async with client_for(self.kubeconfig) as client:
                return await Runner(client, self.settings(**settings), print, timeout).converge()

        result = asyncio.run(run())
        assert result.reached, explain(result.pending)
        return result

    def converge_until(self, check, message, **settings):
        """Short runs, until members' controllers have brought about what `check` looks for."""
        return until(lambda: self.converge(**settings) and check(), message)

    def reconciler(self, **settings):
        return Reconciler(self.kubeconfig, self.settings(**settings))

    def stored(self, template):
        """The object that holds a template on the hub's API server."""
        return wrapped(template) if self.templates == "wrapped" else template

    def plural(self, native):
        """The resource under which the hub's audit log shows these templates."""
        return resources.WRAPPER.plural if self.templates == "wrapped" else native

    def apply(self, *objects):
        return [self.server.apply(obj) for obj in objects]

    @contextlib.contextmanager
    def outage(self, *members):
        """The members go on running, but cannot be reached."""
        for name in members:
            self.proxies[name].refuse()
        try:
            yield
        finally:
            for name in members:
                self.proxies[name].resume()

    def cluster(self, name):
        return self.server.get(ref(resources.CLUSTER.api_version, "Cluster", name))

    def is_ready(self, name):
        return condition(self.cluster(name), "Ready").get("status") == "True"

    def binding(self, template):
        namespace = template["metadata"].get("namespace")
        api = resources.BINDING if namespace else resources.CLUSTER_BINDING
        found = self.server.list(api.api_version, api.kind, namespace)
        return next((binding for binding in found if _names(binding["spec"]["resource"], template)), None)

    def works(self, template):
        """By cluster."""
        return {
            names.cluster_of(work["metadata"]["namespace"]): work
            for work in self.server.list(resources.WORK.api_version, "Work")
            if _names(work["spec"].get("flotilla", {}).get("template"), template)
        }

    def copies(self, template):
        """By cluster, as the members themselves hold them."""
        return {name: copy for name, member in self.members.items() if (copy := member.get(template))}

    def replicas(self, template):
        return {name: copy["spec"]["replicas"] for name, copy in self.copies(template).items()}

    def is_healthy(self, template):
        return condition(self.binding(template), "Healthy").get("status") == "True"

    def force_away(self, obj):
        """Deletes an object from the hub past its finalizers, as a restore that left it out would have."""
        with contextlib.suppress(ApiError):
            # Every Cluster has one, also where `obj` is only a reference.
            if obj["metadata"].get("finalizers") or obj.get("kind") == resources.CLUSTER.kind:
                self.server.merge(obj, {"metadata": {"finalizers": None}})
        self.server.delete(obj)

    def begin(self, namespace):
        self.namespace, self.clock = namespace, Clock()
        self._recordings = {server: server.record() for server in (self.real, *self.members.values())}
        self.server.create_namespace(namespace)

    def reset(self):
        """Back to three ready members and nothing placed."""
        for proxy in self.proxies.values():
            proxy.resume()
        self._clear_members()
        for api in set(resources.HUB_API) - {resources.CLUSTER}:
            for obj in self.server.list(api.api_version, api.kind):
                self.force_away(obj)
        for server, recording in self._recordings.items():
            server.vacate(self.namespace, recording)
        for name in self.members:
            cluster = self.cluster(name)
            unset = dict.fromkeys(("taints", "region", "provider", "zones"))
            self.server.merge(cluster, {"metadata": {"labels": None}, "spec": unset})
            if "residuals" in cluster.get("status", {}).get("flotilla", {}):
                self.server.merge(cluster, {"status": {"flotilla": {"residuals": None}}}, subresource="status")
        moved_on = self.clock() - time.time() > 1
        self.clock = Clock()
        if moved_on or not all(map(self.is_ready, self.members)) or self._is_changing():
            self.converge()

    def _clear_members(self):
        """The next test would find this one's copies as residuals."""
        for work in self.server.list(resources.WORK.api_version, "Work"):
            member = self.members.get(names.cluster_of(work["metadata"]["namespace"]))
            for manifest in work["spec"].get("workload", {}).get("manifests", ()) if member else ():
                if manifest.get("kind") not in (None, "ConfigMap", "Deployment"):
                    with contextlib.suppress(ApiError, KeyError):
                        member.delete(manifest)
        for member in self.members.values():
            for kind in (("v1", "ConfigMap"), ("apps/v1", "Deployment")):
                for copy in member.list(*kind, selector={names.HUB_LABEL: self.id}):
                    if copy["metadata"]["namespace"] != self.namespace:
                        member.delete(copy)
            namespace = member.get(ref("v1", "Namespace", self.namespace))
            if namespace and names.HUB_LABEL in namespace["metadata"]["labels"]:
                member.delete(namespace)

    def _is_changing(self):
        return any("changingSince" in self.cluster(name)["status"]["flotilla"] for name in self.members)


def _names(reference, template):
    metadata = template["metadata"]
    found = reference and (reference["kind"], reference.get("namespace"), reference["name"])
    return found == (template["kind"], metadata.get("namespace"), metadata["name"])
