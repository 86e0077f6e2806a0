"""The role and the playbook `reconcile`, called as AWX and as a shell would."""

from __future__ import annotations

from pathlib import Path

import pytest
import yaml
from support.fleet import extra_server
from support.hubs import Hub
from support.playbooks import run_tasks

ROLE = {"ansible.builtin.import_role": {"name": "flotilla.kube.reconcile"}}
REMOTE_HOSTS = {"all": {"hosts": {"web1.invalid": None}, "vars": {"ansible_connection": "ssh", "ansible_become": True}}}


@pytest.fixture(scope="module")
def hub(sandbox):
    with extra_server(sandbox, "hub") as server:
        Hub(server, members=[], proxies={}, templates="native")
        yield server


@pytest.fixture
def login(hub):
    kubeconfig = yaml.safe_load(Path(hub.kubeconfig).read_text())
    return kubeconfig["clusters"][0]["cluster"]["server"], kubeconfig["users"][0]["user"]["token"]


def run_playbook(directory, *flags, **environment):
    environment["ANSIBLE_SHOW_CUSTOM_STATS"] = "true"
    return run_tasks([], directory, "flotilla.kube.reconcile", *flags, environment=environment).succeeded()


def test_the_playbook_publishes_its_counts_under_an_awx_inventory_and_credential(hub, login, tmp_path):
    host, token = login
    inventory = tmp_path / "inventory.yml"
    inventory.write_text(yaml.safe_dump(REMOTE_HOSTS))

    run = run_playbook(
        tmp_path,
        f"--inventory={inventory}",
        K8S_AUTH_HOST=host,
        K8S_AUTH_API_KEY=token,
        K8S_AUTH_SSL_CA_CERT=hub.ca_file,
        K8S_AUTH_VERIFY_SSL="True",
    )

    stats = yaml.safe_load(run.output.partition("RUN:")[2])["reconcile_summary"]
    assert (stats["converged"], stats["pending_count"], stats["counts"]["applied"]) == (True, 0, 0)


def test_the_playbook_takes_the_hub_from_variables_and_never_prints_the_token(hub, login, tmp_path):
    host, token = login
    variables = {"reconcile_host": host, "reconcile_api_key": token, "reconcile_ca_cert": hub.ca_file}
    (tmp_path / "hub.yml").write_text(yaml.safe_dump(variables))

    run = run_playbook(tmp_path, "--extra-vars=@hub.yml", "--extra-vars=reconcile_duration=0.5", "-vvvv")

    assert "reconcile_summary" in run.output
    assert token not in run.output


def test_the_role_takes_the_hub_from_module_defaults(hub, tmp_path):
    block = {"block": [ROLE], "module_defaults": {"group/flotilla.kube.hub": {"kubeconfig": hub.kubeconfig}}}

    run = run_tasks([block], tmp_path).succeeded()

    assert any(result.get("converged") for result in run)
