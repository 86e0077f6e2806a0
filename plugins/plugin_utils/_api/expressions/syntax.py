"""Parses Jinja, and refuses whatever is outside the subset that overrides may use."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import nodes

from ..field_errors import FieldError, FieldPath, did_you_mean
from .operations import ARGUMENT_COUNTS, DEFAULT, FILTERS, TESTS, ExpressionError

VARIABLE = "cluster"
_FIELDS = ("name", "labels", "annotations", "provider", "region", "zones")

_MAX_SOURCE_LENGTH = 4096
_MAX_DEPTH = 32
_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.CondExpr, nodes.Filter, nodes.Test),
    *(nodes.Const, nodes.List, nodes.Dict, nodes.Pair, nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Slice),
    *(nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Neg, nodes.Concat),
    *(nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
)
_REFUSED = {nodes.For: "a loop", nodes.Call: "a call", nodes.Pow: "**", nodes.Keyword: "a named argument"}
_PARSER = jinja2.Environment(keep_trailing_newline=True)


def has_expression(text: str) -> bool:
    return "{{" in text or "{%" in text


@lru_cache(maxsize=512)
def parse(source: str) -> nodes.Template:
    """The tree is shared, so nobody changes it."""
    if len(source) > _MAX_SOURCE_LENGTH:
        raise ExpressionError(f"a string with an expression can have at most {_MAX_SOURCE_LENGTH} characters")
    try:
        tree = _PARSER.parse(source)
    except jinja2.TemplateSyntaxError as error:
        raise ExpressionError(f"it is not valid Jinja: {error.message}") from None
    except (RecursionError, ValueError):
        raise ExpressionError("it is nested too deeply, or has too long a number") from None
    _check_children(tree, depth=0, is_text=True)
    return tree


def syntax_errors(value: Any, path: FieldPath) -> Iterator[FieldError]:
    """The errors in the strings of a value that show without a cluster."""
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from syntax_errors(inner, (*path, step))
    elif isinstance(value, str) and has_expression(value):
        try:
            parse(value)
        except ExpressionError as error:
            yield FieldError(path, str(error))


def _check_children(parent: nodes.Node, depth: int, *, is_text: bool) -> None:
    """`is_text` says that the value of `parent` goes straight into the output."""
    if depth > _MAX_DEPTH:
        raise ExpressionError("it is nested too deeply")
    for node in parent.iter_child_nodes():
        is_branch = isinstance(parent, nodes.CondExpr) and node is not parent.test
        as_text = isinstance(parent, nodes.Output | nodes.Concat) or (is_text and is_branch)
        if error := _error_in(node, is_text=as_text):
            raise ExpressionError(error)
        _check_children(node, depth + 1, is_text=as_text)


def _error_in(node: nodes.Node, *, is_text: bool) -> str:
    match node:
        case nodes.Name(name=name) if name != VARIABLE:
            return f"{name} is undefined; the only variable is {VARIABLE}"
        case nodes.Getattr(node=nodes.Name(name=name), attr=field) if name == VARIABLE and field not in _FIELDS:
            return f"{VARIABLE}.{field} is undefined; a cluster has {', '.join(_FIELDS)}"
        case nodes.Filter(name=name) if name != DEFAULT and name not in FILTERS:
            return f"the filter {name} is not available{did_you_mean(name, [DEFAULT, *FILTERS])}"
        case nodes.Test(name=name, args=arguments) if name not in TESTS or arguments:
            return f"the test {name} is not available in this form; use `is defined` or `is undefined`"
        case nodes.Filter() | nodes.Test() if node.dyn_args or node.dyn_kwargs:
            return "arguments cannot be unpacked"
        case nodes.Filter(name=name, kwargs=[]) if len(node.args) not in (counts := ARGUMENT_COUNTS.get(name, (0,))):
            advice = f"; write [a, b] | {name}" if name in ("max", "min") else ""
            return f"the filter {name} takes {' or '.join(map(str, counts))} arguments{advice}"
        case nodes.CondExpr(expr2=None) if not is_text:  # Jinja makes it undefined, which only in a text means "".
            return "`x if c` needs an else, unless it is a whole expression or part of a text"
    if type(node) in _ALLOWED:
        return ""
    return f"{_REFUSED.get(type(node), type(node).__name__)} is not among the Jinja that an override may use"
