"""Writes YAML for a person to read. Given a mapping, Ansible would show JSON."""

import re
from typing import Any

import yaml

# What a terminal would act on, or take for the end of a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Excerpt(dict[str, Any]):
    """A part of a mapping or a list. With nothing left it shows as nothing, since `{}` would read as emptied."""


def as_yaml(value: object) -> str:
    if value is None or (isinstance(value, dict) and not value):
        return ""
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, width=2**30, sort_keys=False)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        """PyYAML would put a whole file on one line for the sake of one tab or trailing space."""
        is_block = getattr(self.event, "style", None) == "|" and not self.simple_key_context
        return "|" if is_block else str(super().choose_scalar_style())

    def represent_text(self, text: str) -> yaml.Node:
        """A file in a ConfigMap is shown as a block, so that a diff marks only the lines that change."""
        if "\n" not in text:
            return self.represent_str(text)
        printable = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
        return self.represent_scalar("tag:yaml.org,2002:str", printable, "|")

    def represent_fields(self, fields: dict[str, Any]) -> yaml.Node:
        """`name` comes first, as the nearest line that says which item of a list this is."""
        if isinstance(fields, Excerpt) and not fields:
            return self.represent_scalar("tag:yaml.org,2002:null", "")
        ordered = sorted(fields.items(), key=lambda field: (field[0] != "name", str(field[0])))
        return self.represent_mapping("tag:yaml.org,2002:map", ordered)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(dict, _Dumper.represent_fields)
_Dumper.add_representer(Excerpt, _Dumper.represent_fields)
