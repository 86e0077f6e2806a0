"""A task's options, checked against its module's documentation, which is the one source of the argument spec."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load

from .._api.editing import without
from .._api.errors import InvalidInput
from .._api.objects import Object

_PLUGINS = __name__.partition(".plugin_utils.")[0]
_SPEC_KEYS = ("type", "elements", "default", "choices", "required", "aliases")
_HUB_FRAGMENT = "flotilla.kube.hub"


@dataclass(frozen=True, slots=True)
class Constraints:
    """Rules between options, which documentation cannot state. They mean what they do for `AnsibleModule`."""

    mutually_exclusive: Sequence[Sequence[str]] = ()
    required_one_of: Sequence[Sequence[str]] = ()
    required_if: Sequence[Sequence[Any]] = ()
    required_by: Mapping[str, Sequence[str]] = field(default_factory=dict)


def validated_options(
    module: str, arguments: Mapping[str, Any], environment: Mapping[str, str], constraints: Constraints
) -> dict[str, Any]:
    """Every option of the module with that import path, under its main name; None if unset and without a default."""
    return _validated(yaml_load(importlib.import_module(module).DOCUMENTATION), arguments, environment, constraints)


def validated_hub_options(plugin: str, arguments: Mapping[str, Any], environment: Mapping[str, str]) -> dict[str, Any]:
    """The hub's connection options alone, for a plugin that is no module."""
    documentation = {"module": plugin, "extends_documentation_fragment": [_HUB_FRAGMENT]}
    return _validated(documentation, arguments, environment, Constraints())


def validated_plugin_options(text: str, arguments: Mapping[str, Any], environment: Mapping[str, str]) -> dict[str, Any]:
    """For a plugin that is no module, and whose documentation is `text`: its options, and the hub's."""
    own = yaml_load(text)
    documentation = {
        "module": own["name"],
        "extends_documentation_fragment": [_HUB_FRAGMENT, *own.get("extends_documentation_fragment", ())],
        "options": without(own["options"], "_terms"),
    }
    return _validated(documentation, arguments, environment, Constraints())


def require_within(options: Mapping[str, Any], ranges: Mapping[str, tuple[int, int]]) -> None:
    for name, (least, most) in ranges.items():
        if options[name] is not None and not least <= options[name] <= most:
            raise InvalidInput(f"{name} must be from {least:,} to {most:,}.")


def _validated(
    documentation: Object, arguments: Mapping[str, Any], environment: Mapping[str, str], constraints: Constraints
) -> dict[str, Any]:
    fragments = {name: _fragment_options(name) for name in documentation["extends_documentation_fragment"]}
    spec: dict[str, Any] = {}
    for options in (*fragments.values(), documentation.get("options") or {}):
        spec |= _argument_spec(options)
    # A null is an omission, as it is for a module: it takes the default and conflicts with nothing.
    given = {name: value for name, value in arguments.items() if value is not None}
    given |= _from_environment(fragments.get(_HUB_FRAGMENT, {}), given, environment)
    outcome = ArgumentSpecValidator(spec, **asdict(constraints)).validate(given)
    if outcome.unsupported_parameters:
        raise InvalidInput(f"Unsupported parameters for {documentation['module']}: {outcome.error_messages[-1]}")
    if outcome.error_messages:
        raise InvalidInput("; ".join(outcome.error_messages))
    return {name: outcome.validated_parameters[name] for name in spec}


def _fragment_options(name: str) -> dict[str, Any]:
    file, _dot, section = name.removeprefix("flotilla.kube.").partition(".")
    fragment = importlib.import_module(f"{_PLUGINS}.doc_fragments.{file}").ModuleDocFragment
    return yaml_load(getattr(fragment, section.upper() or "DOCUMENTATION")).get("options") or {}


def _argument_spec(documented: Mapping[str, Any]) -> dict[str, Any]:
    spec = {}
    for name, option in documented.items():
        entry = {key: option[key] for key in _SPEC_KEYS if key in option}
        if "choices" in entry:
            entry["choices"] = list(entry["choices"])  # Documentation may map each choice to its description.
        if "suboptions" in option:
            entry["options"] = _argument_spec(option["suboptions"])
        spec[name] = entry
    return spec


def _from_environment(
    documented: Mapping[str, Any], given: Mapping[str, Any], environment: Mapping[str, str], prefix: str = "K8S_AUTH_"
) -> dict[str, Any]:
    """As in kubernetes.core, an unset connection option is read from `K8S_AUTH_` plus its name or an alias."""
    found: dict[str, Any] = {}
    for name, option in documented.items():
        spellings = [name, *option.get("aliases", ())]
        values = (environment.get(f"{prefix}{spelling.upper()}") for spelling in spellings)
        parts = _from_environment(option.get("suboptions", {}), {}, environment, f"{prefix}{name.upper()}_")
        if given.keys().isdisjoint(spellings) and (value := next(filter(None, values), parts)):
            found[name] = value
    return found
