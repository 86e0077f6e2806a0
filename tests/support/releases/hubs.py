"""Saves all that a fleet's servers hold, and starts a new fleet that holds the same.

Through the API, a loaded object would get a new UID, generation and managedFields, which is a restore and not an
upgrade. So the objects go straight into each etcd, before its API server and controllers start. Only credentials and
addresses differ from the recording, and all times, which move on together so that no deadline has passed meanwhile.
"""

from __future__ import annotations

import base64
import json
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox import binaries, commands
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.cluster import SandboxCluster
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.processes import Process
from ansible_collections.flotilla.kube.plugins.plugin_utils._sandbox.settings import ClusterRequest, ClusterState, Role
from support.fleet import start_servers
from support.releases import read_lines, write_lines

FORMS = ("native", "wrapped")
MEMBERS = ("member1", "member2", "edge")

_CRD = "CustomResourceDefinition"
_TOKEN_SECRET = "kubernetes.io/service-account-token"
# Each server makes these again by itself.
_DERIVED = {"events", "endpoints", "endpointslices", "ipaddresses", "apiservices", "componentstatuses"}
_NAMES_IN_ETCD = {"nodes": "minions", "services": "services/specs"}
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?=(\.\d+)?Z)")
# The start of a PEM block and of a JSON Web Token, plain and in base64.
_CREDENTIAL = re.compile(r"-----BEGIN|LS0tLS1CRUdJT|eyJhbGci|ZXlKaGJHY2")


def roles_in(form):
    return {"hub": "hub" if form == "native" else "member"} | dict.fromkeys(MEMBERS, "member")


def start(sandbox, form):
    return {server.name: server for server in start_servers(sandbox, roles_in(form))}


def contents(server):
    """Every object that the server stores, by its key in etcd."""
    groups = [group["preferredVersion"]["groupVersion"] for group in server.get("/apis")["groups"]]
    custom = {crd["spec"]["group"] for crd in server.list("apiextensions.k8s.io/v1", _CRD)}
    found = {}
    for api_version in ("v1", *groups):
        group = api_version.rpartition("/")[0]
        versions = (
            [each["groupVersion"] for each in server.get(f"/apis/{group}")["versions"]] if group in custom else []
        )
        for version in reversed(versions or [api_version]):
            for resource in server.get(f"/apis/{version}" if group else "/api/v1")["resources"]:
                if "list" in resource["verbs"] and resource["name"] not in _DERIVED:
                    prefix = group if group in (*custom, "apiextensions.k8s.io") else None
                    found |= {
                        _key(prefix, resource["name"], obj): obj for obj in server.list(version, resource["kind"])
                    }
    return found


def save(folder, form, servers, originals):
    """`originals` has each server's `contents` from before the story, which a new server brings along."""
    secrets = _placeholders(servers)
    entries, schemas = [], {}
    for name, server in servers.items():
        for key, obj in sorted(contents(server).items()):
            if not _is_recorded(key, obj, originals[name]):
                continue
            del obj["metadata"]["resourceVersion"]
            if obj["kind"] == _CRD:
                schemas[obj["metadata"]["name"]] = obj.pop("spec")
            elif obj.get("type") == _TOKEN_SECRET:
                secrets[base64.b64decode(obj.pop("data")["token"]).decode()] = f"<token of {name}>"
            elif obj["kind"] == "Secret":
                obj["data"] = {field: base64.b64decode(value).decode() for field, value in obj["data"].items()}
            entries.append({"server": name, "key": key, "object": obj})

    text = _replaced(json.dumps(entries), {json.dumps(value)[1:-1]: name for value, name in secrets.items()})
    assert not _CREDENTIAL.search(text), "The recording would hold a credential."
    write_lines(folder / f"{form}.jsonl", [{"recorded": _now().isoformat()}, *json.loads(text)])
    # Both forms have nearly the same CRDs, which are most of the data.
    schemas = schemas_of(folder) | schemas
    write_lines(folder / "crds.jsonl", ({name: schemas[name]} for name in sorted(schemas)))


