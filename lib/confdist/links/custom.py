"""A user's function g_c of two probabilities as link."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from confdist._numerics.arrays import Array, Rows, quietly
from confdist._numerics.level_curves import Spline, tabulate
from confdist._numerics.roots import find_roots
from confdist.inputs.pickling import Portable

# Probabilities round to 0 below the first score, and to 1 above the second.
_SCORE_RANGE = (-37.5, 8.2)
#: Above this score, too few digits of 1 − p are left for a table of the null distribution.
_HIGHEST = 6.5
#: A link may fall by at most this share of its size, as rounding error, over these probabilities.
_SLACK, _GRID = 1e-12, ndtr(np.linspace(-4, 4, 33))
_USAGE = "link must map two probabilities to one number, as g(u, v)"


class FunctionLink(Portable):
    """Combine two sources by a non-decreasing function of their probabilities."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        if _takes_one(function):
            raise ValueError(
                f"{_USAGE}, but this takes one. "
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
                raise ValueError(f"{_USAGE} ({error}).") from error
        table, rounding = values.reshape(len(_GRID), -1), _SLACK * np.abs(values).max()
        if not all((np.diff(table, axis=axis) >= -rounding).all() for axis in (0, 1)):
            raise ValueError("link must be defined on (0, 1)² and never fall in either argument.")
        self._null = Spline(*tabulate(self._of_scores, highest=_HIGHEST))
        self.vetoes = self._settles(0.0), self._settles(1.0)

    @quietly
    def __call__(self, scores: Array, weights: Array) -> Array:
        if len(scores) != 2 or (weights != 1).any():
            raise ValueError(
                "A function as link takes exactly two sources and no weights. "
                "Write weights into the function, or use a named link."
            )
        scores = scores.clip(*_SCORE_RANGE)
        level = self._of_scores(*scores)

        def excess(d: Array, rows: Rows) -> Array:
            return np.nan_to_num(self._of_scores(d, d) - level[rows])

        low, high = scores.min(axis=0), scores.max(axis=0)
        return self._null(find_roots(excess, low, high, ftol=0))

    @quietly
    def _settles(self, end: float) -> bool:
        """Whether either probability at this end takes g to its extreme, whatever the other."""
        other = abs(end - _GRID[-1])
        try:
            values = self._function(np.array([end, end, other]), np.array([end, other, end]))
        except (ArithmeticError, ValueError):  # As math.log does at 0.
            return False
        return bool((values == values[0]).all())

    def _of_scores(self, first: Array, second: Array) -> Array:
        u, v = ndtr(first.clip(*_SCORE_RANGE)), ndtr(second.clip(*_SCORE_RANGE))
        return np.asarray(self._function(u, v), dtype=float)


def _takes_one(function: Callable[..., Any]) -> bool:
    """Whether a second argument would be taken for an option, such as `loc` or `out`."""
    try:
        return 0.5 in inspect.signature(function).bind(0.5).arguments.values()
    except (TypeError, ValueError):  # It needs more, or has no signature, as max has none.
        return isinstance(function, np.ufunc) and function.nin == 1
