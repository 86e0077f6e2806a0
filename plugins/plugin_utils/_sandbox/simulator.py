"""One process that stands in for every kubelet of a sandbox, with a thread for each member.

It finds the members in the sandbox's folder, so they can come, go, stop and start without telling it.
"""

import contextlib
import logging
import sys
import threading
import time
from http import HTTPStatus
from pathlib import Path

from .._api.objects import Object, is_terminating
from .._api.times import format_time
from .admin import Admin, RequestFailed
from .cluster import SandboxCluster, clusters_in
from .metrics import MetricsSimulator
from .pods import next_status
from .sandbox import SIMULATOR_GREETING
from .settings import Role

_SCHEDULED_PODS = "/api/v1/pods?fieldSelector=spec.nodeName!%3D"
_PAUSE_SECONDS = 0.5

_log = logging.getLogger(__name__)


def simulate(sandbox: Path) -> None:
    threads: dict[str, threading.Thread] = {}
    while sandbox.exists():
        threads = {name: thread for name, thread in threads.items() if thread.is_alive()}
        for cluster in clusters_in(sandbox):
            if cluster.name not in threads:
                threads[cluster.name] = threading.Thread(target=_serve, args=[cluster], daemon=True)
                threads[cluster.name].start()
        time.sleep(_PAUSE_SECONDS)


def _serve(cluster: SandboxCluster) -> None:
    """Lasts as long as one watch. The next begins with every pod, so whatever failed here is tried again."""
    settings = cluster.settings()
    if settings is None or settings.role is not Role.MEMBER or not cluster.is_listening():
        return
    try:
        with contextlib.closing(Admin(cluster.folder, settings.port)) as admin:
            metrics = MetricsSimulator(admin)
            for pod in admin.watch(_SCHEDULED_PODS):
                _sync_pod(admin, pod)
                metrics.pod_changed(pod)
    except (RequestFailed, OSError) as error:
        _log.warning("%s", error)


def _sync_pod(admin: Admin, pod: Object) -> None:
    metadata = pod["metadata"]
    path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
    try:
        if status := next_status(pod, format_time(time.time())):
            seen = {"resourceVersion": metadata["resourceVersion"]}
            admin.request("PATCH", f"{path}/status", {"metadata": seen, "status": status})
        elif is_terminating(pod) and metadata.get("deletionGracePeriodSeconds"):
            admin.request("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}})
    except RequestFailed as error:
        if error.status == HTTPStatus.UNPROCESSABLE_ENTITY:
            _log.warning("%s", error)  # Trying again would fail again, and hold up every other pod.
        elif error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):  # Those mean that an event is on its way.
            raise


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    _log.info(SIMULATOR_GREETING)
    simulate(Path(sys.argv[1]))
