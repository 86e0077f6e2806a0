"""Reads memory sizes as Flink and Spark do, where `512m` is 512 MiB and not half a byte."""

import math
import re

from ...._api.quantities import parse_quantity

MIB = 2**20
_SIZE = re.compile(r"([0-9]{1,18}) *(?:([kmgtp])(?:b|[a-z]{3}bytes)?|(b|bytes))?")


def jvm_bytes(size: object, bare_unit: int = 1) -> int:
    """What is no size in their notation is read as a quantity, such as `2Gi`."""
    parts = _SIZE.fullmatch(str(size).strip().lower())
    if parts is None:
        return math.ceil(parse_quantity(str(size)))
    amount, prefix, in_bytes = parts.groups()
    if prefix:
        return int(amount) << 10 * ("kmgtp".index(prefix) + 1)
    return int(amount) * (1 if in_bytes else bare_unit)
