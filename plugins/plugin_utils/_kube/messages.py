"""Requests and replies, and the error that each failed reply stands for."""

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from urllib.parse import unquote, urlencode

from .._api.objects import Object, dig
from . import errors
from .nesting import is_too_deep, parse_shallow
from .redaction import scrub
from .refusals import cause_first, field_causes

with contextlib.suppress(ImportError):
    import orjson

JSON = "application/json"
APPLY = "application/apply-patch+yaml"
MERGE_PATCH = "application/merge-patch+json"

Fence: TypeAlias = Callable[[], None]

_MAX_DETAIL_CHARACTERS = 2000
_BY_STATUS: dict[int, type[errors.ApiError]] = {
    400: errors.Invalid,
    401: errors.Unauthorized,
    403: errors.Forbidden,
    409: errors.Conflict,
    410: errors.Gone,
    413: errors.TooLarge,
    422: errors.Invalid,
}
_ADVICE: dict[type[errors.ApiError], str] = {
    errors.Unauthorized: " The credentials are wrong or have expired; renew them.",
    errors.NotServed: " The server does not serve this API; check the apiVersion, and that its CRD is installed.",
}
# The server reports both of these as its own failure, with status 500.
_TOO_LARGE = re.compile(r"request is too large|request entity too large|message larger than max", re.IGNORECASE)
_MALFORMED_APPLY = re.compile(r"failed to create typed patch object|failed to create manager for existing fields")
_UNMERGEABLE = re.compile(r"failed to create typed \w+ object.*(duplicate entries|associative list)", re.DOTALL)
_WEBHOOK_DENIAL = re.compile(r'admission webhook "[^"]+" denied the request')
_NOT_A_STRING = re.compile(r"expected string, got &value\.valueUnstructured\{Value:[^{}]*\}")
# JSON may hold these bare, but an apply is parsed as YAML, which refuses them or takes them for line breaks.
_SPECIAL_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Request:
    """One request to an API server."""

    method: str
    path: str
    params: Mapping[str, Any] = field(default_factory=dict)
    body: Any = field(default=None, repr=False)
    content_type: str = JSON
    headers: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None

    def __str__(self) -> str:
        return f"{self.method} {unquote(self.path)}"

    @property
    def target(self) -> str:
        query = urlencode({name: value for name, value in self.params.items() if value not in (None, "")}, doseq=True)
        return f"{self.path}?{query}" if query else self.path

    @property
    def is_write(self) -> bool:
        return self.method not in ("GET", "HEAD") and not self.params.get("dryRun")

    @property
    def is_repeatable(self) -> bool:
        """Whether sending it twice does no more than sending it once."""
        return not self.is_write or self.method != "POST"

    def encoded_body(self) -> bytes | None:
        if self.body is None:
            return None
        encoded = orjson.dumps(self.body)
        if self.content_type == APPLY and (not encoded.isascii() or b"\x7f" in encoded):
            return _SPECIAL_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", encoded.decode()).encode()
        return encoded

    def scrub(self, text: str) -> str:
        return scrub(text, self.body, is_secret="secrets" in self.path.split("/"))


@dataclass(frozen=True, slots=True)
class Reply:
    """An API server's answer."""

    status: int
    etag: str
    # Parsed JSON, or else the text.
    content: Any = field(repr=False)


def decode(raw: bytes) -> Any:
    try:
        content = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        return parse_shallow(raw) if "depth" in error.msg else raw.decode(errors="replace")
    return parse_shallow(raw) if is_too_deep(raw, content) else content


def api_error(server: str, request: Request, code: int, content: Any) -> errors.ApiError:
    """The error for a reply with HTTP status `code`. `content` is a Status, or whatever a proxy sent."""
    status: Object = content if isinstance(content, dict) and content.get("kind") == "Status" else {}
    text = str(status.get("message", "") if status else content).strip()
    reason = str(status.get("reason", ""))
    kind = _classify(request, code, text, status)
    causes = field_causes(status, request.scrub) if kind is errors.Invalid else ()
    detail = cause_first(causes) or _shorten(_simplified(request.scrub(text)))
    denial = _WEBHOOK_DENIAL.match(text)
    if causes and denial:
        detail = f"{detail} ({denial[0]})"
    outcome = f"{code} {reason}".strip()
    message = f"{server}: {request} failed with {outcome}: {detail.rstrip('.')}.{_ADVICE.get(kind, '')}"
    error = kind(message, status=code, reason=reason, detail=detail)
    if isinstance(error, errors.NotFound):
        error.missing_kind = dig(status, "details", "kind", default="")
    elif isinstance(error, errors.Invalid):
        error.causes, error.by_webhook = causes, denial is not None
    elif isinstance(error, errors.Gone):
        error.continue_token = dig(status, "metadata", "continue", default="")
    return error


def unexpected_reply(server: str, request: Request) -> errors.Unreachable:
    """The error for a success that holds something else than was asked for, such as a proxy's login page."""
    return errors.Unreachable(
        f"{server}: the reply to {request} is not from a Kubernetes API server. Check the address and any proxy."
    )


def _classify(request: Request, code: int, text: str, status: Object) -> type[errors.ApiError]:
    if code == 404:
        missing = dig(status, "details", "name")
        if not missing or text.startswith("the server could not find the requested resource"):
            return errors.NotServed
        # Admission can also miss a third object, such as the Role of a RoleBinding.
        return errors.NotFound if missing in unquote(request.path).split("/") else errors.ApiError
    if code in (429, 500) and _TOO_LARGE.search(text):
        return errors.TooLarge
    if code == 500 and _UNMERGEABLE.search(text):
        return errors.UnmergeableList
    if code == 500 and _MALFORMED_APPLY.search(text):
        return errors.Invalid
    return _BY_STATUS.get(code, errors.ApiError)


def _simplified(text: str) -> str:
    # "failed to create typed patch object (shop/web; apps/v1, Kind=Deployment): .spec.replics: field not declared..."
    if text.startswith("failed to create typed patch object") and (cause := text.partition("): ")[2]):
        cause = _NOT_A_STRING.sub("must be a string; put it in quotes", cause)
        return cause.replace("field not declared in schema", "unknown field").removeprefix(".")
    return text


def _shorten(text: str) -> str:
    """Keeps both ends, since the cause of a wrapped error comes last."""
    half = _MAX_DETAIL_CHARACTERS // 2
    return text if len(text) <= _MAX_DETAIL_CHARACTERS else f"{text[:half]} ... {text[-half:]}"
