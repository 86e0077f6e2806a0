"""The hub controllers and the member controllers. Higher layers import only what is listed here."""

from .core.options import EngineOptions
from .manager import Engine, hub_permissions, running, watched_scopes
from .pending import Pending
from .status import EngineStatus

__all__ = ["Engine", "EngineOptions", "EngineStatus", "Pending", "hub_permissions", "running", "watched_scopes"]