def schemas_of(folder):
    """Each CRD's spec, by name."""
    path = folder / "crds.jsonl"
    return {name: spec for line in (read_lines(path) if path.exists() else ()) for name, spec in line.items()}


def recorded(folder, form):
    """Each object, with the name of its server."""
    return [(entry["server"], entry["object"]) for entry in read_lines(folder / f"{form}.jsonl")[1:]]


def load(folder, form, sandbox):
    """The servers by name, in a sandbox that was empty."""
    header, *entries = read_lines(folder / f"{form}.jsonl")
    requests = [
        ClusterRequest(name, ClusterState.STOPPED, Role(role), audit_log=True) for name, role in roles_in(form).items()
    ]
    clusters = sandbox.ensure(requests).clusters
    values = {name: value for cluster, access in clusters.items() for name, value in _access(cluster, access).items()}
    values = {name: json.dumps(value)[1:-1] for name, value in values.items()}
    elapsed = _now() - datetime.fromisoformat(header["recorded"])
    text = _TIME.sub(lambda time: (datetime.fromisoformat(time[0]) + elapsed).isoformat(), json.dumps(entries))
    entries, schemas = json.loads(_replaced(text, values)), schemas_of(folder)

    for name, access in clusters.items():
        objects = {entry["key"]: _as_stored(entry["object"], schemas) for entry in entries if entry["server"] == name}
        _fill_etcd(SandboxCluster(Path(access.kubeconfig).parent), objects)
    return start(sandbox, form)


def _key(group, plural, obj):
    place = (obj["metadata"].get("namespace"), obj["metadata"]["name"])
    return "/".join(filter(None, ("/registry", group, _NAMES_IN_ETCD.get(plural, plural), *place)))


def _is_recorded(key, obj, originals):
    kind, name, namespace = obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace", "")
    if kind == "Node" or (kind, name) == ("Namespace", "kube-system"):  # Its UID is the cluster's identity.
        return True
    is_automatic = (kind, name) in (("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default"))
    return not (key in originals or is_automatic or namespace.startswith("kube-"))


def _access(name, server):
    """What leads to a server, by the placeholder that stands for it."""
    config = json.loads(Path(server.engine_kubeconfig).read_text())
    authority = config["clusters"][0]["cluster"]["certificate-authority-data"]
    return {
        f"<address of {name}>": server.url,
        f"<token of {name}>": config["users"][0]["user"]["token"],
        f"<authority of {name}>": base64.b64decode(authority).decode(),
        f"<authority of {name} in base64>": authority,
    }


def _placeholders(servers):
    return {value: key for name, server in servers.items() for key, value in _access(name, server).items()}


def _replaced(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def _as_stored(obj, schemas):
    if obj["kind"] == _CRD:
        return obj | {"spec": schemas[obj["metadata"]["name"]]}
    if obj["kind"] == "Secret" and "data" in obj:
        return obj | {"data": {field: base64.b64encode(text.encode()).decode() for field, text in obj["data"].items()}}
    return obj


def _fill_etcd(cluster, objects):
    """An API server reads JSON there for any kind. The sandbox later finds this etcd running, and keeps it."""
    settings = cluster.settings()
    binaries.provide(settings)
    programs = binaries.folder_for(settings)
    etcd = Process(cluster.folder, commands.ETCD)
    etcd.start([str(programs / commands.ETCD), *commands.flags_for(commands.ETCD, cluster.name, settings)])
    etcd.wait_until((cluster.folder / commands.ETCD_SOCKET).exists)
    for key, obj in objects.items():
        put = [programs / "etcdctl", f"--endpoints=unix://{commands.ETCD_SOCKET}", "--command-timeout=60s", "put", key]
        subprocess.run(
            put, cwd=cluster.folder, env={}, input=json.dumps(obj), text=True, check=True, stdout=subprocess.DEVNULL
        )


def _now():
    return datetime.now(UTC).replace(microsecond=0, tzinfo=None)
