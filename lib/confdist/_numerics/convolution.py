"""The distribution of a weighted sum of independent copies of any one variable.

SciPy has no such sum, and a discrete convolution by `scipy.signal.fftconvolve` loses the tails
below 1e-16. Here the sum is built up two terms at a time, as a table of quantiles by score.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import expit

from confdist._numerics.arrays import Array
from confdist._numerics.level_curves import Spline, tabulate

#: SciPy's densities overflow soon after this, where the square of x does. Tables go further.
LARGEST, _LARGEST_TABULATED = 1e140, 1e145
#: One term is tabulated out to where probabilities underflow, and on demand far beyond.
_SCORES = 2 * np.sinh(np.linspace(-1, 1, 1001) * np.arcsinh(18))
_FAR_SCORES = np.geomspace(36.5, 1e5, 200)
#: Tables are kept for reuse up to this many, which take about 100 MB.
_MOST_TABLES = 2000
#: The sums of these powers of the weights decide the cumulants, and the height of heavy tails.
_POWERS = np.array([0.5, 3, 4, 8])[:, None]
#: Weights are merged if no such sum changes by more than this share, and so no score does.
_TOLERANCE = 1e-5
#: Limits on the log scale of a table, for its knots and for extrapolation. exp overflows at 709.
_TABULATED, _EXTENDED = 650, 680
#: A quantile is left out if its distance from a bound is below this share of its size.
_DIGITS = 1e-12


class Sums:
    """Sums of a variable with the `quantile` function of a score, from `low` to `high`."""

    def __init__(self, quantile: Callable[[Array], Array], low: float, high: float) -> None:
        self._quantile, self._ends = quantile, np.array([low, high])
        self._tables: dict[tuple[float, ...], _Table] = {}

    def score(self, total: Array, weights: Array) -> Array:
        """The normal score of P(Σ wᵢXᵢ ≤ total), for weights of which the largest is 1."""
        merged = _merged(np.sort(weights), (weights**_POWERS).sum(axis=1))
        largest = merged.max()
        return self._sum(tuple(merged / largest)).score(total / largest)

    def far_quantile(self, z: Array) -> Array:
        """One term's far quantiles: roots that are slow to find, but smooth to interpolate."""
        return (self._far if np.abs(z).max() > _SCORES[-1] else self._sum((1.0,))).quantile(z)

    @cached_property
    def _far(self) -> "_Table":
        z = np.concatenate([-_FAR_SCORES[::-1], _SCORES, _FAR_SCORES])
        return _Table(self._quantile(z), z, *self._ends)

    def _sum(self, weights: tuple[float, ...]) -> "_Table":
        if weights not in self._tables:
            if len(self._tables) > _MOST_TABLES:
                self._tables.clear()
            self._tables[weights] = self._tabulate(weights)
        return self._tables[weights]

    def _tabulate(self, weights: tuple[float, ...]) -> "_Table":
        if len(weights) == 1:
            return _Table(self._quantile(_SCORES), _SCORES, *self._ends)
        half = len(weights) // 2
        (a, first), (b, second) = (
            (max(part), self._sum(tuple(np.divide(part, max(part)))))
            for part in (weights[:half], weights[half:])
        )

        def g(u: Array, v: Array) -> Array:
            return a * first.quantile(u) + b * second.quantile(v)

        d, z = tabulate(g)
        fine = np.interp(np.arange(4 * len(d) - 3) / 4, np.arange(len(d)), d)
        return _Table(g(fine, fine), Spline(d, z)(fine), *self._ends * sum(weights))


def _merged(weights: Array, totals: Array) -> Array:
    """Sorted weights, with each run of close ones made two values of the same mean and variance.

    Equal weights share their tables, so a thousand need some fifty and not a thousand.
    """
    half, count = len(weights) // 2, len(weights)
    if count <= 2 or weights[0] == weights[-1]:
        return weights
    odds = np.sqrt((count - half) / half)
    two = weights.mean() + weights.std() * np.repeat([-odds, 1 / odds], [half, count - half])
    if two[0] > 0:
        moved = (two**_POWERS - weights**_POWERS).sum(axis=1)
        if (np.abs(moved) <= _TOLERANCE * totals).all():
            return two
    return np.append(_merged(weights[:half], totals), _merged(weights[half:], totals))


class _Table:
    """Quantiles x at scores z, interpolated on a scale that straightens tails and bounds."""

    def __init__(self, x: Array, z: Array, low: float, high: float) -> None:
        self._low, self._high = low, high
        left, self._middle, right = np.interp([-1, 0, 1], z, x)
        self._unit = (right - left) / 2
        y = self._straighten(x)
        # Keep the points that neither overflow nor are within rounding error of a bound.
        with np.errstate(invalid="ignore"):
            usable = (np.abs(y) < _TABULATED) & (np.abs(x) < _LARGEST_TABULATED)
            usable &= np.diff(y, prepend=-np.inf) > 0
            usable &= np.minimum(x - low, high - x) > _DIGITS * np.abs(x)
        self._y_of_z, self._z_of_y = Spline(z[usable], y[usable]), Spline(y[usable], z[usable])

    def quantile(self, z: Array) -> Array:
        y, low, high = self._y_of_z(z).clip(-_EXTENDED, _EXTENDED), self._low, self._high
        if np.isfinite(low):
            return low + ((high - low) * expit(y) if np.isfinite(high) else np.exp(y))
        return high - np.exp(-y) if np.isfinite(high) else self._middle + self._unit * np.sinh(y)

    def score(self, x: Array) -> Array:
        return self._z_of_y(self._straighten(x))

    def _straighten(self, x: Array) -> Array:
        low, high = self._low, self._high
        if np.isinf(low) and np.isinf(high):
            return np.arcsinh((x - self._middle) / self._unit)
        with np.errstate(divide="ignore"):
            above = np.log(np.maximum(x - low, 0)) if np.isfinite(low) else 0
            below = np.log(np.maximum(high - x, 0)) if np.isfinite(high) else 0
        return np.asarray(above - below)
