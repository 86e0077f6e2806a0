"""What every action inherits, seen through a small action of this file's own. It needs no server."""

from __future__ import annotations

import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.playbooks import run_tasks, start_tasks
from support.waiting import until

MODULE = '''
DOCUMENTATION = """
module: echo
options:
  linger: {type: str, choices: [tidily, stubbornly]}
  error: {type: str}
  crash: {type: str}
extends_documentation_fragment: [flotilla.kube.hub, flotilla.kube.sources]
"""
'''

ACTION = """
import asyncio, logging, os, pathlib, time
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.action import Action, Constraints
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.sources import read_sources
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput

class ActionModule(Action):
    constraints = Constraints(mutually_exclusive=[("linger", "error")])

    async def execute(self, task):
        if task.options["error"]:
            raise ExceptionGroup("", [InvalidInput(task.options["error"])])
        if task.options["crash"]:
            logging.getLogger("ansible_collections.flotilla.kube.echo").debug("sent %s", task.options["api_key"])
            return {}[task.options["crash"]]
        if task.options["linger"]:
            await self.linger(task)
        return {"options": task.options, "objects": [manifest.body for manifest in read_sources(task)]}

    async def linger(self, task):
        try:
            task.progress(f"worker={os.getpid()} lingers")
            await asyncio.to_thread(time.sleep, 200)
        finally:
            await asyncio.sleep(0.1)
            pathlib.Path("cleaned").touch()
            if task.options["linger"] == "stubbornly":
                time.sleep(200)
"""


def echo(**options):
    return {"local.tests.echo": options}


def config_map(name, value="x"):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{key: '{value}'}}\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture
def project(tmp_path):
    plugins = tmp_path / "collections/ansible_collections/local/tests/plugins"
    write(plugins / "modules/echo.py", MODULE)
    write(plugins / "action/echo.py", ACTION)
    return tmp_path


def test_an_option_beats_the_tasks_environment_which_beats_the_processs(project):
    declared = {"environment": {"K8S_AUTH_VERIFY_SSL": False, "K8S_AUTH_CONTEXT": "task"}}
    tasks = [echo(), echo() | declared, echo(context="option", verify_ssl=True) | declared]
    results = run_tasks(tasks, project, environment={"K8S_AUTH_CONTEXT": "process"}).succeeded()
    assert [(result["options"]["context"], result["options"]["validate_certs"]) for result in results] == [
        ("process", None),
        ("task", False),
        ("option", True),
    ]


def test_bad_options_and_errors_fail_cleanly_with_only_credentials_masked(project):
    kubeconfig = {"apiVersion": "v1", "users": [{"name": "someone", "user": {"token": "t0ken-value"}}]}
    tasks = [
        echo(lniger="tidily"),
        echo(linger="forever"),
        echo(linger="tidily", error="both"),
        echo(error="someone sent t0ken-value to apps/v1", kubeconfig=kubeconfig),
    ]
    unknown, choice, exclusive, masked = run_tasks(tasks, project)
    assert "Unsupported parameters for echo: lniger" in unknown["msg"]
    assert "must be one of" in choice["msg"]
    assert "mutually exclusive" in exclusive["msg"]
    assert masked["failed"] and masked["msg"] == "someone sent ******** to apps/v1"


def test_an_unexpected_error_gives_its_stack_without_its_text_and_vvv_shows_the_masked_log(project):
    # From the environment, because Ansible quotes the playbook around a task that fails.
    crash = echo(crash="{{ lookup('env', 'PASSWORD') }}")
    log = project / "ansible.log"
    environment = {"ANSIBLE_LOG_PATH": log, "ANSIBLE_DISPLAY_TRACEBACK": "error"}
    environment |= {"PASSWORD": "hunter2", "K8S_AUTH_API_KEY": "t0ken-value"}
    run = run_tasks([crash, crash | {"no_log": True}], project, "-vvv", environment=environment)

    assert run[0]["msg"].startswith("unexpected KeyError at echo.py:")
    assert ", in execute" in str(run[0]["exception"])
    assert run.output.count("sent ********") == 1
    assert ", in execute\nKeyError" in run.output
    for secret in ("hunter2", "t0ken-value"):
        assert secret not in run.output + log.read_text() + str(run.results)


def test_sources_are_found_as_in_a_role_and_only_templates_are_rendered(project):
    role = project / "roles/shop"
    write(role / "tasks/main.yml", "- local.tests.echo: {src: [app, vaulted.yml], template: made.j2}")
    write(role / "files/app/b.yaml", config_map("b", "{{ $labels.x }}"))
    write(role / "files/app/a/deep.yml", f"{config_map('a1')}---\n{config_map('a2')}")
    write(role / "files/app/notes.txt", "not a manifest")
    write(role / "files/vaulted.yml", config_map("vaulted"))
    write(role / "templates/made.j2", config_map("made", "{{ colour }}"))
    write(project / "password", "sesame")
    vault = ["--vault-password-file", str(project / "password")]
    encrypt = ["ansible-vault", "encrypt", *vault, role / "files/vaulted.yml"]
    subprocess.run(encrypt, check=True, stdin=subprocess.DEVNULL, capture_output=True)

    tasks = [{"ansible.builtin.import_role": {"name": "shop"}}, echo(definition=config_map("inline"))]
    in_role, inline = run_tasks(tasks, project, *vault, variables={"colour": "red"}).succeeded()
    found = [(obj["metadata"]["name"], obj["data"]["key"]) for obj in in_role["objects"]]
    assert found == [("a1", "x"), ("a2", "x"), ("b", "{{ $labels.x }}"), ("vaulted", "x"), ("made", "red")]
    assert inline["objects"][0]["metadata"]["name"] == "inline"


def test_a_source_that_gives_nothing_is_an_error(project):
    write(project / "files/empty/notes.txt", "")
    write(project / "templates/undefined.j2", "{{ nowhere }}")
    faults = {
        "holds no Kubernetes object": echo(src="empty"),
        "is not on the control node": echo(src="missing.yml"),
        "not be empty": echo(src=""),
        "'nowhere' is undefined": echo(template="undefined.j2"),
    }
    for expected, result in zip(faults, run_tasks(faults.values(), project), strict=True):
        assert result["failed"] and expected in result["msg"]


@pytest.mark.parametrize(
    ("stop", "manner"), [(signal.SIGTERM, "tidily"), (signal.SIGINT, "tidily"), (signal.SIGKILL, "stubbornly")]
)
def test_a_stopped_playbook_lets_the_task_clean_up_and_leaves_no_worker(project, stop, manner):
    # A shell's background job ignores SIGINT, and the playbook would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with start_tasks([echo(linger=manner)], project) as playbook:
        playbook.wait_for_output(" lingers")
        worker = int(playbook.output.partition("worker=")[2].split()[0])
        os.kill(playbook.process.pid, stop)
        until(lambda: not is_running(worker), "the worker is gone", seconds=30)
    assert (project / "cleaned").exists()
