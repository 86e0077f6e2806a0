"""The errors of a request to an API server, in classes that callers can act on."""

from .._api.errors import FlotillaError
from .refusals import FieldCause


class KubeError(FlotillaError):
    """A request to an API server failed. The message starts with the server's name."""


class Unreachable(KubeError):
    """No answer came. A write may or may not have happened."""


class CredentialsError(KubeError):
    """The connection settings cannot be used, so nothing was sent."""


class ApiError(KubeError):
    """The server refused. `detail` is its own message, without Secret data."""

    def __init__(self, message: str, *, status: int = 0, reason: str = "", detail: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.detail = detail


class NotFound(ApiError):
    """The server says that this very object, or its namespace, is absent. `missing_kind` is a plural."""

    missing_kind: str = ""


class NotServed(ApiError):
    """The server has no such path. That says nothing about any object."""


class Conflict(ApiError):
    """The object has changed, already exists, or is not the one that a precondition names."""


class Invalid(ApiError):
    """The request is wrong in itself; sending it again will not help."""

    causes: tuple[FieldCause, ...] = ()
    """The fields that failed validation, if that is why."""
    by_webhook: bool = False


class UnmergeableList(Invalid):
    """Server-side apply refuses a list whose keys are repeated or missing, which other writes accept."""


class Forbidden(ApiError):
    """The user lacks a permission, or admission refused."""


class Unauthorized(ApiError):
    """The server does not accept the credentials, even freshly loaded."""


class Gone(ApiError):
    """A resourceVersion or a continue token has expired."""

    # Lets a list go on after the last object that it returned, though no longer from the same moment.
    continue_token: str = ""


class TooLarge(ApiError):
    """The object is more than the server or its storage takes."""
