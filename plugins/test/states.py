# Copyright (c) the flotilla.kube contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""The tests `applied`, `healthy` and `ready`. Each has its documentation in the YAML file of its name."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ansible.errors import AnsibleTemplateError

from ..plugin_utils._ansible.compat import native

# Where a task's result keeps its entries; `results` is that of a loop.
_HOLDERS = ("results", "workloads", "works", "work", "cluster")


def _holds(state: str, value: Any, max_age: float | None = None) -> bool:
    """True only where there is at least one entry, and each is known to be in `state`."""
    if isinstance(value, Mapping):
        return _holds_in_mapping(state, value, max_age)
    if _is_list(value):
        return bool(value) and all(_holds(state, entry, max_age) for entry in value)
    if value is None:
        return False
    given = type(native(value)).__name__  # An undefined variable fails here, under its own name.
    raise AnsibleTemplateError(
        f"flotilla.kube.{state} takes a task's result, one of its entries or a list of them, not {given}"
    )


def _holds_in_mapping(state: str, value: Mapping[str, Any], max_age: float | None) -> bool:
    if value and all(isinstance(entry, Mapping) for entry in value.values()):
        return _holds(state, list(value.values()), max_age)  # A workload's `clusters`.
    if value.get("failed") or value.get("skipped") or value.get("unreadable"):
        return False
    if state == "healthy" and isinstance(value.get("application"), Mapping) and not value["application"].get("healthy"):
        return False
    if value.get("workload_count", 0) > len(value.get("workloads") or ()):
        return False  # The result was cut short.
    for holder in _HOLDERS:
        if _is_list(value.get(holder)) or isinstance(value.get(holder), Mapping):
            return _holds(state, value[holder], max_age)
    if _is_list(value.get("clusters")):
        return _holds(state, value["clusters"], max_age)
    age = value.get("age")
    is_fresh = max_age is None or (age is not None and age <= float(max_age))
    return value.get(state) is True and is_fresh


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


class TestModule:
    def tests(self) -> dict[str, Callable[..., bool]]:
        return {state: partial(_holds, state) for state in ("applied", "healthy", "ready")}
