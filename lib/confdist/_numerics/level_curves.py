"""The null distribution of any monotone function g of two independent normal scores.

`scipy.integrate.dblquad` would integrate a jump, and keep no digits in the tails.
Write the scores as (a + t, a − t). A level curve of g crosses each line of constant t once, at
some a(t), and |a′| ≤ 1 whatever g is. So P(g ≤ level) = E Φ(√2·a(T)), with T ~ N(0, ½), is a
smooth integral for any weights and in both tails. It is tabulated against d = a(0), the place
where the level curve crosses the diagonal, in which its normal score is nearly linear.
"""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import Array, Rows, quietly
from confdist._numerics.quadrature import integrate
from confdist._numerics.roots import find_roots

ScoreFunction = Callable[[Array, Array], Array]

#: Knots out to scores of ±24, closest near 0, and the panels of each one's integral.
_FIRST_KNOTS = 2 * np.sinh(np.linspace(-1, 1, 33) * np.arcsinh(12))
_PANELS = np.array([-1, -0.6, -0.3, 0, 0.3, 0.6, 1])
#: Knots are added where the spline's relative error exceeds this, a bounded number at a time.
_TOLERANCE = 1e-8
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
    """Knots d up to `highest`, and the scores of P(g ≤ g(d, d)), enough for a cubic spline."""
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
        worst = worst[errors[worst] > _TOLERANCE][: _KNOTS_A_ROUND // 2]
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
    return side * ndtri(integrate(integrand, edges, _TOLERANCE)[0].sum(axis=1))
