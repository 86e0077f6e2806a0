"""Evaluates the Jinja subset. Each node is visited at most once, and each result counts against a size limit."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from jinja2 import nodes

from ..kinds.clusters import Cluster
from .operations import (
    ARITHMETIC,
    COMPARISONS,
    DEFAULT,
    FILTERS,
    MAX_CHARACTERS,
    TESTS,
    TOO_LARGE,
    ExpressionError,
    as_text,
)
from .syntax import VARIABLE, has_expression, parse

_MAX_SOURCE_TOTAL = 16 * 1024
# What any value costs beside its characters, which also bounds the number of steps.
_COST_OF_A_VALUE = 32
_MAX_NUMBER = 2**63 - 1


@dataclass(frozen=True, slots=True)
class _Undefined:
    name: str


class Evaluator:
    """Evaluates the expressions for one workload on one cluster. They share one budget, over all policies."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._source_left = _MAX_SOURCE_TOTAL
        self._characters_left = MAX_CHARACTERS

    def expand(self, value: Any) -> Any:
        """`value` with its strings evaluated, once. The result may share parts with the cluster."""
        if isinstance(value, dict):
            return {key: self.expand(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.expand(inner) for inner in value]
        if not isinstance(value, str) or not has_expression(value):
            return value
        self._source_left -= len(value)
        if self._source_left < 0:
            raise ExpressionError(f"the expressions for one copy are longer than {_MAX_SOURCE_TOTAL} characters in all")
        outputs = list(self._outputs(parse(value).body))
        if len(outputs) == 1:
            return self._value(outputs[0])
        return self._text(outputs)

    def _outputs(self, statements: Iterable[nodes.Node]) -> Iterator[nodes.Node]:
        for statement in statements:
            if isinstance(statement, nodes.If):
                taken = (branch.body for branch in (statement, *statement.elif_) if self._value(branch.test))
                yield from self._outputs(next(taken, statement.else_))
            else:
                yield from statement.iter_child_nodes()

    def _text(self, parts: Iterable[nodes.Node]) -> str:
        return "".join(as_text(self._value(part)) for part in parts)

    def _key(self, node: nodes.Node) -> str:
        if not isinstance(key := self._value(node), str):
            raise ExpressionError("the key of a map must be a string; put it in quotes")
        return key

    def _value(self, node: nodes.Node) -> Any:
        value = self._defined(node)
        self._pay_for(value)
        return value

    def _defined(self, node: nodes.Node) -> Any:
        value = self._visit(node)
        if isinstance(value, _Undefined):
            raise ExpressionError(f"{value.name} is undefined")
        return value

    def _pay_for(self, value: Any) -> None:
        self._characters_left -= _COST_OF_A_VALUE + (len(value) if isinstance(value, str) else 0)
        if self._characters_left < 0:
            raise ExpressionError(TOO_LARGE)
        if isinstance(value, int | float) and not abs(value) <= _MAX_NUMBER:
            raise ExpressionError("a number is out of range")
        if isinstance(value, str):
            _attempt("UTF-8", str.encode, value)  # A literal may spell half of a surrogate pair.
        if isinstance(value, dict | list):
            for inner in (*value, *value.values()) if isinstance(value, dict) else value:
                self._pay_for(inner)

    def _visit(self, node: nodes.Node) -> Any:
        match node:
            case nodes.TemplateData(data=constant) | nodes.Const(value=constant):
                return constant
            case nodes.List():
                return [self._value(item) for item in node.items]
            case nodes.Dict():
                return {self._key(pair.key): self._value(pair.value) for pair in node.items}
            case nodes.Name():
                return _fields_of(self._cluster)
            case nodes.Getattr() | nodes.Getitem():
                return self._look_up(node)
            case nodes.Concat():
                return self._text(node.nodes)
            case nodes.Filter(node=nodes.Node() as operand):
                return self._filter(node.name, operand, node.args)
            case nodes.Test():
                return isinstance(self._visit(node.node), _Undefined) != TESTS[node.name]
            case nodes.CondExpr():
                taken = node.expr1 if self._value(node.test) else node.expr2
                return self._value(taken) if taken else ""
        return self._operate(node)

    def _operate(self, node: nodes.Node) -> Any:
        match node:
            case nodes.And():
                return self._value(node.left) and self._value(node.right)
            case nodes.Or():
                return self._value(node.left) or self._value(node.right)
            case nodes.Not():
                return not self._value(node.node)
            case nodes.Neg():
                return _attempt("-", ARITHMETIC["*"], -1, self._value(node.node))
            case nodes.BinExpr():
                operands = self._value(node.left), self._value(node.right)
                return _attempt(node.operator, ARITHMETIC[node.operator], *operands)
            case nodes.Compare():
                return self._compare(node)
            case nodes.Slice():
                return slice(*(self._value(end) if end else None for end in (node.start, node.stop, node.step)))
        raise ExpressionError(f"{type(node).__name__} cannot be evaluated")

    def _look_up(self, node: nodes.Getattr | nodes.Getitem) -> Any:
        """Only ever a key or an index, never an attribute of a Python object."""
        holder = self._defined(node.node) if _is_reference(node.node) else self._value(node.node)
        key = node.attr if isinstance(node, nodes.Getattr) else self._value(node.arg)
        if isinstance(key, slice):
            return _attempt("a slice", operator.getitem, holder, key)
        try:
            return holder[key]
        except (LookupError, TypeError, ValueError):
            return _Undefined(_spelling(node))

    def _filter(self, name: str, operand: nodes.Node, arguments: list[nodes.Expr]) -> Any:
        if name != DEFAULT:
            return _attempt(f"the filter {name}", FILTERS[name], self._value(operand), *map(self._value, arguments))
        value = self._visit(operand)
        also_for_empty = len(arguments) > 1 and self._value(arguments[1])
        if isinstance(value, _Undefined) or (also_for_empty and not value):
            return self._visit(arguments[0]) if arguments else ""
        return value

    def _compare(self, node: nodes.Compare) -> bool:
        left = self._value(node.expr)
        for operand in node.ops:
            right = self._value(operand.expr)
            if not _attempt("a comparison", COMPARISONS[operand.op], left, right):
                return False
            left = right
        return True


def _fields_of(cluster: Cluster) -> dict[str, Any]:
    """A region or provider that is not set is undefined, so that it cannot end up as a gap in a host name."""
    optional = {"provider": cluster.provider, "region": cluster.region}
    return {
        "name": cluster.name,
        "labels": cluster.labels,
        "annotations": cluster.annotations,
        "zones": list(cluster.zones),
        **{field: value for field, value in optional.items() if value},
    }


def _is_reference(node: nodes.Node) -> bool:
    """Whether it only points into the cluster, so that reading one annotation does not cost the size of them all."""
    return isinstance(node, nodes.Name) or (isinstance(node, nodes.Getattr) and _is_reference(node.node))


def _attempt(what: str, operation: Callable[..., Any], *operands: Any) -> Any:
    try:
        return operation(*operands)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        kinds = ", ".join(type(operand).__name__ for operand in operands)
        raise ExpressionError(f"{what} cannot take what it was given ({kinds})") from None


def _spelling(node: nodes.Node) -> str:
    match node:
        case nodes.Name():
            return VARIABLE
        case nodes.Getattr():
            return f"{_spelling(node.node)}.{node.attr}"
        case nodes.Getitem():
            return f"{_spelling(node.node)}[{repr(node.arg.value) if isinstance(node.arg, nodes.Const) else '...'}]"
    return "(...)"
