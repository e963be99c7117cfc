"""Links that the user supplies: a distribution F₀, or a function g_c of two probabilities."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.convolution import LARGEST, Sums
from confdist._numerics.level_curves import Spline, tabulate
from confdist._numerics.roots import find_roots
from confdist.core.distribution import Distribution
from confdist.inputs.pickling import Portable
from confdist.sources.analytic import CENTRAL

# Probabilities round to 0 below the first score, and to 1 above the second.
_SCORE_RANGE = (-37.5, 8.2)
#: Above this score, too few digits of 1 − p are left for a table of the null distribution.
_HIGHEST = 6.5
#: A link may fall by at most this share of its size, as rounding error, over these probabilities.
_SLACK, _GRID = 1e-12, ndtr(np.linspace(-4, 4, 33))


class FunctionLink(Portable):
    """Combine two sources by a non-decreasing function of their probabilities."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        if _takes_one(function):
            raise ValueError(
                "link must map two probabilities to one number, as g(u, v), but this takes one. "
                "For a quantile function, pass its distribution: stats.norm(), not stats.norm.ppf."
            )
        self._function = function
        u, v = (axis.ravel() for axis in np.meshgrid(_GRID, _GRID))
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
        table, rounding = values.reshape(len(_GRID), -1), _SLACK * np.abs(values).max()
        if not all((np.diff(table, axis=axis) >= -rounding).all() for axis in (0, 1)):
            raise ValueError("link must be defined on (0, 1)² and never fall in either argument.")
        self._null = Spline(*tabulate(self._of_scores, highest=_HIGHEST))
        self.vetoes = self._settles(0.0), self._settles(1.0)

    def __call__(self, scores: Array, weights: Array) -> Array:
        if len(scores) != 2 or (weights != 1).any():
            raise ValueError(
                "A function as link takes exactly two sources and no weights. "
                "Write weights into the function, or use a named link."
            )
        scores = scores.clip(*_SCORE_RANGE)
        level = self._of_scores(*scores)

        def excess(d: Array, rows: Rows) -> Array:
            with np.errstate(invalid="ignore"):
                return np.nan_to_num(self._of_scores(d, d) - level[rows])

        low, high = scores.min(axis=0), scores.max(axis=0)
        return self._null(find_roots(excess, low, high, ftol=0))

    def _settles(self, end: float) -> bool:
        """Whether either probability at this end takes g to its extreme, whatever the other."""
        other = abs(end - _GRID[-1])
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


def _takes_one(function: Callable[..., Any]) -> bool:
    """Whether a second argument would be taken for an option, such as `loc` or `out`."""
    if isinstance(function, np.ufunc):
        return function.nin == 1
    try:
        first, *rest = inspect.signature(function).parameters.values()
    except ValueError:  # Built-ins such as max have no signature.
        return False
    needed = [p for p in rest if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    return first.kind != first.VAR_POSITIONAL and not needed


class QuantileLink:
    """Combine by g_c = Σ wᵢ F₀⁻¹(Hᵢ)."""

    def __init__(self, base: Distribution) -> None:
        self._base = base
        # Measuring from a bound, where there is one, keeps the digits of the tail beside it.
        self._origin = next((end for end in base.support if np.isfinite(end)), base.center)
        self._ends = (np.array(base.support) - self._origin) / base.scale
        self._sums = Sums(self._quantile, *self._ends)

    def __call__(self, scores: Array, weights: Array) -> Array:
        if weights.shape[1] > 1:
            raise ValueError("Weights that vary by replicate need a named link, such as 'normal'.")
        low, high = self._ends
        terms, central = np.where(scores < 0, low, high), np.abs(scores) < CENTRAL
        terms[central] = self._quantile(scores[central])
        if (far := np.isfinite(scores) & ~central).any():
            terms[far] = self._sums.far_quantile(scores[far])
        with np.errstate(invalid="ignore", over="ignore"):
            total = (weights * np.where(np.abs(terms) < LARGEST, terms, terms * np.inf)).sum(axis=0)
        if np.isnan(total).any():
            raise ValueError("The sources conflict so far that F₀⁻¹ overflows. Use a named link.")
        return self._sums.score(total, weights[:, 0])

    def _quantile(self, z: Array) -> Array:
        with np.errstate(over="ignore"):
            return (self._base._quantile(z) - self._origin) / self._base.scale
