"""The measurements. Each gives rows of figures, and is repeated for their medians."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ..contenders import Contender
from ..race import Figures


@dataclass(frozen=True)
class Setup:
    engines: Mapping[str, Contender]
    workloads: int
    minutes: float


Rows: TypeAlias = AsyncIterator[tuple[str, Figures]]
Trial: TypeAlias = Callable[[Setup], Rows]
