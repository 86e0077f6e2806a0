"""The subset of Jinja that overrides may use. Policies are untrusted, so its time and memory are bounded.

Jinja parses the text, and never compiles or runs it. Its own sandbox guards Python's objects, but not time or memory.
`syntax` accepts a tree that has no loop, call or assignment, and `evaluation` walks it once, over plain JSON values.
"""

from .evaluation import Evaluator
from .operations import ExpressionError
from .syntax import syntax_errors

__all__ = ["Evaluator", "ExpressionError", "syntax_errors"]
