"""Which cluster and user a set of options and kubeconfigs stands for."""

from __future__ import annotations

import base64
import json
import os

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.credentials import (
    Connection,
    endpoint_of,
    portable_kubeconfig,
    resolve,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.errors import CredentialsError
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.network import proxies


def config(name="a", user=None, **cluster):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.example", **cluster}}],
        "users": [{"name": name, "user": user or {"token": f"hunter2-{name}"}}],
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return str(path)


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


def test_each_source_gives_way_to_a_more_explicit_one(tmp_path, monkeypatch):
    with pytest.raises(CredentialsError, match="no kubeconfig was found"):
        resolve(Connection())
    write(tmp_path / ".kube" / "config", config("home"))
    monkeypatch.setenv("K8S_AUTH_HOST", "https://ignored.example")
    assert endpoint_of(Connection()).server == "https://home.example"
    monkeypatch.setenv("KUBECONFIG", write(tmp_path / "process", config("process")))
    assert resolve(Connection()).context == "process"
    task = {"KUBECONFIG": write(tmp_path / "task", config("task"))}
    assert resolve(Connection(environment=task)).context == "task"
    assert resolve(Connection(config("option"), environment=task)).context == "option"


def test_in_a_list_the_first_entry_wins_and_paths_belong_to_their_file(tmp_path):
    first = write(tmp_path / "one" / "config", config("a", **{"certificate-authority": "ca.crt"}) | {"users": None})
    second = write(tmp_path / "two" / "config", config("a", {"tokenFile": "token"}, server="https://late.example"))
    listed = os.pathsep.join([str(tmp_path / "absent"), write(tmp_path / "empty", ""), first, second])
    profile = resolve(Connection(environment={"KUBECONFIG": listed}))
    assert profile.cluster == {"server": "https://a.example", "certificate-authority": str(tmp_path / "one/ca.crt")}
    assert profile.user == {"tokenFile": str(tmp_path / "two/token")}


def test_options_override_the_kubeconfig(tmp_path):
    base = config(**{"insecure-skip-tls-verify": True, "proxy-url": "http://old.example", "tls-server-name": "inner"})
    options = {"host": "b.example:6443/", "ca_cert": write(tmp_path / "ca", "PEM"), "proxy": "http://new.example"}
    assert endpoint_of(Connection(base, **options)) == (
        "https://b.example:6443",
        "PEM",
        False,
        "http://new.example",
        "inner",
    )


def test_a_kubeconfigs_credentials_are_not_sent_in_the_clear():
    assert resolve(Connection(config(server="http://a.example"))).user == {}


@pytest.mark.parametrize(
    "content",
    [
        config(user={"exec": {"command": "true"}}),
        config(user={"token": "t", "exec": {}}),
        config(user={"auth-provider": {"name": "oidc"}}),
        config(user={"tokenFile": "token"}),
        config(user={"client-certificate": "crt"}),
        config(user={"client-key": "key", "client-key-data": "a2V5"}),
        config(**{"certificate-authority": "ca"}),
    ],
)
def test_a_kubeconfig_from_the_hub_may_name_no_command_or_file(content):
    for form in (content, json.dumps(content)):
        with pytest.raises(CredentialsError, match="no command or file"):
            resolve(Connection(form, trusted=False))


def test_a_kubeconfig_from_the_hub_never_leads_to_a_local_one(tmp_path):
    local = write(tmp_path / ".kube" / "config", config())
    for stored in (None, "", {}, local):
        with pytest.raises(CredentialsError):
            resolve(Connection(stored, trusted=False, environment={"KUBECONFIG": local}))


def test_a_portable_kubeconfig_holds_one_context_and_its_files(tmp_path):
    write(tmp_path / "token", "secret\n")
    write(tmp_path / "ca", "PEM")
    content = config(user={"tokenFile": "token", "as": "ada"}, **{"certificate-authority": "ca"})
    content["users"] += config("other")["users"]
    portable = portable_kubeconfig(Connection(write(tmp_path / "config", content)))
    profile = resolve(Connection(portable, trusted=False))
    assert profile.user == {"token": "secret", "as": "ada"}
    assert base64.b64decode(profile.cluster["certificate-authority-data"]) == b"PEM"
    assert "hunter2" not in json.dumps(portable)


def test_a_plugin_is_not_portable():
    with pytest.raises(CredentialsError, match="exec plugin"):
        portable_kubeconfig(Connection(config(user={"exec": {"command": "login"}})))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("users: [{token: hunter2\n", "not valid YAML at line"),
        ("hunter2", "not a kubeconfig"),
        (config() | {"current-context": ""}, "no current-context"),
        (config() | {"current-context": "b"}, "no context 'b'. It has: a"),
        (config() | {"users": []}, "no user 'a'"),
        (config() | {"users": {"token": "hunter2"}}, "list of named entries"),
        (config(user={"token": ["hunter2"]}), "token must be a str"),
        (config(**{"insecure-skip-tls-verify": "false"}), "must be a bool"),
        (config(**{"certificate-authority-data": "hunter2!"}), "not base64"),
        (config(**{"certificate-authority": "absent"}), "cannot read the certificate-authority"),
        (config(server="https://a.example:port"), "address is missing or malformed"),
        (config(server=None), "address is missing or malformed"),
    ],
)
def test_a_broken_kubeconfig_is_explained_without_its_content(tmp_path, content, message):
    with pytest.raises(CredentialsError, match=message) as raised:
        endpoint_of(Connection(write(tmp_path / "config", content)))
    assert "hunter2" not in str(raised.value)


def test_no_secret_shows_in_a_repr():
    connection = Connection(config(), api_key="hunter2", password="hunter2", proxy="http://a:hunter2@proxy.example")
    assert "hunter2" not in repr(connection) + repr(resolve(connection))


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("https://a.example", "", True),
        ("https://a.example", "*", False),
        ("https://a.example", "other, .example", False),
        ("https://a.example", "example:443", False),
        ("https://a.example", "example:8443", True),
        ("https://a.example", "ample", True),
        ("https://192.0.2.7:6443", "192.0.2.0/24", False),
        ("https://192.0.2.7:6443", "198.51.100.0/24", True),
        ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", False),
        ("https://127.0.0.1:6443", "", False),
        ("https://localhost", "", False),
    ],
)
def test_the_environments_proxy_spares_loopback_and_what_no_proxy_lists(server, no_proxy, proxied):
    environment = {"https_proxy": "http://proxy.example", "NO_PROXY": no_proxy}
    assert bool(proxies.from_environment(server, environment)) == proxied
