"""Watches the hub and the members, and holds each change against the promises as it comes.

It imports nothing from the collection, and reads the servers directly, whatever is done to the engine's connections.
Watches lag, so a breach counts only if it is still one after all of them have caught up with their servers.
"""

from __future__ import annotations

import contextlib
import functools
import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.faults import promises
from support.faults.history import HUB, State, seconds_of
from support.faults.watching import UNREACHABLE, Watch, WatchingApi
from support.waiting import until

_TEMPLATES = {
    "ConfigMap": "/api/v1/configmaps",
    "Namespace": "/api/v1/namespaces",
    "Deployment": "/apis/apps/v1/deployments",
    "Job": "/apis/batch/v1/jobs",
    "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
}
_WRAPPERS = {"ResourceTemplate": "/apis/flotilla.kube/v1alpha1/resourcetemplates"}
_RECORDS = {
    "Cluster": "/apis/cluster.karmada.io/v1alpha1/clusters",
    "ResourceBinding": "/apis/work.karmada.io/v1alpha2/resourcebindings",
    "ClusterResourceBinding": "/apis/work.karmada.io/v1alpha2/clusterresourcebindings",
}


class Observer:
    """`kubeconfigs` has one for `HUB` and for each member. `widgets` is the API version of the test's custom kind."""

    def __init__(self, history, kubeconfigs, widgets, *, wrapped):
        self.breaches = {}
        """When each was first found."""
        self.checks = Counter()
        self._history = history
        self._lock = threading.Lock()
        self._judge = ThreadPoolExecutor(1)
        self._verdicts = []
        self._stopped = set()
        self._audit_logs = {name: Path(kubeconfigs[name]).with_name("audit.log").open("rb") for name in history.members}
        for log in self._audit_logs.values():
            log.seek(0, 2)
        templates = _TEMPLATES | {"Widget": f"/apis/{widgets}/widgets"}
        self._watches = {}
        for server, kubeconfig in kubeconfigs.items():
            paths = _RECORDS | (_WRAPPERS if wrapped else templates) if server == HUB else templates
            api, report = WatchingApi(kubeconfig), functools.partial(self._see, server)
            self._watches[server] = [Watch(api, kind, path, report) for kind, path in paths.items()]

    def __enter__(self):
        self._catch_up(*self._watches)
        return self

    def __exit__(self, *exception):
        self._stopped.update(self._watches)
        for watches in self._watches.values():
            for watch in watches:
                watch.stop()
        self._judge.shutdown(cancel_futures=True)
        for log in self._audit_logs.values():
            log.close()

    @contextlib.contextmanager
    def restarting(self, server):
        """A watch does not outlast its server. Meanwhile, keep the engine from a member, and edit no hub."""
        self._catch_up(server)
        self._stopped.add(server)
        yield
        self._stopped.remove(server)
        self._catch_up(server)

    def saw_success(self, wait):
        self._verdicts.append(self._judge.submit(self._check, promises.successful_wait, wait))

    def verdict(self):
        """The breaches, once all that has happened so far is judged."""
        self._catch_up(*self._watches)
        for _ in range(len(self._verdicts)):
            self._verdicts.pop(0).result()
        return list(self.breaches)

    def _see(self, server, obj, deleted, listed):
        gone = deleted or "deletionTimestamp" in obj["metadata"]
        with self._lock:
            state = self._history.add(State(server, _unwrapped(obj), time.time(), gone, listed))
            for rule in promises.rules_for(self._history, state):
                self._verdicts.append(self._judge.submit(self._check, rule, state))

    def _check(self, rule, subject):
        def breaches():
            with self._lock:
                return set(rule(self._history, subject)) - self.breaches.keys()

        self.checks[rule.__name__] += 1
        if breaches():
            self._catch_up(*self._watches)
            self._read_audit_logs()
            self.breaches |= dict.fromkeys(breaches(), getattr(subject, "seen", time.time()))

    def _catch_up(self, *servers):
        for server in servers:
            for watch in self._watches[server]:
                self._await(server, watch)

    def _await(self, server, watch):
        def checkpoint():
            with contextlib.suppress(*UNREACHABLE):
                return watch.checkpoint()

        is_reached = until(lambda: server in self._stopped or checkpoint(), f"{server} answers the observer")
        if callable(is_reached):
            until(lambda: server in self._stopped or is_reached(), f"the observer catches up with {server}")

    def _read_audit_logs(self):
        """They tell when a deletion was asked for, however late the watch told of it."""
        for member, log in self._audit_logs.items():
            while (line := log.readline()).endswith(b"\n"):
                if b'"verb":"delete"' in line:
                    # A server that is killed may leave half a line.
                    with contextlib.suppress(ValueError):
                        event = json.loads(line)
                        asked = seconds_of(event["requestReceivedTimestamp"])
                        self._history.delete_requests[member, event["objectRef"]["name"]].append(asked)
            log.seek(-len(line), 1)


def _unwrapped(obj):
    if obj["kind"] != "ResourceTemplate":
        return obj
    template, outer, status = obj["spec"]["template"], obj["metadata"], obj.get("status", {})
    metadata = template["metadata"] | {part: outer[part] for part in ("uid", "generation", "creationTimestamp")}
    is_ready = any(
        (each["type"], each["status"], each.get("observedGeneration")) == ("Ready", "True", outer["generation"])
        for each in status.get("conditions", ())
    )
    return template | {"metadata": metadata, "status": status.get("template"), "wrapperIsReady": is_ready}
