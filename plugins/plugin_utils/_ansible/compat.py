"""All that differs between releases of ansible-core. The line runs at 2.19.

From 2.19 a string is a template only if it is tagged as trusted. Before, every string is one unless it is marked
unsafe. Those releases mark the results of tasks and lookups themselves, but not what a filter returns or an inventory
sets, which must go through `as_data`.
"""

import multiprocessing
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar, cast

from ansible.release import __version__
from ansible.utils.display import Display
from jinja2 import Undefined

_TAGS_DATA = tuple(map(int, __version__.split(".")[:2])) >= (2, 19)

if _TAGS_DATA:
    from ansible.template import trust_as_template
    from ansible.utils.vars import transform_to_native_types
else:
    from ansible.parsing.yaml.objects import AnsibleVaultEncryptedUnicode
    from ansible.utils.unsafe_proxy import wrap_var

_Value = TypeVar("_Value")

TEMPLATE_AS_TEXT: Mapping[str, bool] = {} if _TAGS_DATA else {"convert_data": False}
"""Options with which the lookup `template` does not read its output as a Python literal."""


def native(value: Any) -> Any:
    """A value from Ansible in Python's own types, with vaulted strings decrypted. orjson and lupa take no others."""
    return transform_to_native_types(value, redact=False) if _TAGS_DATA else _unwrapped(value)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, Undefined):
        return str(value)  # Raises Ansible's error, which names the variable.
    if isinstance(value, AnsibleVaultEncryptedUnicode):
        value = value.data
    # The unsafe types override their methods to stay unsafe, so `str(value)` would change nothing.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return bytes.__bytes__(value)
    if isinstance(value, Mapping):
        return {_unwrapped(key): _unwrapped(element) for key, element in value.items()}
    if isinstance(value, Collection):
        return [_unwrapped(element) for element in value]
    return value


def as_data(value: _Value) -> _Value:
    """A value for Ansible, no string of which is ever evaluated as a template."""
    return value if _TAGS_DATA else cast(_Value, wrap_var(value))


def as_template(text: str) -> str:
    """A template of the collection's own, for Ansible to evaluate later."""
    return cast(str, trust_as_template(text)) if _TAGS_DATA else text


def with_warnings(result: dict[str, Any], warnings: Sequence[str]) -> dict[str, Any]:
    """Shows a task's warnings, and lets callbacks and `register` see them. Only from 2.19 does `Display` do both."""
    if not _TAGS_DATA:
        return result | {"warnings": list(dict.fromkeys(warnings))} if warnings else result
    for text in warnings:
        Display().warning(text)
    return result


def lead_session() -> None:
    """Takes a worker out of the playbook's process group, as Ansible itself does from 2.19.

    AWX cancels a job by killing that group, which would leave the worker no time to release its Leases.
    """
    if multiprocessing.parent_process() and os.getpgrp() != os.getpid():
        os.setsid()
