"""The links whose null distribution must be tabulated: a user's function, or a distribution F₀.

Both rest on `tabulate`, which gives the null of any monotone function of two normal scores.
"""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.special import expit, ndtr, ndtri

from confdist._numerics.arrays import Array, Rows, quietly
from confdist._numerics.quadrature import TOLERANCE, integrate
from confdist._numerics.roots import find_roots
from confdist._numerics.tolerances import RESIDUE
from confdist.core.distribution import Distribution
from confdist.inputs.pickling import Portable
from confdist.sources.parametric import CENTRAL

# Probabilities round to 0 below the first score, and to 1 above the second.
_SCORE_RANGE = (-37.5, 8.2)
#: Above this score, too few digits of 1 − p are left for a table of the null distribution.
_HIGHEST = 6.5
#: A function is checked at these probabilities.
_GRID = ndtr(np.linspace(-4, 4, 33))
_USAGE = "link must map two probabilities to one number, as g(u, v)"


ScoreFunction = Callable[[Array, Array], Array]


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
        table, rounding = values.reshape(len(_GRID), -1), RESIDUE * np.abs(values).max()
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


# A distribution as link.

#: SciPy's densities overflow soon after this, where the square of x does. Tables go further.
_LARGEST, _LARGEST_TABULATED = 1e140, 1e145
#: One term is tabulated out to where probabilities underflow, and on demand far beyond.
_SCORES = 2 * np.sinh(np.linspace(-1, 1, 1001) * np.arcsinh(18))
_FAR_SCORES = np.geomspace(36.5, 1e5, 200)
#: Tables are kept for reuse up to this many, which take about 100 MB.
_MOST_TABLES = 2000
#: Limits on the log scale of a table, for its knots and for extrapolation. exp overflows at 709.
_TABULATED, _EXTENDED = 650, 680
#: The sums of these powers of the weights decide the cumulants, and the height of heavy tails.
_POWERS = np.array([0.5, 3, 4, 8])[:, None]
#: Weights are merged if no such sum changes by more than this share, and so no score does.
_MERGED = 1e-5


@quietly
def quantile_scores(base: Distribution, scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ F₀⁻¹(Hᵢ), where F₀ is `base`.

    SciPy has no such sum, and a discrete convolution by `scipy.signal.fftconvolve` loses the tails
    below 1e-16. Here the sum is built up two terms at a time, as a table of quantiles by score.
    """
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
        usable &= np.minimum(x - low, high - x) > RESIDUE * np.abs(x)
        if (np.diff(z[usable]) <= 0).any():
            raise ValueError("A distribution as link must have no gap or step. Try 'normal'.")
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


# The null distribution of any monotone function of two normal scores.

#: Knots out to scores of ±24, closest near 0, and the panels of each one's integral.
_FIRST_KNOTS = 2 * np.sinh(np.linspace(-1, 1, 33) * np.arcsinh(12))
_PANELS = np.array([-1, -0.6, -0.3, 0, 0.3, 0.6, 1])
#: Knots are added where the spline is less accurate than the integrals, so many at a time.
_ROUNDS, _KNOTS_A_ROUND = 10, 40
#: Rounding hides the rise of g once its slope is below this share of g, or is about to underflow.
_DIGITS, _UNDERFLOW = 1e-10, 1e-290
#: The step of a finite difference, and the t beyond which T's density is below 1e-10 of its peak.
_STEP, _REACH = 0.01, 5


class Spline:
    """A cubic spline that goes on in straight lines beyond its knots."""

    def __init__(self, x: Array, y: Array) -> None:
        self._spline, self._ends = CubicSpline(x, y), (x[0], x[-1])
        self._slopes = (y[1] - y[0]) / (x[1] - x[0]), (y[-1] - y[-2]) / (x[-1] - x[-2])

    def __call__(self, x: Array) -> Array:
        inside = x.clip(*self._ends)
        return self._spline(inside) + np.where(x < inside, *self._slopes) * (x - inside)


@quietly
def tabulate(g: ScoreFunction, highest: float = np.inf) -> tuple[Array, Array]:
    """Knots d up to `highest`, and the scores of P(g ≤ g(d, d)), enough for a cubic spline.

    `scipy.integrate.dblquad` would integrate a jump, and keep no digits in the tails.
    Write the scores as (a + t, a − t). A level curve of g crosses each line of constant t once, at
    some a(t), and |a′| ≤ 1 whatever g is. So P(g ≤ level) = E Φ(√2·a(T)), with T ~ N(0, ½), is a
    smooth integral for any weights and in both tails. It is tabulated against d = a(0), the place
    where the level curve crosses the diagonal, in which its normal score is nearly linear.
    """
    d = _FIRST_KNOTS[highest >= _FIRST_KNOTS]
    level, rise = _diagonal(g, d)
    # Far out, g may overflow or be flat to rounding error.
    resolved = np.isfinite(rise) & (rise > _DIGITS * np.abs(level)) & (rise > _UNDERFLOW)
    if not resolved[np.abs(d) < 3].all():
        raise ValueError(
            "link must be finite and rise strictly when both of its arguments rise, so that "
            "its null distribution is continuous. Try a named link, such as 'normal'."
        )
    d = d[resolved]
    z = _scores(g, d)
    gaps = np.arange(len(d) - 1)
    for _ in range(_ROUNDS):
        middles = (d[gaps] + d[gaps + 1]) / 2
        exact = _scores(g, middles)
        # Halving the gaps divides a cubic's error by 16.
        errors = np.abs(exact - CubicSpline(d, z)(middles)) / (16 * (1 + exact**2))
        d, z = np.insert(d, gaps + 1, middles), np.insert(z, gaps + 1, exact)
        worst = np.argsort(-errors * np.exp(-np.abs(exact)))
        worst = worst[errors[worst] > TOLERANCE][: _KNOTS_A_ROUND // 2]
        if not worst.size:
            break
        added = np.searchsorted(d, middles[worst])
        gaps = np.union1d(added - 1, added)
    return d, z


def _diagonal(g: ScoreFunction, d: Array) -> tuple[Array, Array]:
    """g(d, d) and its slope."""
    return g(d, d), (g(d + _STEP, d + _STEP) - g(d - _STEP, d - _STEP)) / (2 * _STEP)


def _scores(g: ScoreFunction, d: Array) -> Array:
    """The normal score of P(g ≤ g(d, d)), by integrating along each level curve a(t)."""
    level, rise = _diagonal(g, d)
    side = np.where(d > 0, -1, 1)

    def integrand(nodes: Array, rows: np.ndarray) -> Array:
        t, rows = nodes.ravel(), np.repeat(rows, nodes.shape[1])

        def excess(a: Array, at: Rows) -> Array:
            return np.arcsinh((g(a + t[at], a - t[at]) - level[rows[at]]) / rise[rows[at]])

        a = find_roots(excess, d[rows] - np.abs(t), d[rows] + np.abs(t), guess=d[rows])
        tail = ndtr(side[rows] * np.sqrt(2) * a)
        return (np.exp(-(t**2)) / np.sqrt(np.pi) * tail).reshape(1, *nodes.shape)

    edges = np.outer(np.hypot(d, _REACH), _PANELS)
    return side * ndtri(integrate(integrand, edges)[0].sum(axis=1))
