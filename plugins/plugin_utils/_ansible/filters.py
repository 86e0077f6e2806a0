"""Turns the options of the fragment `flotilla.kube.filters` into a filter of workloads."""

from collections.abc import Mapping
from typing import Any

from .._operations.info.search import WorkloadFilter
from .labels import label_texts


def workload_filter(options: Mapping[str, Any]) -> WorkloadFilter:
    texts = {name: options[name] for name in ("api_version", "kind", "namespace", "name", "cluster")}
    return WorkloadFilter(**texts, application=options.get("application"), labels=label_texts(options["labels"] or {}))
