"""The most likely risks (p1, p2) of two samples under a constraint, on the closed unit square.

A row of `y` holds the events and non-events of the first sample, then those of the second.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.roots import find_roots
from confdist._numerics.tolerances import HUGE

#: A risk this near 0 or 1 stands in for it, so that logs and ratios of risks stay finite.
INSIDE = 2.0**-50
#: Enough for Newton's method to finish from the best crossing.
_GRID_LINES = 61
_NEIGHBOURS = slice(-1), slice(1, None)
#: A line that misses the square by no more than this still touches it.
ROUNDING = 1e-12
#: The log-likelihood's slope in a risk at which a search stops: under 1e-6 standard errors.
_LEVEL = 1e-6


def best_on_line(y: Array, line: Array) -> Array:
    """The risks with `line` · (p1, p2, 1) = 0, or NaN if there are none.

    Along a line the log-likelihood is concave, so its slope has one root or an end is best.
    """
    count = max(len(y), len(line))
    y, line = np.broadcast_to(y, (count, 4)), np.broadcast_to(line, (count, 3))
    # Search over the risk that moves the more. The other is `level + slope` times it.
    swap = np.abs(line[:, 0]) < np.abs(line[:, 1])
    heavy, light = np.where(swap, line.T[1::-1], line.T[:2])
    level, slope = -line[:, 2] / heavy, -light / heavy
    counts = np.where(swap, y.T[[2, 3, 0, 1]], y.T)

    def falling_score(free: Array, rows: Rows) -> Array:
        tied, cells = (level[rows] + slope[rows] * free).clip(0, 1), counts[:, rows]
        pulls = np.where(cells > 0, cells / np.abs([tied, 1 - tied, free, 1 - free]), 0)
        through_tied = np.where(slope[rows] == 0, 0, slope[rows] * (pulls[1] - pulls[0]))
        return through_tied + pulls[3] - pulls[2]

    exits, rows = np.array([-level, 1 - level]) / slope, np.arange(count)
    low = np.fmax(exits.min(axis=0), 0).clip(0, 1)
    high = np.fmin(exits.max(axis=0), 1).clip(low, 1)
    ends = np.where(low < high, [falling_score(low, rows), falling_score(high, rows)], 0)
    free = find_roots(falling_score, low, high, *ends, ftol=_LEVEL)
    tied = level + slope * free
    found = np.where(swap, [free, tied], [tied, free]).clip(0, 1)
    return np.where(np.abs(tied - 0.5) < 0.5 + ROUNDING, found, np.nan).T


def best_at_odds_ratio(y: Array, odds_ratio: Array) -> Array:
    """The risks with that odds ratio. They keep the total of events, which gives a quadratic."""
    psi = odds_ratio.clip(1 / HUGE, HUGE)
    first, second, events = y[:, 0] + y[:, 1], y[:, 2] + y[:, 3], y[:, 0] + y[:, 2]

    def risk(own: Array, other: Array, against: Array) -> Array:
        square, linear = own * (against - 1), (other - events) * against + own + events
        root = np.sqrt(np.maximum(linear**2 + 4 * square * events, 0))
        return np.where(linear > 0, 2 * events / (linear + root), (root - linear) / (2 * square))

    return np.column_stack([risk(first, second, 1 / psi), risk(second, first, psi)]).clip(0, 1)


def best_on_curve(y: Array, function: Callable[[Array], Array], psi: Array, marks: Array) -> Array:
    """Nearly the best risks at which a function of them is `psi`, or NaN if there are none.

    They are the best of the points where that curve crosses the square's edges, or a grid of
    lines that includes the risks `marks`. The points do not depend on the data.
    """
    count = max(len(y), len(psi))
    y, psi = np.broadcast_to(y, (count, 4)), np.broadcast_to(psi, count)
    grid = square_grid(marks)
    values = function(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    first, last = (np.vstack([*grid[cut], *grid[:, cut]]) for cut in _NEIGHBOURS)
    at_first, at_last = (np.hstack([*values[cut], *values[:, cut]]) for cut in _NEIGHBOURS)

    def crossings(level: float) -> Array:
        crossed = (np.sign(at_first - level) * np.sign(at_last - level) <= 0) & (
            at_first != at_last
        )
        start, step = first[crossed], last[crossed] - first[crossed]
        sign = np.sign(at_last - at_first)[crossed]
        ends = sign * (np.array([at_first[crossed], at_last[crossed]]) - level)

        def miss(share: Array, rows: Rows) -> Array:
            return sign[rows] * (function(start[rows] + share[:, None] * step[rows]) - level)

        share = find_roots(miss, 0, 1, *ends, ftol=ROUNDING * abs(level))
        # A function can also change sign at a pole, where it is further off than at the ends.
        found = np.abs(miss(share, np.arange(len(share)))) <= np.abs(ends).max(axis=0)
        return (start + share[:, None] * step)[found]

    best = np.full((count, 2), np.nan)
    for level in np.unique(psi):
        if len(points := crossings(level)):
            logs = np.log(np.stack([points, 1 - points], axis=2)).reshape(-1, 4)
            best[psi == level] = points[(y[psi == level] @ logs.T).argmax(axis=1)]
    return best


def square_grid(marks: Array) -> Array:
    """Pairs of risks, of shape (lines, lines, 2), that crowd towards the square's edges."""
    logits = np.sinh(np.linspace(-1, 1, _GRID_LINES) * np.arcsinh(-np.log(INSIDE) + 1))
    risks = np.unique(np.append(expit(logits), marks).clip(INSIDE, 1 - INSIDE))
    return np.stack(np.meshgrid(risks, risks, indexing="ij"), axis=2)
