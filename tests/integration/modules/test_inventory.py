"""The inventory plugin `clusters`, through ansible-inventory and ansible-playbook."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.api import ref
from support.checkout import CHECKOUT
from support.guides import yaml_in
from support.playbooks import isolated_environment, run_tasks, start_tasks
from support.proxy import Proxy

pytestmark = pytest.mark.slow

PLUGIN = {"plugin": "flotilla.kube.clusters"}
TEMPLATE = "{{ 6 * 7 }}"
AWX_ENVIRONMENT = {
    "ANSIBLE_COLLECTIONS_PATHS": "~/.ansible/collections",  # From 2.19, ansible-core ignores this spelling.
    "ANSIBLE_INVENTORY_UNPARSED_FAILED": "True",
    "ANSIBLE_INVENTORY_EXPORT": "True",
    "ANSIBLE_VERBOSE_TO_STDERR": "True",
    "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
}


def source(folder, **options):
    path = folder / "fleet.flotilla.yml"
    path.write_text(yaml.safe_dump(PLUGIN | options))
    return f"--inventory={path}"


def unwrapped(output):
    """Before 2.19, ansible-core wraps lines."""
    return " ".join(output.split())


def export(folder, *flags, **variables):
    """As AWX reads a source, with the collection where an execution environment has it: on the default path."""
    (folder / "ansible.cfg").touch()
    installed = folder / ".ansible/collections/ansible_collections/flotilla/kube"
    if not installed.exists():
        installed.parent.mkdir(parents=True)
        installed.symlink_to(CHECKOUT)
    command = [Path(sys.executable).with_name("ansible-inventory"), "--list", "--export", *flags]
    command += ["--playbook-dir", folder]
    environment = isolated_environment(folder) | AWX_ENVIRONMENT | variables
    for name in ("PYTHONPATH", "ANSIBLE_COLLECTIONS_PATH"):
        environment.pop(name, None)
    return subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def groups_in(listing):
    assert listing.returncode == 0, listing.stderr
    return {name: group["hosts"] for name, group in json.loads(listing.stdout).items() if group.get("hosts")}


@pytest.fixture
def standalone_works(hub):
    """`standalone_works(name)` adds a Cluster that nobody has probed."""
    made = []

    def make(name, **spec):
        cluster = ref("cluster.karmada.io/v1alpha1", "Cluster", name) | {"spec": {"syncMode": "Push", **spec}}
        made.append(hub.server.create(cluster))

    yield make
    for cluster in made:
        hub.force_away(cluster)


def test_members_are_grouped_by_what_the_hub_says_and_hold_no_credential(hub, standalone_works, tmp_path):
    labels = {"geo": "eu", "example.com/tier": "gold"}
    profile = {"region": "eu-west", "provider": "aws", "zones": ["a", "b"]}
    hub.server.merge(hub.cluster("member1"), {"metadata": {"labels": labels}, "spec": profile})
    with hub.outage("member3"):
        hub.converge()
    standalone_works("unprobed")
    constructed = {
        "compose": {"first_zone": "flotilla_cluster.zones[0]"},
        "groups": {"zoned": "first_zone is defined"},
        "keyed_groups": [{"key": "flotilla_cluster.reason", "prefix": "why"}, {"key": "first_zone", "separator": ""}],
    }
    login = {"K8S_AUTH_HOST": hub.server.url, "K8S_AUTH_API_KEY": hub.server.token}

    listing = export(tmp_path, source(tmp_path, ssl_ca_cert=hub.server.ca_file, **constructed), **login)

    assert groups_in(listing) == {
        "flotilla_members": ["member1", "member2", "member3", "unprobed"],
        "flotilla_ready": ["member1", "member2"],
        "flotilla_not_ready": ["member3", "unprobed"],
        "flotilla_region_eu_west": ["member1"],
        "flotilla_provider_aws": ["member1"],
        "flotilla_label_geo_eu": ["member1"],
        "flotilla_label_example_com_tier_gold": ["member1"],
        "zoned": ["member1"],
        "a": ["member1"],
        "why_ClusterReady": ["member1", "member2"],
        "why_ClusterNotReachable": ["member3"],
        "why_NeverProbed": ["unprobed"],
    }
    assert "[WARNING]" not in listing.stderr
    assert all(isinstance(name, str) for name in json.loads(listing.stdout)["all"]["children"])
    tokens = [hub.server.token, *(proxy.kubeconfig()["users"][0]["user"]["token"] for proxy in hub.proxies.values())]
    assert [token for token in tokens if token in listing.stdout] == []


def test_the_guides_example_takes_no_old_probe_for_ready(hub, tmp_path):
    example = yaml_in("clusters.md", "Members as an inventory")[0] | {"kubeconfig": hub.kubeconfig}
    hub.converge()
    for name in ("member1", "member2"):
        hub.server.merge(hub.cluster(name), {"metadata": {"labels": example["labels"]}})
    long_ago = {"status": {"flotilla": {"lastProbeTime": "2020-01-01T00:00:00.000000Z"}}}
    hub.server.merge(hub.cluster("member2"), long_ago, "status")

    groups = groups_in(export(tmp_path, source(tmp_path, **example)))
    hub.converge()

    assert groups["flotilla_members"] == ["member1", "member2"]
    assert (groups["flotilla_ready"], groups["flotilla_stale"]) == (["member1"], ["member2"])


@pytest.mark.parametrize("stored", [False, True], ids=["directly", "stored-as-awx-does"])
def test_a_host_runs_modules_here_and_the_hubs_text_is_never_a_template(hub, tmp_path, stored):
    hub.server.merge(hub.cluster("member1"), {"status": {"kubernetesVersion": TEMPLATE}}, "status")
    compose = {"version": "flotilla_cluster.kubernetes_version"}
    keyed = [{"key": "version", "prefix": "runs"}]
    inventory = source(tmp_path, kubeconfig="{{ lookup('env', 'HUB') }}", compose=compose, keyed_groups=keyed)
    if stored:
        (tmp_path / "stored.json").write_text(export(tmp_path, inventory, HUB=hub.kubeconfig).stdout)
        inventory = f"--inventory={tmp_path / 'hosts'}"
        (tmp_path / "hosts").write_text(f"#!/bin/sh\ncat '{tmp_path}/stored.json'\n")
        (tmp_path / "hosts").chmod(0o700)
    tasks = [
        {"ansible.builtin.setup": {"gather_subset": ["!all", "!min", "python"]}},
        {"ansible.builtin.debug": {"msg": ["{{ flotilla_cluster.kubernetes_version }}", "{{ version }}"]}},
        {"ansible.builtin.debug": {"msg": "{{ group_names | select('match', 'runs') }}"}},
    ]
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "member1", "gather_facts": False, "tasks": tasks}]))

    run = run_tasks([], tmp_path, "play.yml", inventory, environment={"HUB": hub.kubeconfig})
    facts, shown, groups = run.succeeded()
    hub.converge()

    assert facts["ansible_facts"]["ansible_python"]["executable"].startswith(sys.prefix)
    assert shown["msg"] == [TEMPLATE, TEMPLATE]
    assert groups["msg"] == ["runs____6___7___"]


def test_a_member_never_redirects_other_hosts_to_the_control_node(hub, standalone_works, tmp_path):
    inventory = source(tmp_path, kubeconfig=hub.kubeconfig)
    variables = json.loads(export(tmp_path, "--inventory=member1,", inventory).stdout)["_meta"]["hostvars"]
    assert "flotilla_cluster" in variables["member1"] and "ansible_connection" not in variables["member1"]

    standalone_works("all")
    refused = export(tmp_path, inventory)
    assert refused.returncode == 1 and "The member all has the name of a group" in unwrapped(refused.stderr)


def test_an_unreachable_hub_stops_the_playbook_unless_the_source_is_optional(hub, tmp_path):
    tasks = [{"ansible.builtin.debug": {"msg": "ran"}}]
    with Proxy(hub.server) as proxy:
        proxy.refuse()
        with start_tasks(tasks, tmp_path, source(tmp_path, kubeconfig=proxy.kubeconfig())) as playbook:
            stopped = playbook.wait()
        warned = run_tasks(tasks, tmp_path, source(tmp_path, kubeconfig=proxy.kubeconfig(), required=False), "-vvvv")

    assert (stopped.returncode, stopped.results) == (1, [])
    assert "cannot be used: hub:" in unwrapped(stopped.output)
    assert warned[0]["msg"] == "ran" and "Unable to parse" in unwrapped(warned.output)
    assert proxy.kubeconfig()["users"][0]["user"]["token"] not in stopped.output + warned.output


def test_a_misspelt_option_is_an_error_and_leads_to_no_other_hub(hub, tmp_path):
    listing = export(tmp_path, source(tmp_path, kubeconfg="other.yml"), K8S_AUTH_KUBECONFIG=hub.kubeconfig)

    assert (listing.returncode, listing.stdout) == (1, "")
    assert "Unsupported parameters for flotilla.kube.clusters: kubeconfg" in unwrapped(listing.stderr)
