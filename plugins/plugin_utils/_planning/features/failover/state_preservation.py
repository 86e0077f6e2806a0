"""`statePreservation`: values from the old copy's status, carried to the new copy as labels."""

import re
from typing import Any

from ...._api.errors import FlotillaError
from ...._api.kinds.policy_spec import FailoverRule
from ...._api.objects import Object, canonical

_EXPRESSION = re.compile(r"\{\s*\$?([^{}]*?)\s*\}")
_ESCAPED_KEY = re.compile(r"\.((?:[\w/-]+\\\.)+[\w/-]+|\w*[/-][\w/-]*)")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)


class StateUnavailable(FlotillaError):
    # A value to preserve cannot be read from the old copy's status, or is not a valid label value.
    pass


def preserved_labels(rule: FailoverRule, status: Object | None) -> dict[str, str]:
    labels = {}
    for label, path in rule.preserved_state:
        value = _EXPRESSION.sub(lambda found: _evaluate(found[1], status), path)
        if not _LABEL_VALUE.fullmatch(value):
            raise StateUnavailable(f"the state at {path} is not a valid label value")
        labels[label] = value
    return labels


def _evaluate(path: str, status: Object | None) -> str:
    import jsonpath  # Only now: few policies need it, and every playbook would wait for it.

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
