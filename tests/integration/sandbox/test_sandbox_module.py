"""The sandbox's module and role, through ansible-playbook."""

from __future__ import annotations

import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.binaries import cache_folder
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.errors import SandboxError
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.sandbox import Sandbox
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.settings import ClusterRequest, ClusterState, Role
from support.api import Api, ref
from support.playbooks import run_tasks
from support.waiting import until


@pytest.fixture
def own(tmp_path):
    sandbox = Sandbox(tmp_path / "my sandbox")
    yield sandbox
    sandbox.remove()


@pytest.fixture
def run(tmp_path):
    """The playbook has a home of its own, but need not download Kubernetes again."""
    return lambda *tasks: run_tasks(tasks, tmp_path, environment={"XDG_CACHE_HOME": cache_folder().parent})


def task(path, *clusters, check_mode=False, **options):
    return {"flotilla.kube.sandbox": {"path": path, "clusters": clusters, **options}, "check_mode": check_mode}


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True, check=False).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.slow
def test_the_role_starts_clusters_that_outlive_it_and_absent_leaves_nothing(own, run):
    one = {"name": "one", "nodes": 1, "node_capacity": {"cpu": 0.5, "memory": "1024Mi"}}
    variables = {"sandbox_path": own.folder, "sandbox_clusters": [one]}
    *_, fact, again = run(
        {"ansible.builtin.import_role": {"name": "flotilla.kube.sandbox"}, "vars": variables},
        {"ansible.builtin.debug": {"var": "sandbox_fleet"}},
        task(own.folder, one),
    ).succeeded()
    assert not again["changed"]
    assert Path(fact["sandbox_fleet"]["kubectl"]).is_file()

    member = Api(fact["sandbox_fleet"]["clusters"]["one"]["kubeconfig"])
    pod = member.create(ref("v1", "Pod", "web") | {"spec": {"containers": [{"name": "web", "image": "web:1"}]}})
    until(lambda: member.get(pod)["status"]["phase"] == "Running", "the pod runs")
    pids = [path.read_text().strip() for path in own.folder.rglob("*.pid")]
    assert sum(map(is_alive, pids)) == 5

    stop = {"name": "one", "state": "stopped"}
    would_remove, would_stop, stopped, still_stopped, removed, still_removed = run(
        task(own.folder, state="absent", check_mode=True),
        task(own.folder, stop, check_mode=True),
        task(own.folder, stop),
        task(own.folder, stop),
        task(own.folder, state="absent"),
        task(own.folder, state="absent"),
    ).succeeded()
    assert would_stop["changes"] == stopped["changes"] == ["stop one", "stop the simulator"]
    assert not stopped["clusters"]["one"]["running"]
    assert would_remove["changed"] and removed["changed"]
    assert not still_stopped["changed"] and not still_removed["changed"]
    assert not own.folder.exists()
    assert not any(map(is_alive, pids))


def test_check_mode_and_refusals_touch_nothing(own, run, tmp_path):
    documents = tmp_path / "documents"
    documents.mkdir()
    (documents / "thesis").write_text("years of work")
    refusals = {
        "is not a sandbox": task(documents, state="absent"),
        "new or empty folder": task(documents, {"name": "one"}),
        "must be an absolute path": task("documents", state="absent"),
        "not a usable name": task(own.folder, {"name": "../one"}),
        "listed 2 times": task(own.folder, {"name": "one"}, {"name": "one"}),
        "write it in quotes": task(own.folder, {"name": "one"}, kubernetes_version=1.30),
        "node_capacity.cpu": task(own.folder, {"name": "one", "node_capacity": {"cpu": "plenty"}}),
        "only a member has nodes": task(own.folder, {"name": "one", "role": "hub", "nodes": 1}),
        "no snapshot monday": task(own.folder, {"name": "one", "restore_snapshot": "monday"}),
        "has no executable etcd": task(own.folder, {"name": "one"}, binaries=documents),
    }
    preview, *refused = run(task(own.folder, {"name": "one"}, check_mode=True), *refusals.values())
    assert preview["changes"] == ["create one", "start one", "start the simulator"]
    for reason, result in zip(refusals, refused, strict=True):
        assert result["failed"] and reason in result["msg"]
    assert not own.folder.exists()
    assert [path.name for path in documents.iterdir()] == ["thesis"]


def test_a_taken_port_is_reported_and_the_next_run_starts_what_is_missing(own):
    url = own.ensure([ClusterRequest("one", ClusterState.STOPPED, Role.BARE)]).clusters["one"].url
    with socket.create_server(("127.0.0.1", urlsplit(url).port)), pytest.raises(SandboxError, match="already in use"):
        own.ensure([ClusterRequest("one")])
    assert Api(own.ensure([ClusterRequest("one")]).clusters["one"].kubeconfig).get("/api/v1/namespaces/default")


def test_removing_a_copy_of_a_sandbox_spares_the_original(bare_server, own):
    pid_file = Path(bare_server.kubeconfig).with_name("kube-apiserver.pid")
    own.ensure([ClusterRequest("one", ClusterState.STOPPED)])
    shutil.copy(pid_file, own.folder / "clusters" / "one")
    own.remove()
    assert is_alive(pid_file.read_text().strip())


def test_a_cluster_runs_from_the_users_own_binaries(new_server, bare_server, tmp_path):
    for program in Path(bare_server.kubectl).parent.iterdir():
        (tmp_path / program.name).symlink_to(program)
    server = new_server(binaries=str(tmp_path))
    assert server.kubectl == str(tmp_path / "kubectl")
    assert server.get("/version")["major"] == "1"
