"""Turns label values, as users write them in YAML, into strings."""

from collections.abc import Mapping
from typing import Any

from .._api.errors import InvalidInput


def label_texts(labels: Mapping[Any, Any]) -> dict[str, str]:
    """`gpu: true` and `tier: 1` mean their text. YAML has already turned `1.10` into 1.1, so that is refused."""
    for key, value in labels.items():
        if not isinstance(value, str | int):
            raise InvalidInput(f"The value of the label {key} must be text. Put it in quotes.")
    return {str(key): str(value).lower() if isinstance(value, bool) else str(value) for key, value in labels.items()}
