"""The service's flags, its endpoints and its rights."""

from __future__ import annotations

import asyncio
import http.client
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

import pytest
import yaml
from ansible_collections.flotilla.kube.plugins.doc_fragments import engine
from ansible_collections.flotilla.kube.plugins.modules import reconcile
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.errors import InvalidInput
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.resources import OWN_RESOURCES
from ansible_collections.flotilla.kube.plugins.plugin_utils._service import arguments, endpoints
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.manifests import ServiceSpec


def test_it_listens_on_loopback_unless_told_otherwise():
    assert arguments.parse([], {}).address[0] == "127.0.0.1"
    assert arguments.parse(["--listen=[::]:80"], {}).address == ("::", 80)


def test_every_lasting_option_of_the_module_is_a_flag_with_the_same_default():
    documents = (reconcile.DOCUMENTATION, engine.ModuleDocFragment.DOCUMENTATION)
    options = {name: option for text in documents for name, option in yaml.safe_load(text)["options"].items()}
    flags = vars(arguments.build_parser().parse_args([]))
    lasting = options.keys() - {"duration", "timeout", "confirm_deletions"}
    assert {name: flags[name] for name in lasting} == {name: options[name].get("default") for name in lasting}


def test_a_flag_comes_before_its_variable():
    variables = {"K8S_AUTH_HOST": "a", "K8S_AUTH_API_KEY": "b", "K8S_AUTH_VERIFY_SSL": "False", "K8S_AUTH_CONTEXT": "c"}
    hub = arguments.parse(["--context=d"], variables).hub
    assert (hub.host, hub.api_key, hub.validate_certs, hub.context) == ("a", "b", False, "d")


@pytest.mark.parametrize(
    "flags",
    ["--kubeconfig=", "--listen=:80", "--eviction-rate=nan", "--validate-certs=maybe", "--clusters=a --agent-for=a"],
)
def test_a_bad_flag_is_refused(flags):
    with pytest.raises(InvalidInput):
        arguments.parse(flags.split(), {})


async def test_a_blocked_event_loop_fails_the_health_probe():
    def status(port):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("GET", "/healthz")
        with connection.getresponse() as response:
            return response.status

    pages = {"/healthz": lambda: endpoints.Answer(HTTPStatus.OK, "ok")}
    with endpoints.serving(("127.0.0.1", 0), pages, timeout=0.1) as port, ThreadPoolExecutor() as threads:
        assert threads.submit(status, port).result() == 503
    with endpoints.serving(("127.0.0.1", 0), pages, timeout=60) as port:
        assert await asyncio.to_thread(status, port) == 200


def test_the_reconciler_may_read_all_our_kinds_and_write_no_policy_secret_or_role():
    kinds = ["secrets", "clusterroles.rbac.authorization.k8s.io"]
    objects = ServiceSpec("name", "namespace", template_kinds=kinds).hub_objects()
    rules = [rule for obj in objects for rule in obj.get("rules", ())]
    rights = {(verb, plural) for rule in rules for verb in rule["verbs"] for plural in rule["resources"]}

    assert {(verb, resource.plural) for resource in OWN_RESOURCES for verb in ("list", "watch")} <= rights
    written = {plural for verb, plural in rights - {("delete", "secrets")} if verb not in ("get", "list", "watch")}
    assert written.isdisjoint({"secrets", "clusterroles", "propagationpolicies", "overridepolicies", "*"})
    deleting_secrets = [
        obj["metadata"].get("namespace")
        for obj in objects
        if any("secrets" in rule["resources"] and "delete" in rule["verbs"] for rule in obj.get("rules", ()))
    ]
    assert deleting_secrets == ["karmada-cluster"]
