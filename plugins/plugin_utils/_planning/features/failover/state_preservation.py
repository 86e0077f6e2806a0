"""`statePreservation`: values from the old copy's status, carried to the new copy as labels."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from ...._api.errors import FlotillaError
from ...._api.objects import Object, canonical, dig

with contextlib.suppress(ImportError):
    import jsonpath

_EXPRESSION = re.compile(r"\{\s*\$?([^{}]*?)\s*\}")
_ESCAPED_KEY = re.compile(r"\.((?:[\w/-]+\\\.)+[\w/-]+|\w*[/-][\w/-]*)")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)


class StateUnavailable(FlotillaError):
    pass


def preserved_labels(behaviour: Object, status: Object | None) -> dict[str, str]:
    labels = {}
    for rule in dig(behaviour, "statePreservation", "rules", default=()):
        value = _EXPRESSION.sub(lambda found: _evaluate(found[1], status), rule["jsonPath"])
        if not _LABEL_VALUE.fullmatch(value):
            raise StateUnavailable(f"the state at {rule['jsonPath']} is not a valid label value")
        labels[rule["aliasLabelName"]] = value
    return labels


def _evaluate(path: str, status: Object | None) -> str:
    # kubectl writes `.a\.b/c` where standard JSONPath needs `["a.b/c"]`.
    standard = _ESCAPED_KEY.sub(lambda key: '["' + key[1].replace("\\", "") + '"]', path)
    try:
        values = jsonpath.findall(f"${standard}", status or {})
    except jsonpath.JSONPathError as error:
        raise StateUnavailable(f"{{{path}}} is not a JSONPath that can be read") from error
    if not values:
        raise StateUnavailable(f"its last known status has nothing at {{{path}}}")
    return " ".join(map(_text, values))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value).decode()
