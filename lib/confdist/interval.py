"""An interval whose display says when an end is not an ordinary limit."""

import math
from typing import NamedTuple, Self

REAL_LINE = (-math.inf, math.inf)


class _Pair(NamedTuple):
    low: float
    high: float


class Interval(_Pair):
    """A named pair (low, high) of floats, which knows the parameter's `support`.

    >>> low, high = Interval(-0.5, 2.25)
    >>> Interval(0, math.inf, support=(0, math.inf))
    (0, ∞); the lower end is the parameter's bound; no finite upper limit
    """

    support = REAL_LINE

    def __new__(cls, low: float, high: float, support: tuple[float, float] = REAL_LINE) -> Self:
        self = super().__new__(cls, float(low), float(high))
        self.support = support
        return self

    def __repr__(self) -> str:
        width = self.high - self.low
        parts = [f"({format_number(self.low, width)}, {format_number(self.high, width)})"]
        for side, end in zip(("lower", "upper"), self, strict=True):
            if math.isinf(end):
                parts.append(f"no finite {side} limit")
            elif end in self.support:
                parts.append(f"the {side} end is the parameter's bound")
        return "; ".join(parts)


def format_number(value: float, width: float = math.inf) -> str:
    """Four significant digits, or as many more as it takes to resolve `width`."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if abs(value) < 1e-9 * width < math.inf:
        return "0"
    extra = math.ceil(math.log10(abs(value) / width)) - 1 if 0 < width < abs(value) else 0
    return f"{value:z.{min(4 + extra, 17)}g}"
