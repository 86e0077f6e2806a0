"""Reads the objects that a task names in `definition`, `src`, `template`, `kustomize` and `helm`."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from .._api.errors import InvalidInput
from .._api.field_errors import listing
from .._api.manifests import Manifest, manifests_from, read_manifests
from .._api.objects import GroupKind, Object, dig
from .._api.resources import CLUSTER
from .._api.validation.envelope import title_of
from .._api.validation.own_kinds import validate
from .._kube.kubeconfig import is_content
from .._operations.rendering.kustomize import KUSTOMIZATION_FILES, build
from .._operations.rendering.members import MemberProfile, member_profiles
from .._operations.rendering.release import Release, ReleaseInput, make_release
from .._operations.rendering.store import HubStore, OfflineStore
from .._planning.member.replacement import marked_for_recreation
from .chart_option import CHART_FILE, read_chart
from .task import Task

_SUFFIXES = (".yml", ".yaml", ".json")
_KUSTOMIZE_GROUP = "kustomize.config.k8s.io"
_VAULT_HEADERS = ("$ANSIBLE_VAULT;", base64.b64encode(b"$ANSIBLE_VAULT;").decode())


async def read_release(
    task: Task, members: Sequence[MemberProfile], previous: Object | None, store: OfflineStore | None = None
) -> Release:
    """For a module with the fragments `flotilla.kube.sources` and `flotilla.kube.renderers`.

    `members` are those that the task can use; with none, the task's own Clusters stand in. `previous` is the state of
    the application's last release, and None for an install. `store` is by default the task's hub.
    """
    options = task.options
    chart, manifests = read_chart(task), _plain_manifests(task)
    warnings: list[str] = []
    if options["kustomize"] is not None:
        built, warnings = await build(task.files.find_for("kustomize", options["kustomize"]), task.environment)
        manifests += _not_empty(built, f"kustomize {options['kustomize']}")
        warnings += _ciphertext_warnings(built)
    given = ReleaseInput(
        manifests=manifests,
        chart=chart,
        namespace=options["namespace"] or "default",
        is_named=bool(options.get("name")),
        members=members or (_own_clusters(manifests) if chart else ()),
        divided=_is_divided(options.get("placement")),
        environment=task.environment,
    )
    access = task.member_access if "member_kubeconfig" in options else None
    release = await make_release(given, previous, store or HubStore(task.hub, access))
    return replace(release, manifests=_marked(task, release.manifests), warnings=[*warnings, *release.warnings])


def read_sources(task: Task) -> list[Manifest]:
    """For a module with the fragment `flotilla.kube.sources`. A file or folder that gives no object is an error."""
    return _marked(task, _plain_manifests(task))


def _marked(task: Task, manifests: Sequence[Manifest]) -> list[Manifest]:
    if task.options.get("recreate"):
        return [replace(manifest, body=marked_for_recreation(manifest.body)) for manifest in manifests]
    return list(manifests)


def _plain_manifests(task: Task) -> list[Manifest]:
    manifests = manifests_from(task.options["definition"], "definition")
    for name in _names(task, "src"):
        path = task.files.find(name, "files")
        files = list(_below(path, frozenset())) if path.is_dir() else [path]
        _point_to_renderer(task, name, path, files)
        found = [manifest for file in files for manifest in read_manifests(task.files.read(file), str(file))]
        manifests += _not_empty(found, f"src {name}")
    for name in _names(task, "template"):
        path = task.files.find(name, "templates")
        manifests += _not_empty(manifests_from(task.files.render(path), str(path)), f"template {name}")
    return manifests


def _names(task: Task, option: str) -> list[str]:
    value = task.options[option]
    if value is None:
        return []
    names = value if isinstance(value, list) else [value]
    # An empty name would find the whole of files/, and an empty list is most likely a pattern that matched nothing.
    if not names or not all(isinstance(name, str) and name for name in names):
        raise InvalidInput(f"{option} must be a path or a list of paths, and not be empty.")
    if any(map(is_content, names)):
        raise InvalidInput(f"{option} is text, not a path. Give objects and their text as definition.")
    return names


def _below(folder: Path, parents: frozenset[Path]) -> Iterator[Path]:
    """Unlike `rglob`, this follows links and fails on a folder that it cannot read, so nothing is left out unseen."""
    if folder.resolve() in parents:
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InvalidInput(f"Cannot read the folder {folder}: {error.strerror}") from error
    for entry in entries:
        if entry.is_dir():
            yield from _below(entry, parents | {folder.resolve()})
        elif entry.suffix.lower() in _SUFFIXES:
            yield entry


def _not_empty(manifests: list[Manifest], source: str) -> list[Manifest]:
    if not manifests:
        raise InvalidInput(f"{source} holds no Kubernetes object.")
    return manifests


def _point_to_renderer(task: Task, name: str, path: Path, files: Sequence[Path]) -> None:
    """Refuses only what could never be read as plain manifests: Flux has a kustomization.yaml that is one."""
    advice = "src {name}: {path} is {what}, which src does not render. Give it as {option} instead."
    for file in [*files, *filter(Path.is_file, [path / "Kustomization"])]:
        if file.name == CHART_FILE or file.suffix == ".tgz":
            chart = file.parent if file.name == CHART_FILE else file
            said = advice.format(name=name, path=chart, what="a Helm chart", option="helm.chart")
        elif file.name in KUSTOMIZATION_FILES:
            said = advice.format(name=name, path=file.parent, what="a kustomization", option="kustomize")
        else:
            continue
        if file not in files:
            task.warn(said)
            continue
        try:
            found = read_manifests(task.files.read(file), str(file))
        except InvalidInput as error:
            raise InvalidInput(f"{said} As a manifest, it is not valid: {error}") from None
        if any(GroupKind.of(manifest.body).group == _KUSTOMIZE_GROUP for manifest in found):
            task.warn(said)


def _own_clusters(manifests: Sequence[Manifest]) -> list[MemberProfile]:
    clusters = [manifest.body for manifest in manifests if GroupKind.of(manifest.body) == CLUSTER.group_kind]
    for cluster in clusters:
        validate(cluster)
    return member_profiles(clusters)


def _is_divided(placement: Object | None) -> bool | None:
    if placement is None:
        return None
    scheduling = dig(placement, "spec", "placement", "replicaScheduling", default={})
    if kind := dig(scheduling, "replicaSchedulingType"):
        return bool(kind == "Divided")
    return bool(scheduling or placement.get("weights") or placement.get("divide"))


def _ciphertext_warnings(built: Sequence[Manifest]) -> Iterator[str]:
    data = ((each.body, each.body.get("data")) for each in built)
    encrypted = [
        title_of(body)
        for body, entries in data
        if isinstance(entries, dict) and any(str(value).startswith(_VAULT_HEADERS) for value in entries.values())
    ]
    if encrypted:
        yield f"kustomize cannot decrypt a vault, so {listing(encrypted)} holds ciphertext. Give such objects as src."
