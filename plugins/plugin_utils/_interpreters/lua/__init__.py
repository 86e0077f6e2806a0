"""Interpreters written in Karmada's dialect of Lua.

Scripts come from the hub and are not trusted, so they run in worker processes that hold no credentials and can be
killed. `pool` and `script` run in the caller; `worker`, `dialect`, `kube` and `runtime/` run in a worker.
"""

from .pool import LuaPool

__all__ = ["LuaPool"]
