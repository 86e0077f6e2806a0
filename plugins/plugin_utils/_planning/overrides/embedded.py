"""Reads and writes JSON and YAML documents inside a string field.

They are written back as Karmada writes them. Other text would be just as valid, but in a pod template it would
restart the pods of whoever moves here from there.
"""

import json
import re
from dataclasses import dataclass
from typing import Any, NoReturn

import yaml

from ..._api.errors import InvalidInput
from ..._api.manifests import parse_yaml
from .json_patch import Inapplicable

_ESCAPED_IN_JSON = re.compile(r"[<>&\u2028\u2029\ud800-\udfff]")
_NOT_READ_AS_TEXT = re.compile(
    r"""
    | ~ | null|Null|NULL | [yYnN] | yes|Yes|YES | no|No|NO | on|On|ON | off|Off|OFF | true|True|TRUE | false|False|FALSE
    | [-+]? \.(inf|Inf|INF) | \.(nan|NaN|NAN)
    | [-+]? (\.[0-9][0-9_]* | [0-9][0-9_]*(\.[0-9_]*)?) ([eE][-+]?[0-9]{1,2})?
    | [-+]? 0([xX][0-9a-fA-F_]+ | [oO][0-7_]+ | [bB][01_]+)
    | [-+]? [0-9][0-9_]* (:[0-5]?[0-9])+ (\.[0-9_]*)?
    | [0-9]{4}-[0-9]{1,2}-[0-9]{1,2} ([Tt][0-9:.]+(Z|[-+][0-9:]+) | [ ][0-9]+:[0-9]+:[0-9.]+)?
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class _Number:
    """A number as it was written: a float could lose digits."""

    text: str


def load_json(text: str) -> Any:
    try:
        return json.loads(text, parse_float=_Number, parse_int=_Number, parse_constant=_refuse_constant)
    except ValueError:
        raise Inapplicable("the text is not valid JSON") from None


def dump_json(value: Any) -> str:
    """Compact, with keys in the order in which they came."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{dump_json(key)}:{dump_json(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dump_json, value)) + "]"
    if isinstance(value, _Number):
        return value.text
    return _ESCAPED_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def load_yaml(text: str) -> Any:
    try:
        document = parse_yaml(text)
    except InvalidInput:
        raise Inapplicable("the text is not one valid YAML document") from None
    # An alias must become a copy, or a change to it would also change its anchor.
    return json.loads(json.dumps(document))


def dump_yaml(value: Any) -> str:
    """In block style with sorted keys, as kubectl prints. Comments are lost."""
    text: str = yaml.serialize(_node(value), Dumper=yaml.SafeDumper, allow_unicode=True)
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


def _node(value: Any) -> yaml.Node:
    if isinstance(value, dict):
        pairs = [(_node(key), _node(value[key])) for key in sorted(value, key=_natural_order)]
        return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=False)
    if isinstance(value, list):
        return yaml.SequenceNode("tag:yaml.org,2002:seq", [_node(inner) for inner in value], flow_style=False)
    if isinstance(value, str):
        style = "|" if "\n" in value else '"' if _NOT_READ_AS_TEXT.fullmatch(value) else None
        return yaml.ScalarNode("tag:yaml.org,2002:str", value, style=style)
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return yaml.representer.SafeRepresenter().represent_data(int(value) if whole else value)


def _natural_order(key: str) -> list[tuple[int, int, str]]:
    """Punctuation, then numbers by value, then letters: `a_b`, `a2`, `a10`, `ab`."""
    return [
        (1, int(number), number) if number else (2 if character.isalpha() else 0, 0, character)
        for number, character in re.findall(r"([0-9]{1,18})|(.)", key, re.DOTALL)
    ]
