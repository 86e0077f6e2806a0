"""Applies an object, also where server-side apply cannot make a change that `kubectl apply` or `replace` can."""

from .apply import apply_object

__all__ = ["apply_object"]
