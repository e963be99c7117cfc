"""The quantiles, moments and mode of a distribution that is known only through its normal score.

`scipy.stats.make_distribution` finds them too, but is 20 times slower and has no mass at infinity.
"""

import numpy as np
from scipy.special import ndtr

from confdist._numerics.arrays import Array, Function
from confdist._numerics.quadrature import TOLERANCE, integrate
from confdist._numerics.roots import invert
from confdist._numerics.tolerances import LARGEST, REMOTE, ROUNDING

#: The first nodes, as distances from the centre in scales.
_FIRST_NODES = np.arange(-3.0, 4.0)
#: Further nodes, which are added three at a time: some nearby, and then powers of 10.
_POWERS = np.array([3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 50, 100, 200, 300])
_OUTER_NODES = np.append([4.5, 7, 11, 20, 40, 100, 300], 10.0**_POWERS).reshape(-1, 3)
#: A score that is flat this far out has levelled off. Nearer, more mass may lie beyond a gap.
_FAR = _OUTER_NODES[4, -1]
#: Many quantiles are read from this many cells, which puts them within a thousandth of an SD.
_CELLS = 512
#: A cell whose middle is off its chord by more than this share holds a jump or a kink.
_BEND = 0.01


def many_quantiles(quantile: Function, z: Array) -> Array:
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
        score: Function,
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
        while self._z[0] >= z.min() and self._x[0] > self._support[0] and self._unused[-1]:
            self._extend(-1)
        while self._z[-1] < z.max() and self._x[-1] < self._support[1] and self._unused[1]:
            self._extend(1)
        rising = np.maximum.accumulate(self._z)
        result = np.where(z <= rising[0], *self._support)
        inside = (rising[0] < z) & (z <= rising[-1])
        result[inside] = invert(self._score, self._x, rising, z[inside], ftol=self._tolerance)
        return result

    def _place(self, distances: Array) -> Array:
        with np.errstate(over="ignore"):
            x = self._center + self._scale * distances
        return np.unique(x.clip(max(self._support[0], -LARGEST), min(self._support[1], LARGEST)))

    def _extend(self, side: int) -> None:
        distances = self._unused[side].pop(0)
        x = self._place(side * distances)
        z = self._score(x)
        levelled_off = np.isclose(z[0], z[-1], rtol=0, atol=self._tolerance)
        if levelled_off and distances[-1] >= _FAR:
            self._unused[side].clear()
        self._x = np.concatenate([self._x, x][::side])
        self._z = np.concatenate([self._z, z][::side])


# Moments and the mode.

#: A tail is integrated between these scores, a range at a time, until the rest is negligible.
_RANGES = [np.arange(1.0, 8.0), np.arange(8.0, 13.0), np.arange(13.0, 27.0)]
#: A moment is infinite if the last panel still adds this share of it.
_STILL_GROWING = 1e-4
#: Squares overflow beyond this distance.
_OVERFLOW = 1e150
#: If the quantiles leap from within this distance to infinity, the mass there is not a heavy tail.
_MODERATE = 1e15
#: The rounds of a grid search, and the points that each puts on either side of the best so far.
_ROUNDS, _POINTS = 4, 11
#: The mode is sought among these scores, and only if need be among these further out.
_CENTRAL, _OUTER = np.linspace(-2, 2, 21), np.linspace(2, 6, 9)


def mean_and_std(score: Function, quantile: Function) -> tuple[float, float]:
    """Both moments, from integrals of the two tails. Those that diverge are inf or NaN.

    Mass at infinity beyond a score of `REMOTE` is left out.
    """
    low, median, high = quantile(np.array([-REMOTE, 0, REMOTE]))
    if not np.isfinite(median):
        return float(low) + float(high), np.inf
    below, above = (
        _tail_moments(score, quantile, median, side) if np.isfinite(end) else np.full(2, np.inf)
        for side, end in [(-1, low), (1, high)]
    )
    shift, square = float(above[0]) - float(below[0]), float(above[1] + below[1])
    std = max(square - shift**2, 0.0) ** 0.5 if np.isfinite(square) else np.inf
    return float(median + shift), std


def _tail_moments(score: Function, quantile: Function, median: float, side: int) -> Array:
    """E d and E d² for the distance d beyond the median on one side."""

    def integrands(distance: Array, _: object) -> Array:
        z = score(median + side * distance.ravel()).reshape(distance.shape)
        tail = ndtr(-side * z)
        return np.array([tail, 2 * distance * tail])

    total, edges = np.zeros(2), np.zeros(1)
    for scores in _RANGES:
        outer = side * (quantile(side * scores) - median)
        edges = np.concatenate([edges[-1:], outer[outer < _OVERFLOW]])
        if len(edges) == 1:
            break
        panels = integrate(integrands, edges[None], total[:, None])[:, 0]
        total += panels.sum(axis=1)
        if (panels[:, -1] <= TOLERANCE * total).all() or (
            np.isinf(outer[-1]) and outer[0] < _MODERATE
        ):
            return total
    # A tail that ends within rounding error of the median is none.
    still_growing = (panels[:, -1] > _STILL_GROWING * total) & (edges[-1] > ROUNDING * abs(median))
    return np.where(still_growing, np.inf, total)


def grid_search(function: Function, x: Array) -> float:
    """Where a function is highest near the best of the points x, to 1e-4 of their spacing.

    It takes five calls, where `scipy.optimize.minimize_scalar` takes one for each point.
    """
    x = np.unique(x[np.isfinite(x)])
    for _ in range(_ROUNDS):
        best = int(np.argmax(function(x)))
        low, high = x[max(best - 1, 0)], x[min(best + 1, len(x) - 1)]
        x = np.union1d(np.linspace(low, x[best], _POINTS), np.linspace(x[best], high, _POINTS))
    return float(x[np.argmax(function(x))])


def highest_point(density: Function, quantile: Function) -> float:
    """The density's peak, or an end of the support that holds more than half of the mass.

    A bounded prior gives a combination a spike at the bound that may hold almost no mass. So the
    search leaves the central 95% only if the density is highest at its edge.
    """
    x = quantile(_CENTRAL)
    median = x[len(x) // 2]
    if median in (x[0], x[-1]) and median in quantile(_OUTER[-1] * np.array([-1, 1])):
        return float(median)
    x = np.unique(x[np.isfinite(x)])
    best = int(np.argmax(density(x)))
    if best in (0, len(x) - 1):
        x = np.append(x, quantile(_OUTER * (1 if best else -1)))
    return grid_search(density, x)
