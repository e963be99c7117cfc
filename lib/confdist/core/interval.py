"""An interval whose display says when an end is not an ordinary limit."""

import math
from typing import NamedTuple, Self

REAL_LINE = (-math.inf, math.inf)
#: A value below this share of its interval and of 1 is shown as 0. A float has so many digits.
_ROUNDING, _MOST_DIGITS = 1e-9, 17

#: What each status of an end means. An ordinary limit needs no words.
_WORDS = {
    "limit": "",
    "bound": "the {side} end is the parameter's bound",
    "infinite": "no finite {side} limit",
    "turned": "no {side} limit: the score turns before it reaches this level",
    "unsettled": "the {side} end is left open: the likelihood could not be followed further",
}


class _Pair(NamedTuple):
    low: float
    high: float


class Interval(_Pair):
    """A named pair (low, high) of floats, with the parameter's `support` and each end's `status`.

    An end is a "limit", a "bound" of the support, or "infinite". A search may instead report that
    it left the end open, because the score "turned" or the likelihood was "unsettled" there.

    >>> low, high = Interval(-0.5, 2.25)
    >>> Interval(0, math.inf, support=(0, math.inf))
    (0, ∞); the lower end is the parameter's bound; no finite upper limit
    >>> Interval(0.2, 1, support=(0, 1), status=(None, "turned")).status
    ('limit', 'turned')
    """

    support: tuple[float, float] = REAL_LINE
    status: tuple[str, ...] = ("limit", "limit")

    def __new__(
        cls,
        low: float,
        high: float,
        support: tuple[float, float] = REAL_LINE,
        status: tuple[str | None, ...] | None = None,
    ) -> Self:
        self = super().__new__(cls, float(low), float(high))
        self.support = support
        self.status = tuple(
            given or ("infinite" if math.isinf(end) else "bound" if end in support else "limit")
            for end, given in zip(self, status or (None, None), strict=True)
        )
        return self

    def __repr__(self) -> str:
        width = self.high - self.low
        parts = [f"({format_number(self.low, width)}, {format_number(self.high, width)})"]
        for side, status in zip(("lower", "upper"), self.status, strict=True):
            parts.append(_WORDS[status].format(side=side))
        return "; ".join(filter(None, parts))


def format_number(value: float, width: float = math.inf, digits: int = 4) -> str:
    """So many significant digits, or as many more as it takes to resolve `width`."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if abs(value) < _ROUNDING * min(width, 1) and width < math.inf:
        return "0"
    extra = math.ceil(math.log10(abs(value) / width)) - 1 if 0 < width < abs(value) else 0
    return f"{value:z.{min(digits + extra, _MOST_DIGITS)}g}"
