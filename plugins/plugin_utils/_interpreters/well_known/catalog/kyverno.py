"""Kyverno."""

from ...verdict import healthy
from ..checks import needs, unless, when
from ..description import KindRules

# The condition took the place of `ready`. Rules are not summed: every member counts the same ones.
_POLICY = KindRules(
    checks=(unless(when("status.ready", True, healthy()), needs("Ready")),),
    sampled=("rulecount", "validatingadmissionpolicy"),
)

KINDS = {"kyverno.io": {"Policy": _POLICY, "ClusterPolicy": _POLICY}}
