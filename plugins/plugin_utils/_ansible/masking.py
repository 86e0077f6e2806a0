"""Keeps the credentials that a task was given out of its messages.

`no_log` would mask every leaf of a kubeconfig wherever it appears, turning `apps/v1` into `apps/********`.
This masks the credentials alone. It is a second guard: no message is meant to hold one in the first place.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from .._api.redaction import MASK

_CREDENTIAL_KEYS = (
    *("api_key", "password", "basic_auth", "proxy_basic_auth"),
    *("token", "client-key-data", "id-token", "access-token", "refresh-token", "client-secret"),
)
# Masking a shorter value would garble ordinary words, and so give the value away.
_MIN_LENGTH = 6


class CredentialMask:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._values = sorted(set(_credentials(options)), key=len, reverse=True)

    @classmethod
    def of(cls, arguments: Mapping[str, Any], environment: Mapping[str, str]) -> Self:
        return cls({**arguments, "environment": {"api_key": environment.get("K8S_AUTH_API_KEY")}})

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return text


def _credentials(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for element in value:
            yield from _credentials(element)
    elif isinstance(value, Mapping):
        for key, element in value.items():
            if key in _CREDENTIAL_KEYS and isinstance(element, str) and len(element) >= _MIN_LENGTH:
                yield element
            else:
                yield from _credentials(element)
