"""Reads the option `helm`: finds the chart, and reads its values."""

import re
from dataclasses import replace
from pathlib import Path

from .._api.errors import InvalidInput
from .._api.field_errors import refusal, wrong_type
from .._api.objects import Object
from .._operations.rendering.helm import Chart, RemoteChart
from .._operations.rendering.values import ChartValues, ClusterValues, read_values
from .task import Task

CHART_FILE = "Chart.yaml"

_URL = re.compile(r"[a-z][a-z0-9+]*://.*")
_IN_ADDED_REPOSITORY = re.compile(r"\w[-\w.]*/[-\w]+")
_NAMES_A_VERSION = re.compile(r"(\.tgz|:[^/]+)$")


def read_chart(task: Task) -> Chart | None:
    helm = task.options["helm"]
    if helm is None:
        return None
    release_name = helm["release_name"] or task.options.get("name")
    if not release_name:
        raise InvalidInput("helm needs a name for the release. Give the task a name, or set helm.release_name.")
    by_cluster = [
        _cluster_values(task, entry, f"helm.cluster_values[{index}]")
        for index, entry in enumerate(helm["cluster_values"] or ())
    ]
    values = ChartValues(_layers(task, helm, "helm"), by_cluster)
    return Chart(_origin(task, helm), release_name, values, helm["regenerate"] or ())


def _origin(task: Task, helm: Object) -> Path | RemoteChart:
    name = helm["chart"]
    remote = RemoteChart(name, helm["repo"] or "", helm["version"] or "", helm["plain_http"])
    if not (remote.repo or _URL.fullmatch(name)):
        try:
            path = task.files.find_for("helm.chart", name)
        except InvalidInput as error:
            if not _IN_ADDED_REPOSITORY.fullmatch(name):
                raise InvalidInput(f"{str(error).rstrip('.')}. For a chart in a repository, set helm.repo.") from None
            remote = replace(remote, not_found_locally=str(error))
        else:
            return _local_chart(task, path, helm)
    if not remote.version and not _NAMES_A_VERSION.search(name):
        task.warn(f"chart {remote}: has no helm.version, so each task installs the newest.")
    return remote


def _local_chart(task: Task, path: Path, helm: Object) -> Path:
    path = path.parent if path.name == CHART_FILE else path
    if path.is_dir() and not (path / CHART_FILE).is_file():
        raise InvalidInput(f"helm.chart: {path} has no {CHART_FILE}. Give plain manifests as src.")
    for option in filter(helm.get, ("version", "plain_http")):
        task.warn(f"helm.{option} is ignored, since {path} is a local chart.")
    return path


def _cluster_values(task: Task, entry: Object, option: str) -> ClusterValues:
    clusters, labels = entry["clusters"], entry["labels"] or {}
    # An empty list is most likely a group that has no hosts, and must not come to mean all members.
    if clusters == [] or not (clusters or labels):
        raise InvalidInput(f"{option} needs clusters or labels, and neither can be empty. For all, use helm.values.")
    wrong = [
        wrong_type(("labels", str(key)), "a string", value)
        for key, value in labels.items()
        if not isinstance(value, str)
    ]
    if wrong:
        raise refusal(option, wrong)
    return ClusterValues(clusters or (), labels, _layers(task, entry, option))


def _layers(task: Task, holder: Object, option: str) -> list[Object]:
    paths = [task.files.find_for(f"{option}.values_files", name) for name in holder["values_files"] or ()]
    layers = [layer for path in paths for layer in read_values(task.files.read(path), str(path))]
    return layers + read_values(holder["values"] or {}, f"{option}.values")
