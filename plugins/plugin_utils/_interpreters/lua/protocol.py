"""The protocol between the pool and a worker, one line of JSON at a time, and the limits on a call."""

from dataclasses import dataclass, field
from typing import Any

CPU_SECONDS = 1
MEMORY_MIB = 64
RESULT_MIB = 4

READY = b"ready\n"


@dataclass(frozen=True, slots=True)
class ScriptRequest:
    """One call of a function in a script."""

    source: str
    function: str | None
    """None for a script of Argo CD's, which finds its argument in the global `obj`, and returns its result itself."""
    arguments: list[Any] | None = None
    """None loads the script and looks for the function, but does not call it."""
    results: int = 1


@dataclass(frozen=True, slots=True)
class ScriptReply:
    """The values that a call returned, or why it failed."""

    values: list[Any] = field(default_factory=list)
    """Every empty table is an empty list, since Lua cannot tell the two apart."""
    repeatable: bool = False
    """The call succeeded, and read neither the clock nor a random number."""
    failure: str | None = None
    line: int | None = None
    may_quote_input: bool = False
    """The text of `failure` comes from the script."""
    retire: bool = False
    """The call reached a limit or took much memory, which a process never gives back."""
