"""Rewrites a script so that Lua 5.2 reads it as Karmada's Lua does. Every line keeps its number.

Karmada walks a table in the order in which its keys were set, so each constructor is wrapped in a call that starts a
record of that order. It also drops the backslash of an escape that it does not know, where Lua 5.2 rejects or
decodes it.
"""

import re
from functools import lru_cache

_TOKEN = re.compile(
    r"""
      (?:--)? \[ (?P<level>=*) \[ .*? (?: \] (?P=level) \] | \Z )  # a long string or comment
    | -- [^\r\n]*
    | (?P<string> " (?: \\\r\n | \\. | [^"\\\n] )*+ "? | ' (?: \\\r\n | \\. | [^'\\\n] )*+ '? )
    | (?P<name> \w++ ) (?P<assigned> (?= \s*+ = [^=] ) )?
    | [{}]
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"""(\\[abfnrtv\\"'\r\n0-9])|\\""")


@lru_cache(maxsize=64)
def with_known_escapes(source: str) -> str:
    return _TOKEN.sub(lambda token: _ESCAPE.sub(r"\1", token[0]) if token["string"] else token[0], source)


@lru_cache(maxsize=64)
def with_ordered_tables(source: str) -> str:
    """`{b = 1, a = 2}` becomes `(__ordered({b = 1, a = 2}, "b a"))`; the chunk takes `__ordered` as its argument."""
    open_constructors: list[list[str]] = []

    def rewrite(token: re.Match[str]) -> str:
        if token[0] == "{":
            open_constructors.append([])
            # The outer parentheses keep `f{...}` a call.
            return "(__ordered({"
        if token[0] == "}" and open_constructors:
            fields = " ".join(open_constructors.pop())
            return f'}}, "{fields}"))'
        if token["assigned"] is not None and open_constructors:
            open_constructors[-1].append(token["name"])
        return token[0]

    return "local __ordered = ...; " + _TOKEN.sub(rewrite, source)
