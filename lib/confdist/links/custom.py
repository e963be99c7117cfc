"""Links that the user supplies: a distribution F₀, or a function g_c of two probabilities."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from confdist._numerics.arrays import Array
from confdist._numerics.roots import find_roots
from confdist.distribution import Distribution
from confdist.links.plane import Curve, tabulate

_MAX_DISTINCT_WEIGHTS = 1000
_MAX_TABLES = 2000
# SciPy's densities overflow soon after this, where the square of x does.
_LARGEST = 1e140
_BASE_SCORES = 2 * np.sinh(np.linspace(-1, 1, 1001) * np.arcsinh(18))
_FAR_SCORES = np.geomspace(36.5, 1e5, 200)
# Probabilities round to 0 below the first score, and to 1 above the second.
_SCORE_RANGE = (-37.5, 8.2)


class FunctionLink:
    """Combine two sources by a non-decreasing function of their probabilities."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self._function = function
        grid = ndtr(np.linspace(-4, 4, 33))
        u, v = (axis.ravel() for axis in np.meshgrid(grid, grid))
        try:
            values = np.asarray(function(u, v), dtype=float).reshape(u.shape)
        except (TypeError, ValueError):  # Written for numbers, like max or math.log.
            self._function = np.vectorize(function, otypes=[float])
            try:
                values = self._function(u, v)
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"link must map two probabilities to one number, as g(u, v) ({error})."
                ) from error
        table, rounding = values.reshape(33, 33), 1e-12 * np.abs(values).max()
        if not all((np.diff(table, axis=axis) >= -rounding).all() for axis in (0, 1)):
            raise ValueError("link must be defined on (0, 1)² and never fall in either argument.")
        self._null = Curve(*tabulate(self._of_scores, highest=6.5))
        self.vetoes = self._settles(0.0), self._settles(1.0)

    def __call__(self, scores: Array, weights: Array) -> Array:
        if len(scores) != 2 or (weights != 1).any():
            raise ValueError(
                "A function as link takes exactly two sources and no weights. "
                "Write weights into the function, or use a named link."
            )
        scores = scores.clip(*_SCORE_RANGE)
        level = self._of_scores(*scores)

        def excess(d: Array, rows: np.ndarray | slice = slice(None)) -> Array:
            with np.errstate(invalid="ignore"):
                return np.nan_to_num(self._of_scores(d, d) - level[rows])

        low, high = scores.min(axis=0), scores.max(axis=0)
        return self._null(find_roots(excess, low, high, excess(low), excess(high), ftol=0))

    def _settles(self, end: float) -> bool:
        """Whether either probability at this end takes g to its extreme, whatever the other."""
        other = abs(end - 0.999)
        try:
            with np.errstate(all="ignore"):
                values = self._function(np.array([end, end, other]), np.array([end, other, end]))
        except (ArithmeticError, ValueError):  # As math.log does at 0.
            return False
        return bool((values == values[0]).all())

    def _of_scores(self, first: Array, second: Array) -> Array:
        u, v = ndtr(first.clip(*_SCORE_RANGE)), ndtr(second.clip(*_SCORE_RANGE))
        with np.errstate(all="ignore"):
            return np.asarray(self._function(u, v), dtype=float)


