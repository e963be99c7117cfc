"""Quantiles of a distribution that is known only through its normal score.

`scipy.stats.make_distribution` finds them too, but is 20 times slower and has no mass at infinity.
"""

from collections.abc import Callable

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.roots import invert

#: The first nodes, as distances from the centre in scales.
_FIRST_NODES = np.arange(-3.0, 4.0)
#: Further nodes, which are added three at a time: some nearby, and then these powers of 10.
_POWERS = np.array([3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 50, 100, 200, 300])
_OUTER_NODES = np.append([4.5, 7, 11, 20, 40, 100, 300], 10.0**_POWERS).reshape(-1, 3)
#: A score that is flat this far out has levelled off. Nearer, more mass may lie beyond a gap.
_FAR = _OUTER_NODES[4, -1]
#: Nodes stop here, so that the width of a bracket cannot overflow.
_LAST = 1e305
#: Many quantiles are read from this many cells, which puts them within a thousandth of an SD.
_CELLS = 512
#: A cell whose middle is off its chord by more than this share holds a jump or a kink.
_BEND = 0.01


def many_quantiles(quantile: Callable[[Array], Array], z: Array) -> Array:
    """Quantiles at many scores: interpolated where the function is smooth, and exact elsewhere."""
    if len(z) <= 4 * _CELLS:
        return quantile(z)
    nodes = np.linspace(z.min(), z.max(), 2 * _CELLS + 1)
    x = quantile(nodes)
    left, middle, right = x[:-1:2], x[1::2], x[2::2]
    with np.errstate(invalid="ignore"):
        straight = np.abs(left / 2 + right / 2 - middle) < _BEND * (right - left)
        result = np.interp(z, nodes, x)
    rough = ~(straight | (left == right))[np.searchsorted(nodes[2:-1:2], z)]
    if rough.any():
        result[rough] = quantile(z[rough])
    return result


class Brackets:
    """Scores at fixed distances from a centre, which bracket any quantile.

    Outer nodes are evaluated only when a quantile needs them. They do not depend on the
    question, so no answer depends on what was asked before.
    """

    def __init__(
        self,
        score: Callable[[Array], Array],
        center: float,
        scale: float,
        support: tuple[float, float],
        tolerance: float,
    ) -> None:
        self._score, self._support, self._tolerance = score, support, tolerance
        self._center, self._scale = min(max(center, support[0]), support[1]), scale
        self._x = self._place(_FIRST_NODES)
        self._z = score(self._x)
        self._unused = {-1: list(_OUTER_NODES), 1: list(_OUTER_NODES)}

    def quantiles(self, z: Array) -> Array:
        """Where the score reaches each z; the end of the support where it never does."""
        while self._z[0] >= z.min() and self._unused[-1]:
            self._extend(-1)
        while self._z[-1] < z.max() and self._unused[1]:
            self._extend(1)
        rising = np.maximum.accumulate(self._z)
        result = np.where(z <= rising[0], *self._support)
        inside = (rising[0] < z) & (z <= rising[-1])
        result[inside] = invert(self._score, self._x, rising, z[inside], ftol=self._tolerance)
        return result

    def _place(self, distances: Array) -> Array:
        with np.errstate(over="ignore"):
            x = self._center + self._scale * distances
        return np.unique(x.clip(max(self._support[0], -_LAST), min(self._support[1], _LAST)))

    def _extend(self, side: int) -> None:
        end = 0 if side < 0 else -1
        if self._x[end] == self._support[end]:
            self._unused[side].clear()
            return
        distances = self._unused[side].pop(0)
        x = self._place(side * distances)
        z = self._score(x)
        levelled_off = np.isclose(z[0], z[-1], rtol=0, atol=self._tolerance)
        if levelled_off and distances[-1] >= _FAR:
            self._unused[side].clear()
        self._x = np.concatenate([self._x, x][::side])
        self._z = np.concatenate([self._z, z][::side])
