"""Finds and merges kubeconfigs by kubectl's rules, and picks one context from them.

The `kubernetes` package's loader does not fit: it goes on anonymously when a plugin fails, writes keys to disk,
knows no impersonation, and takes its environment from the process.
"""

import base64
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from .._api.objects import Object
from .errors import CredentialsError

FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
PLUGIN_FIELDS = ("exec", "auth-provider")

_CONTENT = re.compile(r"\n|^\s*\{|^[A-Za-z0-9+/]{150,}=*$")
_TEXT_FIELDS = (
    *FILE_FIELDS,
    *("certificate-authority-data", "client-certificate-data", "client-key-data"),
    *("server", "proxy-url", "tls-server-name", "token", "username", "password", "as", "as-uid", "cluster", "user"),
)
_FIELD_TYPES: dict[str, type] = {
    **dict.fromkeys(_TEXT_FIELDS, str),
    **dict.fromkeys((*PLUGIN_FIELDS, "as-user-extra"), dict),
    **dict.fromkeys(("as-groups", "extensions"), list),
    "insecure-skip-tls-verify": bool,
}


@dataclass(frozen=True, slots=True)
class Profile:
    """One context's cluster and user, in a kubeconfig's own field names, without empty fields or relative paths."""

    context: str = ""
    cluster: Object = field(default_factory=dict, repr=False)
    user: Object = field(default_factory=dict, repr=False)
    # Where the user is defined, so that refreshed tokens can be saved there.
    user_name: str = ""
    user_file: Path | None = None


@dataclass(frozen=True, slots=True)
class _Document:
    content: Any = field(repr=False)
    origin: str
    folder: Path
    file: Path | None = None


def load_profile(
    source: str | Object | None, context: str | None, environment: Mapping[str, str], account: Path
) -> Profile | None:
    """From a path, several paths or a parsed kubeconfig; else from where kubectl looks, which may be nowhere."""
    if isinstance(source, Mapping):
        return _select([_Document(source, "the given kubeconfig", Path.cwd())], context)
    if source:
        paths = _paths(str(source))
        # As in KUBECONFIG, a list may name files that do not exist.
        found = [path for path in paths if path.exists()] or paths
    else:
        default = Path(environment.get("HOME") or "~", ".kube", "config")
        found = [path for path in _paths(environment.get("KUBECONFIG") or str(default)) if path.exists()]
    if found:
        return _select([_read(path) for path in found], context)
    return None if context else _in_cluster(environment, account)


def parse(text: str | bytes, origin: str) -> Object:
    try:
        content = yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError) as error:
        # The parser's own message quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise CredentialsError(f"{origin} is not valid YAML{where}.") from None
    if not isinstance(content, dict | None):
        raise CredentialsError(f"{origin} is not a kubeconfig.")
    return content or {}


def read_file(path: str | Path, what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise CredentialsError(f"cannot read the {what} {path}: {error.strerror}.") from None


def pem_of(section: Object, name: str) -> bytes:
    """What the field `<name>-data` holds, or the file that the field `<name>` names, or nothing."""
    if encoded := section.get(f"{name}-data"):
        try:
            return base64.b64decode("".join(encoded.split()), validate=True)
        except ValueError:
            raise CredentialsError(f"the kubeconfig's {name}-data is not base64.") from None
    return read_file(section[name], name) if name in section else b""


def token_of(user: Object) -> str:
    if "tokenFile" not in user:
        return str(user.get("token", "")).strip()
    token = read_file(user["tokenFile"], "token file").decode(errors="replace").strip()
    if not token:
        raise CredentialsError(f"the token file {user['tokenFile']} is empty.")
    return token


def is_content(path: str) -> bool:
    """Whether a file's text, or its base64, was given for its path. No error may then quote it."""
    return bool(_CONTENT.search(path)) and not os.path.exists(path)  # noqa: PTH110 - Path raises for a long name.


def _paths(listed: str) -> list[Path]:
    if is_content(listed):
        raise CredentialsError("the kubeconfig is text, not a path. Give its path, or parse it with from_yaml.")
    return [Path(os.path.expanduser(path)).absolute() for path in listed.split(os.pathsep) if path]  # noqa: PTH111


def _read(path: Path) -> _Document:
    return _Document(parse(read_file(path, "kubeconfig"), str(path)), str(path), path.parent, path.resolve())


def _in_cluster(environment: Mapping[str, str], account: Path) -> Profile | None:
    token, authority = account / "token", account / "ca.crt"
    if not (
        environment.get("KUBERNETES_SERVICE_HOST") and environment.get("KUBERNETES_SERVICE_PORT") and token.exists()
    ):
        return None
    try:  # Only here, since it takes 0.3 s.
        from kubernetes.client import Configuration
        from kubernetes.config import ConfigException, incluster_config
    except ImportError:
        raise CredentialsError("Python lacks kubernetes. Install the collection's requirements.txt.") from None
    found = Configuration()
    loader: Any = incluster_config.InClusterConfigLoader
    try:
        loader(str(token), str(authority), environ=environment).load_and_set(found)
    except (ConfigException, OSError) as error:
        raise CredentialsError(f"the pod's ServiceAccount in {account} cannot be used: {error}") from None
    # As a file, the token is read again when the kubelet has replaced it.
    return Profile("", {"server": found.host, "certificate-authority": found.ssl_ca_cert}, {"tokenFile": str(token)})


def _select(documents: list[_Document], context: str | None) -> Profile:
    current = (document.content.get("current-context") for document in documents)
    name = context or next(filter(None, current), None)
    if not name:
        raise CredentialsError(f"{_origins(documents)} has no current-context. Name a context.")
    chosen, _file = _entry(documents, "context", str(name))
    cluster, _file = _entry(documents, "cluster", chosen.get("cluster", ""))
    user, user_file = _entry(documents, "user", chosen["user"]) if "user" in chosen else ({}, None)
    return Profile(str(name), cluster, user, chosen.get("user", ""), user_file)


def _entry(documents: list[_Document], kind: str, name: str) -> tuple[Object, Path | None]:
    """The first file that has an entry of this name gives all of it."""
    known = []
    for document in documents:
        entries = document.content.get(f"{kind}s") or []
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise CredentialsError(f"in {document.origin}, {kind}s must be a list of named entries.")
        for entry in entries:
            if str(entry.get("name")) == name:
                where = f"{kind} {name!r} of {document.origin}"
                return _normalize(entry.get(kind) or {}, where, document.folder), document.file
            known.append(str(entry.get("name")))
    raise CredentialsError(f"{_origins(documents)} has no {kind} {name!r}. It has: {', '.join(known) or 'none'}.")


def _normalize(section: Any, where: str, folder: Path) -> Object:
    if not isinstance(section, dict):
        raise CredentialsError(f"{where} must be a mapping.")
    fields = {name: value for name, value in section.items() if value not in (None, "")}
    for name, value in fields.items():
        if not isinstance(value, _FIELD_TYPES.get(name, object)):
            raise CredentialsError(f"in {where}, {name} must be a {_FIELD_TYPES[name].__name__}.")
    fields |= {name: str(folder / fields[name]) for name in FILE_FIELDS if name in fields}
    command = str(fields.get("exec", {}).get("command", ""))
    if os.sep in command:
        fields["exec"] = {**fields["exec"], "command": str(folder / command)}
    return fields


def _origins(documents: list[_Document]) -> str:
    return " + ".join(document.origin for document in documents)


def claims_of(token: str) -> Object:
    """What a JWT says of itself, unverified. Any other token has no claims."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    except (IndexError, ValueError):
        return {}
    return claims if isinstance(claims, dict) else {}