class QuantileLink:
    """Combine by g_c = Σ wᵢ F₀⁻¹(Hᵢ). The sum's distribution is built up two terms at a time."""

    def __init__(self, base: Distribution) -> None:
        self._base = base
        self._tables: dict[tuple[float, ...], _Table] = {}
        # Measuring from a bound, where there is one, keeps the digits of the tail beside it.
        self._origin = next((end for end in base.support if np.isfinite(end)), base.center)

    def __call__(self, scores: Array, weights: Array) -> Array:
        if weights.shape[1] > 1:
            raise ValueError("Weights that vary by replicate need a named link, such as 'normal'.")
        if len(np.unique(weights)) > _MAX_DISTINCT_WEIGHTS:
            raise ValueError(
                f"A distribution as link takes at most {_MAX_DISTINCT_WEIGHTS} distinct weights. "
                "Round the weights, or use a named link, which takes any number."
            )
        terms = self._standard(np.where(scores < 0, *self._base.support))
        central = np.abs(scores) < 6
        terms[central] = self._standard(self._base._quantile(scores[central]))
        # Far quantiles are roots, too slow to find afresh, and smooth enough to interpolate.
        far = np.isfinite(scores) & ~central
        if far.any():
            table = self._far_table if np.abs(scores[far]).max() > 36 else self._sum((1.0,))
            terms[far] = table.quantile(scores[far])
        with np.errstate(invalid="ignore", over="ignore"):
            total = (weights * np.where(np.abs(terms) < _LARGEST, terms, terms * np.inf)).sum(
                axis=0
            )
        if np.isnan(total).any():
            raise ValueError("The sources conflict so far that F₀⁻¹ overflows. Use a named link.")
        return self._sum(tuple(np.sort(weights[:, 0]))).score(total)

    @cached_property
    def _far_table(self) -> "_Table":
        return self._tabulate_base(np.concatenate([-_FAR_SCORES[::-1], _BASE_SCORES, _FAR_SCORES]))

    def _tabulate_base(self, z: Array) -> "_Table":
        with np.errstate(over="ignore"):
            x = self._standard(self._base._quantile(z))
        return _Table(x, z, *self._standard(np.array(self._base.support)))

    def _standard(self, x: Array) -> Array:
        return (x - self._origin) / self._base.scale

    def _sum(self, weights: tuple[float, ...]) -> "_Table":
        if weights not in self._tables:
            if len(self._tables) > _MAX_TABLES:
                self._tables.clear()
            self._tables[weights] = self._tabulate_sum(weights)
        return self._tables[weights]

    def _tabulate_sum(self, weights: tuple[float, ...]) -> "_Table":
        if len(weights) == 1:
            return self._tabulate_base(_BASE_SCORES)
        low, high = self._standard(np.array(self._base.support)) * sum(weights)
        half = len(weights) // 2
        (a, first), (b, second) = (
            (part[-1], self._sum(tuple(w / part[-1] for w in part)))
            for part in (weights[:half], weights[half:])
        )

        def g(u: Array, v: Array) -> Array:
            return a * first.quantile(u) + b * second.quantile(v)

        d, z = tabulate(g)
        fine = np.interp(np.arange(0, len(d) - 0.9, 0.25), np.arange(len(d)), d)
        return _Table(g(fine, fine), Curve(d, z)(fine), low, high)


class _Table:
    """Quantiles x at scores z, interpolated on a scale that straightens tails and bounds."""

    def __init__(self, x: Array, z: Array, low: float, high: float) -> None:
        self._low, self._high = low, high
        y = self._straighten(x)
        with np.errstate(invalid="ignore"):
            usable = (
                (np.abs(y) < 650) & (np.abs(x) < 1e5 * _LARGEST) & (np.diff(y, prepend=-np.inf) > 0)
            )
            usable &= np.minimum(x - low, high - x) > 1e-12 * np.abs(x)
        self._y_of_z, self._z_of_y = Curve(z[usable], y[usable]), Curve(y[usable], z[usable])

    def quantile(self, z: Array) -> Array:
        y, low, high = self._y_of_z(z).clip(-700, 700), self._low, self._high
        if np.isfinite(low):
            return low + ((high - low) * expit(y) if np.isfinite(high) else np.exp(y))
        return high - np.exp(-y) if np.isfinite(high) else np.sinh(y)

    def score(self, x: Array) -> Array:
        return self._z_of_y(self._straighten(x))

    def _straighten(self, x: Array) -> Array:
        low, high = self._low, self._high
        if np.isinf(low) and np.isinf(high):
            return np.arcsinh(x)
        with np.errstate(divide="ignore"):
            above = np.log(np.maximum(x - low, 0)) if np.isfinite(low) else 0
            below = np.log(np.maximum(high - x, 0)) if np.isfinite(high) else 0
        return np.asarray(above - below)
