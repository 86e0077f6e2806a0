"""Plans the steps from a cluster's present state to the requested one. Check mode names them, and a run takes them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from .cluster import SandboxCluster
from .settings import ClusterRequest, ClusterSettings, ClusterState


class Step(NamedTuple):
    """One change to a sandbox, and the words for it."""

    description: str
    take: Callable[[], None]


def steps_for(cluster: SandboxCluster, request: ClusterRequest, wanted: ClusterSettings) -> list[Step]:
    name = cluster.name
    if request.state is ClusterState.ABSENT:
        return [Step(f"remove {name}", cluster.remove)] if cluster.folder.exists() else []

    present = cluster.settings()
    if present and present.role is not wanted.role:
        raise request.refusal(f"its role is {present.role}; remove it before making it again as {wanted.role}")
    data_steps = list(_data_steps(cluster, request))
    needs_restart = bool(data_steps or (present and present.needs_restart_for(wanted)))

    steps = []
    if (needs_restart or request.state is ClusterState.STOPPED) and not cluster.is_stopped():
        steps.append(Step(f"stop {name}", cluster.stop))
    if present is None:
        steps.append(Step(f"create {name}", partial(cluster.create, wanted)))
    elif present != wanted:
        steps.append(Step(f"configure {name}", partial(cluster.configure, wanted)))
    steps += data_steps
    if request.state is not ClusterState.STOPPED and (needs_restart or not cluster.is_up(wanted)):
        verb = "update" if cluster.is_listening() and not needs_restart else "start"
        steps.append(Step(f"{verb} {name}", partial(cluster.start, wanted)))
    return steps


def _data_steps(cluster: SandboxCluster, request: ClusterRequest) -> Iterator[Step]:
    name = cluster.name
    if (saved := request.save_snapshot) and not cluster.has_snapshot(saved):
        if not cluster.has_data():
            raise request.refusal("it has no data to save yet; start it first")
        yield Step(f"save {name} as {saved}", partial(cluster.save_snapshot, saved))
    if restored := request.restore_snapshot:
        if not cluster.has_snapshot(restored):
            raise request.refusal(f"it has no snapshot {restored}; make one with save_snapshot")
        yield Step(f"restore {name} from {restored}", partial(cluster.restore_snapshot, restored))
    if request.state is ClusterState.WIPED and cluster.has_data():
        yield Step(f"wipe {name}", cluster.wipe)
