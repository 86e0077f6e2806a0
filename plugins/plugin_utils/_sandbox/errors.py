"""The error of a sandbox operation."""

from .._api.errors import FlotillaError


class SandboxError(FlotillaError):
    """The sandbox could not do what was asked."""
