"""Override policies: which ones match a template, and what they make of its manifest for one cluster."""

from .apply import Overridden, OverrideError, apply_overrides
from .images import without_regained_digests
from .matching import Overrides

__all__ = ["Overridden", "OverrideError", "Overrides", "apply_overrides", "without_regained_digests"]
