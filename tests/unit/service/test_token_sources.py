"""Which credentials a reconciler takes into its own care."""

from __future__ import annotations

import base64
import json
from pathlib import Path

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import Connection, endpoint_of, resolve
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.kubeconfig import token_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.accounts.agent import agents_file
from ansible_collections.flotilla.kube.plugins.plugin_utils._service import arguments
from ansible_collections.flotilla.kube.plugins.plugin_utils._service.token_renewal import with_own_kubeconfig


def token(issued):
    claims = {"sub": "system:serviceaccount:karmada-system:reconciler", "iat": issued, "exp": issued + 3600}
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.e30"


def unit(folder, user, *flags, **cluster):
    kubeconfig = {
        "current-context": "hub",
        "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "hub"}}],
        "clusters": [{"name": "hub", "cluster": {"server": "https://hub.example", **cluster}}],
        "users": [{"name": "hub", "user": user}],
    }
    (folder / "given").write_text(json.dumps(kubeconfig))
    variables = {arguments.STATE_DIR_VARIABLE: str(folder)}
    return with_own_kubeconfig(arguments.parse([f"--kubeconfig={folder / 'given'}", *flags], variables))


def test_a_unit_copies_a_token_that_it_was_installed_with(tmp_path):
    (tmp_path / "token").write_text(token(1))
    assert unit(tmp_path, {"token": token(1)}).state_dir
    assert unit(tmp_path, {}, f"--api-key-file={tmp_path / 'token'}").state_dir


@pytest.mark.parametrize(
    "change",
    [{"server": "https://new.example"}, {"proxy-url": "http://proxy.example"}, {"certificate-authority-data": "Q0E="}],
)
def test_a_unit_keeps_its_renewed_token_when_only_the_way_to_the_hub_changes(tmp_path, change):
    before = unit(tmp_path, {"token": token(1)}).hub
    endpoint, copy = endpoint_of(before), Path(before.kubeconfig)
    copy.write_text(copy.read_text().replace(token(1), token(2)))

    after = unit(tmp_path, {"token": token(1)}, **change).hub
    assert token_of(resolve(after).user) == token(2)
    assert endpoint_of(after) == endpoint_of(Connection(str(tmp_path / "given"))) != endpoint
    assert token_of(resolve(unit(tmp_path, {"token": token(3)}).hub).user) == token(3)


def test_a_unit_keeps_following_its_kubeconfigs_token_file(tmp_path):
    (tmp_path / "token").write_text(token(1))
    started = unit(tmp_path, {"tokenFile": str(tmp_path / "token")})
    (tmp_path / "token").write_text(token(2))
    assert (token_of(resolve(started.hub).user), started.state_dir) == (token(2), None)


def test_a_unit_starts_with_a_token_beside_a_plugin(tmp_path):
    assert unit(tmp_path, {"token": token(1), "exec": {"command": "unused"}}).state_dir is None


@pytest.mark.parametrize("kubeconfig", ["users:\n- token: " + "a" * 300, "~no-such-user/hub"], ids=["text", "home"])
def test_what_is_no_path_is_left_for_the_client_to_explain(kubeconfig):
    assert agents_file(Connection(kubeconfig), "edge") is None
