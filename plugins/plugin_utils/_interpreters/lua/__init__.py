"""Interpreters written in Lua: Karmada's, and Argo CD's health scripts.

Scripts come from the hub and are not trusted, so they run in worker processes that hold no credentials and can be
killed. `worker`, `dialect`, `kube` and `runtime/` run in a worker, and the rest in the caller.
"""

from .pool import LuaPool

__all__ = ["LuaPool"]
