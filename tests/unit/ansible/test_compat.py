"""Values pass between Ansible and the collection in the same way on every ansible-core."""

from __future__ import annotations

import json
import textwrap

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from support.api import ref
from support.examples import config_map, on, policy
from support.playbooks import run_tasks

TEMPLATE = "{{ 6 * 7 }}"
SETTINGS = config_map("shop", a="VALUE")
CLUSTER = ref("cluster.karmada.io/v1alpha1", "Cluster", "ams-1") | {"spec": {"syncMode": "Push"}}
POLICY = policy(SETTINGS, on("ams-1"))
# In capitals, because ansible-core 2.22 hides a vaulted value itself from callbacks.
SCRIPT = "function ReflectStatus(copy) return {note = '{' .. '{ 6 * 7 }' .. '}', a = string.upper(copy.data.a)} end"
CUSTOMIZATION = ref("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", "notes") | {
    "spec": {
        "target": {"apiVersion": "v1", "kind": "ConfigMap"},
        "customizations": {"statusReflection": {"luaScript": SCRIPT}},
    }
}


def twice_evaluated(expression):
    """`set_stats` templates its data again, once the task's arguments have been templated."""
    return {"ansible.builtin.set_stats": {"data": {"value": f"{{{{ {expression} }}}}"}, "aggregate": False}}


def status_of(observed):
    return {"customization": CUSTOMIZATION, "operation": "InterpretStatus", "observed": observed}


def through_filter(observed):
    return f"(customization | flotilla.kube.interpret('InterpretStatus', observed={observed})).status"


TASKS = {
    "module": {"flotilla.kube.interpret": status_of(SETTINGS), "register": "answer"},
    "a module's result": twice_evaluated("answer.status.note"),
    "what a script returns": twice_evaluated(f"{through_filter('settings')}.note"),
    "what a filter parses": twice_evaluated("(escaped | flotilla.kube.plan)[0].manifests['ams-1'].data.a"),
    # Ansible does not see that an expression has read marked text through `hostvars`.
    "what passes through a filter": twice_evaluated(
        through_filter("settings | combine({'data': {'a': hostvars.localhost.answer.status.note}})") + ".a"
    ),
    "vaulted for a module": {"flotilla.kube.interpret": status_of("{{ vaulted }}")},
    "vaulted for a filter": twice_evaluated(through_filter("vaulted")),
    "unsafe for a module": {"flotilla.kube.interpret": status_of("{{ unsafe }}")},
    "unsafe for a filter": twice_evaluated(through_filter("unsafe")),
    "undefined for a filter": twice_evaluated("[nowhere] | flotilla.kube.plan"),
    "undefined for a test": twice_evaluated("nowhere is flotilla.kube.healthy"),
    "json template": {"flotilla.kube.plan": {"offline": True, "definition": [CLUSTER, POLICY], "template": "a.j2"}},
    "warning": {"flotilla.kube.plan": {"offline": True, "definition": [CLUSTER, POLICY]}},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compat")
    settings = json.dumps(SETTINGS)
    head = "  apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: settings}\n  data:\n    a:"
    vault = textwrap.indent(VaultLib().encrypt("hidden", VaultSecret(b"sesame")).decode(), " " * 6)
    (folder / "tagged.yml").write_text(f"vaulted:\n{head} !vault |\n{vault}\nunsafe:\n{head} !unsafe '{TEMPLATE}'\n")
    (folder / "password").write_text("sesame")
    (folder / "a.j2").write_text(settings.replace("VALUE", r"{{ 6 * 7 }}\/s"))
    escaped = [CLUSTER, POLICY, settings.replace("VALUE", r"\u007b\u007b 6 * 7 }}")]
    variables = {"customization": CUSTOMIZATION, "settings": SETTINGS, "escaped": escaped}
    flags = ["--extra-vars=@tagged.yml", "--vault-password-file=password"]
    return dict(zip(TASKS, run_tasks(TASKS.values(), folder, *flags, variables=variables), strict=True))


def value_of(result):
    assert not result["failed"], result["msg"]
    return result["ansible_stats"]["data"]["value"]


@pytest.mark.parametrize(
    "route", ["a module's result", "what a script returns", "what a filter parses", "what passes through a filter"]
)
def test_text_that_the_collection_returns_is_never_a_template(results, route):
    assert value_of(results[route]) == TEMPLATE


@pytest.mark.parametrize(("tag", "text"), [("vaulted", "HIDDEN"), ("unsafe", TEMPLATE)])
def test_a_tagged_string_deep_in_an_argument_arrives_as_its_text(results, tag, text):
    assert results[f"{tag} for a module"]["status"]["a"] == text
    assert value_of(results[f"{tag} for a filter"])["a"] == text


@pytest.mark.parametrize("plugin", ["filter", "test"])
def test_an_undefined_variable_is_named(results, plugin):
    assert "'nowhere' is undefined" in results[f"undefined for a {plugin}"]["msg"]


def test_a_template_that_renders_json_is_read_as_json_and_not_as_python(results):
    assert results["json template"]["workloads"][0]["manifests"]["ams-1"]["data"] == {"a": "42/s"}


def test_a_warning_belongs_to_its_tasks_result(results):
    assert any("governs none of the given templates" in warning for warning in results["warning"]["warnings"])
