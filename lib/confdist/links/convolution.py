"""A distribution F₀ as link, whose null is that of a weighted sum of independent copies of it.

SciPy has no such sum, and a discrete convolution by `scipy.signal.fftconvolve` loses the tails
below 1e-16. Here the sum is built up two terms at a time, as a table of quantiles by score.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.level_curves import Spline, tabulate
from confdist.core.distribution import Distribution
from confdist.sources.analytic import CENTRAL

#: SciPy's densities overflow soon after this, where the square of x does. Tables go further.
_LARGEST, _LARGEST_TABULATED = 1e140, 1e145
#: One term is tabulated out to where probabilities underflow, and on demand far beyond.
_SCORES = 2 * np.sinh(np.linspace(-1, 1, 1001) * np.arcsinh(18))
_FAR_SCORES = np.geomspace(36.5, 1e5, 200)
#: Tables are kept for reuse up to this many, which take about 100 MB.
_MOST_TABLES = 2000
#: Limits on the log scale of a table, for its knots and for extrapolation. exp overflows at 709.
_TABULATED, _EXTENDED = 650, 680
#: A quantile is left out if its distance from a bound is below this share of its size.
_DIGITS = 1e-12
#: The sums of these powers of the weights decide the cumulants, and the height of heavy tails.
_POWERS = np.array([0.5, 3, 4, 8])[:, None]
#: Weights are merged if no such sum changes by more than this share, and so no score does.
_MERGED = 1e-5


@quietly
def quantile_scores(base: Distribution, scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ F₀⁻¹(Hᵢ), where F₀ is `base`."""
    if weights.shape[1] > 1:
        raise ValueError("Weights that vary by replicate need a named link, such as 'normal'.")
    # Far quantiles are roots, which are slow to find but smooth to interpolate.
    far = (np.isfinite(scores) & (np.abs(scores) > _SCORES[-1])).any()
    terms, central = _term(base, far).quantile(scores), np.abs(scores) < CENTRAL
    terms[central] = _standardised(base, base._quantile(scores[central]))
    weights = weights[:, 0]
    total = weights @ np.where(np.abs(terms) < _LARGEST, terms, terms * np.inf)
    if np.isnan(total).any():
        raise ValueError("The sources conflict so far that F₀⁻¹ overflows. Use a named link.")
    weights = _merged(weights)
    return _sum(base, tuple(np.sort(weights) / weights.max())).score(total / weights.max())


def _standardised(base: Distribution, x: ArrayLike) -> Array:
    """Measuring from a bound, where there is one, keeps the digits of the tail beside it."""
    origin = next((end for end in base.support if np.isfinite(end)), base.center)
    return np.subtract(x, origin) / base.scale


@lru_cache
def _term(base: Distribution, far: bool) -> "_Table":
    z = np.concatenate([-_FAR_SCORES[::-1], _SCORES, _FAR_SCORES]) if far else _SCORES
    return _Table(_standardised(base, base._quantile(z)), z, *_standardised(base, base.support))


@lru_cache(maxsize=_MOST_TABLES)
def _sum(base: Distribution, weights: tuple[float, ...]) -> "_Table":
    """The table of a weighted sum, whose largest weight is 1."""
    if len(weights) == 1:
        return _term(base, False)
    halves = np.split(np.array(weights), [len(weights) // 2])
    (a, first), (b, second) = ((w.max(), _sum(base, tuple(w / w.max()))) for w in halves)

    def g(u: Array, v: Array) -> Array:
        return a * first.quantile(u) + b * second.quantile(v)

    d, z = tabulate(g)
    fine = np.interp(np.arange(4 * len(d) - 3) / 4, np.arange(len(d)), d)
    return _Table(
        g(fine, fine), Spline(d, z)(fine), *_standardised(base, base.support) * sum(weights)
    )


class _Table:
    """Quantiles x at scores z, interpolated on a scale that straightens tails and bounds."""

    def __init__(self, x: Array, z: Array, low: float, high: float) -> None:
        self._low, self._high = low, high
        left, self._middle, right = np.interp([-1, 0, 1], z, x)
        self._unit = (right - left) / 2
        y = self._straighten(x)
        # Keep the points that neither overflow nor are within rounding error of a bound.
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
        above = np.log(np.maximum(x - low, 0)) if np.isfinite(low) else 0
        below = np.log(np.maximum(high - x, 0)) if np.isfinite(high) else 0
        return np.asarray(above - below)


def _merged(weights: Array, totals: Array | None = None) -> Array:
    """Sorted weights, with each run of close ones made two values of the same mean and variance.

    Equal weights share their tables, so a thousand need some fifty and not a thousand.
    """
    if totals is None:
        weights, totals = np.sort(weights), (weights**_POWERS).sum(axis=1)
    half, count = len(weights) // 2, len(weights)
    if count <= 2 or weights[0] == weights[-1]:
        return weights
    odds = np.sqrt((count - half) / half)
    two = weights.mean() + weights.std() * np.repeat([-odds, 1 / odds], [half, count - half])
    if two[0] > 0:
        moved = (two**_POWERS - weights**_POWERS).sum(axis=1)
        if (np.abs(moved) <= _MERGED * totals).all():
            return two
    return np.append(_merged(weights[:half], totals), _merged(weights[half:], totals))
