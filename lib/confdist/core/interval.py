"""An interval whose display says when an end is not an ordinary limit."""

import math
from typing import NamedTuple, Self

from confdist._numerics.tolerances import ROUNDING

REAL_LINE = (-math.inf, math.inf)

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
    """A named pair of floats, (low, high), that knows what kind of end each is.

    Parameters
    ----------
    low, high : float
        The ends.
    support : (float, float), optional
        The bounds of the parameter.
    status : (str or None, str or None), optional
        What each end is. None stands for whichever fits of an ordinary "limit", a "bound" of the
        support and "infinite". A search reports an end that it left open as "turned", if the score
        turned back, or as "unsettled", if the likelihood could not be followed further.

    Examples
    --------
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
    """A value to `digits` significant digits, or more if needed to resolve `width`, up to 17."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if abs(value) < ROUNDING * min(width, 1) and width < math.inf:
        return "0"
    extra = math.ceil(math.log10(abs(value) / width)) - 1 if 0 < width < abs(value) else 0
    return f"{value:z.{min(digits + extra, 17)}g}"
