"""Counting and searching a sample's Walsh averages (xᵢ + xⱼ)/2, i ≤ j, without listing them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from confdist._numerics.arrays import Array, Mask

# Averages that differ only by rounding are ties: (0.1 + 0.2)/2 is 0.15.
_ROUNDING = 4 * np.finfo(float).eps
#: Up to this size, listing the averages is quicker than counting them at points for this share.
_LISTED_UP_TO, _SHARE = 300, 1 / 8


class WalshAverages:
    """The n(n + 1)/2 averages of a sample. `side` 1 means just above x, and −1 just below."""

    def __init__(self, sample: Array) -> None:
        self.values = np.sort(sample)
        n = len(sample)
        self.size = n * (n + 1) // 2
        # Each average x has its own margin for rounding, from the two values that make it.
        margin = _ROUNDING * np.abs(self.values)
        self._halves = {1: self.values / 2 - margin, -1: self.values / 2 + margin}

    def count(self, x: Array, side: int = 1) -> Array:
        """How many averages lie below each x."""
        halves, n = self._halves[side], len(self.values)
        if n <= _LISTED_UP_TO and len(x) > n * _SHARE:
            listed = np.sort((halves[:, None] + halves)[_triangle(n)])
            return np.searchsorted(listed, x, side="right" if side > 0 else "left").astype(float)
        # A pair below x has its smaller value below x, so work from the nearer end.
        mirrored = -halves[::-1]
        return np.array(
            [
                _pairs_below(halves, point, side)
                if point < 2 * halves[n // 2]
                else self.size - _pairs_below(mirrored, -point, -side)
                for point in x
            ],
            dtype=float,
        )

    def partners(self, x: float, side: int = 1) -> NDArray[np.intp]:
        """For each value, how many values average with it to below x."""
        halves = self._halves[side]
        return np.searchsorted(halves, x - halves, side="right" if side > 0 else "left")

    def first(self, reached: Callable[[Array], bool]) -> float:
        """The smallest average at which a monotone condition holds, by bisection."""
        halves, n = self.values / 2, len(self.values)
        low, high = self.values[0], self.values[-1]
        while low < high:
            middle = min(low / 2 + high / 2, np.nextafter(high, low))
            partners = self.partners(middle)
            if reached(np.array([middle])):
                found = partners > 0
                high = min((halves[found] + halves[partners[found] - 1]).max(), middle)
            else:
                found = partners < n
                low = (halves[found] + halves[partners[found]]).min()
        return float(low)

    def median(self) -> float:
        """The Hodges–Lehmann estimate."""

        def ranked(rank: int) -> float:
            return self.first(lambda x: self.count(x)[0] >= rank)

        return ranked((self.size + 1) // 2) / 2 + ranked(self.size // 2 + 1) / 2


@lru_cache(maxsize=32)
def _triangle(n: int) -> Mask:
    return np.tri(n, dtype=bool)


def _pairs_below(halves: Array, x: float, side: int) -> int:
    """The number of i ≤ j with halves[i] + halves[j] below x."""
    which: Literal["left", "right"] = "right" if side > 0 else "left"
    small = int(halves.searchsorted(x / 2, which))
    larger_partners = halves[small:].searchsorted(x - halves[:small][::-1], which)
    return small * (small + 1) // 2 + int(larger_partners.sum())
