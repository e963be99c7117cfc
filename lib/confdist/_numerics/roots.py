"""Roots of increasing functions, in batches.

`scipy.optimize.elementwise.find_root` does this job, but one call of it costs more than
our whole budget of about 1 ms an interval. The tests hold this version to SciPy's answers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, Function, Rows

_EPS = float(np.finfo(float).eps)
_TINY = float(np.finfo(float).tiny)
_PLAIN_STEPS = 24
# After the plain steps every other one halves the number of floats in the bracket.
_MAX_STEPS = _PLAIN_STEPS + 2 * 66


def find_roots(
    f: Callable[[Array, Rows], Array],
    low: ArrayLike,
    high: ArrayLike,
    f_low: ArrayLike | None = None,
    f_high: ArrayLike | None = None,
    *,
    guess: ArrayLike | None = None,
    ftol: float = 1e-10,
    xtol: float = _TINY,
) -> Array:
    """Solve f = 0 in each row's finite bracket, by Chandrupatla's method.

    `f(x, rows)` gets the points still in play and their row numbers. Its first call is at
    `guess`, where that is inside the bracket. A row stops when |f| <= `ftol`, or when its
    bracket has shrunk to `xtol` around a jump, whose upper side is returned. Values of f may be
    infinite. A row without a sign change gives the nearer end, and one where f is NaN gives NaN.

    >>> targets = np.array([2.0, 9.0])
    >>> find_roots(lambda x, rows: x**2 - targets[rows], 0, 4, -targets, 16 - targets).round(6)
    array([1.414214, 3.      ])
    """
    if f_low is None or f_high is None:
        f_low, f_high = (f(np.asarray(end), np.arange(np.size(end))) for end in (low, high))
    ends = np.array(np.broadcast_arrays(low, high, f_low, f_high), dtype=float).reshape(4, -1)
    roots = np.where(ends[2] >= -ftol, ends[0], ends[1])
    roots[np.isnan(ends).any(axis=0)] = np.nan
    rows = np.flatnonzero((ends[2] < -ftol) & (ends[3] > ftol) & ~np.isnan(roots))
    if not rows.size:
        return roots

    # a is the newest point, b the other end of the bracket, and c the point just dropped.
    a, b, fa, fb = ends[:, rows]
    with np.errstate(all="ignore"):
        x = _inside(a + fa / (fa - fb) * (b - a), a, b, a / 2 + b / 2)
    if guess is not None:
        x = _inside(np.broadcast_to(np.asarray(guess, float), roots.shape)[rows], a, b, x)

    for step in range(_MAX_STEPS):
        fx = f(x, rows)
        same_side = (fx > 0) == (fa > 0)
        c, fc, b, fb = np.where(same_side, [a, fa, b, fb], [b, fb, a, fa])
        a, fa = x, fx
        with np.errstate(all="ignore"):
            unsolved = np.abs(fa) > ftol
            active = unsolved & (np.abs(b - a) > 2 * _EPS * np.abs(a) + xtol)
            if not active.all():
                found = np.where(unsolved, np.maximum(a, b), a)
                roots[rows] = np.where(np.isnan(fa), np.nan, found)
                if not active.any():
                    break
                rows = rows[active]
                a, b, c, fa, fb, fc = np.array([a, b, c, fa, fb, fc])[:, active]
            if step >= _PLAIN_STEPS and step % 2:
                x = _middle_float(a, b)
            else:
                x = _next_point(a, b, c, fa, fb, fc)
    return roots


def invert(f: Function, x: Array, y: Array, targets: Array, **options: Any) -> Array:
    """Where an increasing f meets each target, from its values y at rising x: or else an end."""
    above = y.searchsorted(targets).clip(1, len(x) - 1)
    ends = x[above - 1], x[above], y[above - 1] - targets, y[above] - targets
    return find_roots(lambda points, rows: f(points) - targets[rows], *ends, **options)


def _inside(x: Array, a: Array, b: Array, otherwise: Array) -> Array:
    return np.where((a < x) & (x < b), x, otherwise)


def _next_point(a: Array, b: Array, c: Array, fa: Array, fb: Array, fc: Array) -> Array:
    """Inverse quadratic interpolation where that is monotone, else the midpoint."""
    width, rise, outer_rise = b - a, fa - fb, fc - fb
    position, height = width / (b - c), rise / outer_rise
    monotone = (height**2 < position) & ((1 - height) ** 2 < 1 - position)
    share = fa / outer_rise * (fc / rise + (c - a) / width * fb / (fc - fa))
    least = np.minimum(_EPS * np.abs(a / width), 0.5)
    share = np.minimum(np.maximum(share, least), 1 - least)
    return np.where(monotone, a + share * width, a / 2 + b / 2)


def _middle_float(a: Array, b: Array) -> Array:
    """The float halfway from a to b by count, which finds a root of any magnitude."""
    middle = (np.abs(a).view(np.int64) // 2 + np.abs(b).view(np.int64) // 2).view(np.float64)
    return np.where(np.sign(a) * np.sign(b) < 0, 0.0, np.copysign(middle, a + b))
