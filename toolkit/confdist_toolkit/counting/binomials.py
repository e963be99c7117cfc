"""The model of one or two binomial samples, and their most likely risks under a constraint.

A risk may be 0 or 1. A row of `y` holds the events and non-events of each sample in turn.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from confdist._numerics.arrays import BLOCK, Array, Function, Mask, Rows, distinct
from confdist._numerics.newton import Optimum
from confdist._numerics.roots import find_roots
from confdist._numerics.tolerances import HUGE
from confdist.inputs.checks import check_choice
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Curved, Interest, Linear, Ratio
from confdist.likelihood.probing import evident_bounds
from confdist_toolkit._numerics.lattice import LatticeLaw, Support, convolve
from confdist_toolkit._numerics.outcomes import binomial_chances, likely_counts
from confdist_toolkit.extensions.direct import LEVEL, Cells, only
from confdist_toolkit.extensions.exact import ExactLaw

#: Tables with more possible counts than this in all are left to r*, whose error is then negligible.
MAX_COUNTS = 50_000
#: A risk this near 0 or 1 stands in for it, so that logs and ratios of risks stay finite.
INSIDE = 2.0**-50
#: A line that misses the square by no more than this still touches it.
_TOUCHING = 1e-12


class Binomials(Cells):
    """The cells are each sample's successes and failures. θ is the risks, each rescaled."""

    edge_values = (0.0, 1.0)
    flat_is_proper = prefers_exact = True
    impossible = "a true probability is not between 0 and 1"

    def __init__(self, successes: Array, trials: Array, names: tuple[str, ...]) -> None:
        self.trials = trials
        self.y = self._cells(successes[None])[0]
        shrunk = (successes + 0.5) / (trials + 1)
        # A power of 2 keeps probabilities of exactly 0 and 1 exact.
        self.unit = 2.0 ** np.round(np.log2(shrunk * (1 - shrunk) / trials) / 2)
        self.coordinates = Coordinates(names, np.zeros(len(names)), np.diag(self.unit))
        self.start, self.box = shrunk / self.unit, np.outer([0, 1], 1 / self.unit)

    def means(self, theta: Array) -> Array:
        p = theta * self.unit
        return (np.stack([p, 1 - p], axis=2) * self.trials[:, None]).reshape(len(p), -1)

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        n, p = self.trials.astype(np.int64), self._risks(theta)
        return self._cells(rng.binomial(n, p, (size, len(n))).astype(float))

    def outcomes(self, theta: Array, most: int) -> tuple[Array, Array] | None:
        n, p = self.trials, self._risks(theta.reshape(1, -1))[0]
        found = likely_counts(n * p, lambda k, i: binomial_chances(k, n[i], p[i]), most, n)
        return found and (self._cells(found[0]), found[1])

    def best(self, y: Array) -> Array:
        return (y[:, ::2] / self.trials).clip(INSIDE, 1 - INSIDE) / self.unit

    def best_at(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        return np.broadcast_to(interest.nearest(self.start[None], psi), (max(len(y), len(psi)), 1))

    def on_edge(self, theta: Array, interest: Interest | None) -> Mask:
        return np.abs(theta * self.unit - 0.5).max(axis=1) >= 0.5 - INSIDE

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        for i, trials in enumerate(self.trials):
            if only(interest, i):
                chances = partial(binomial_chances, y[:, 2 * i], trials)
                return ExactLaw.linear(interest, interest.top[i] / self.unit[i], chances)
        return None

    def describe_edge(self, names: str) -> str:
        return f"With no successes or no failures, the estimate of {names} is on a boundary."

    def _cells(self, successes: Array) -> Array:
        return np.stack([successes, self.trials - successes], axis=2).reshape(len(successes), -1)

    def _risks(self, theta: Array) -> Array:
        return (self.true_means(theta)[:, ::2] / self.trials).clip(0, 1)


class TwoBinomials(Binomials):
    """Adds the "difference", "ratio" and "odds_ratio" of two risks."""

    def __init__(self, successes: Array, trials: Array) -> None:
        super().__init__(successes, trials, ("p1", "p2"))
        first, second = np.diag(self.unit) @ np.eye(2, 3)
        self.named: dict[str, Interest] = {
            "difference": Linear("difference", first - second, support=(-1.0, 1.0)),
            "ratio": Ratio("ratio", first, second, (0.0, np.inf)),
            "odds_ratio": OddsRatio("odds_ratio", self._odds_ratio, (0.0, np.inf)),
        }

    def parameter(self, name: str) -> Interest:
        check_choice("parameter", name, [*self.coordinates.names, *self.named])
        return self.named.get(name) or super().parameter(name)

    def bounded(self, interest: Interest) -> Interest:
        """Recognise the odds ratio or its log, or else note which of −1, 0 and 1 are bounds."""
        if isinstance(interest, Linear):
            return super().bounded(interest)
        theta = square_grid(self.start * self.unit).reshape(-1, 2) / self.unit
        values, odds = interest.value(theta), self._odds_ratio(theta)
        if isinstance(interest, Curved) and np.allclose(values, odds, atol=0):
            return OddsRatio(interest.name, interest.function, (0.0, np.inf))
        if isinstance(interest, Curved) and np.allclose(values, np.log(odds)):
            return OddsRatio(interest.name, interest.function)
        # A probed ratio is too rough to be trusted in the corner where it is 0/0.
        values = values[np.abs(theta * self.unit - 0.5).max(axis=1) < 0.5 - _TOUCHING**0.5]
        return replace(interest, support=evident_bounds(values))  # type: ignore[type-var]

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        if isinstance(interest, OddsRatio):
            law = tables_law(y[:, None])
            return ExactLaw(lambda psi: law.log_chances(interest.chart.inverse(psi)), law.sizes > 0)
        return super().exact_law(interest, y)

    def best_at(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        if isinstance(interest, OddsRatio):
            return best_at_odds_ratio(y, np.exp(interest.chart.inverse(psi))) / self.unit
        if isinstance(interest, Linear):
            line = interest.top - np.outer(interest.chart.inverse(psi), [0, 0, 1])
        elif isinstance(interest, Ratio):
            line = interest.plane(psi)
        else:
            return None
        return best_on_line(y, line / np.append(self.unit, 1)) / self.unit

    def search(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """Newton's method, from the best of many points on each level curve."""
        count = max(len(y), len(psi))
        cells, levels = np.broadcast_to(y, (count, 4)), np.broadcast_to(psi, count)
        grid, theta = square_grid(self.y[::2] / self.trials), np.full((count, 2), np.nan)
        for level in np.unique(psi):
            if len(points := crossings(interest.value, level, grid / self.unit)):
                logliks = cells[levels == level] @ np.log(self.means(points)).T
                theta[levels == level] = points[logliks.argmax(axis=1)]
        # The estimate stands in for any risk of 0 or 1, so it also has the levels between the two.
        best, exact = self.best(cells), cells[:, ::2] / self.trials / self.unit
        corners = [interest.value(np.where(which, exact, best)) for which in np.ndindex(2, 2)]
        between = (np.fmin.reduce(corners) <= levels) & (levels <= np.fmax.reduce(corners))
        return self.polish(y, np.where(between[:, None], best, theta), interest, psi)

    def _odds_ratio(self, theta: Array) -> Array:
        p = theta * self.unit
        return p[..., 0] * (1 - p[..., 1]) / (p[..., 1] * (1 - p[..., 0]))


class OddsRatio(Curved):
    """The odds ratio or its log. Either way, its chart is the log odds ratio."""

    def rivals(self, theta: Array, information: Array, edge: Array) -> None:
        """Each level set has one peak."""


def tables_law(y: Array) -> LatticeLaw:
    """The law of the first samples' total, given every table's margins (Cornfield, 1956).

    The axes of `y` are data set, table and cell. The tables' sample sizes are the same in each set.
    """
    first, second = y[0].reshape(-1, 2, 2).sum(axis=2).T[:, :, None]
    margins, totals = y[..., 0] + y[..., 2], y[..., 0].sum(axis=1)
    rows, index = distinct(np.column_stack([margins, totals]))

    def law(observed: float, events: Array) -> Support | None:
        least, most = np.maximum(events - second, 0), np.minimum(events, first)
        if (most - least).sum() > MAX_COUNTS or (most - least).max() * len(most) > BLOCK:
            return None
        a = least + np.arange((most - least).max() + 1)
        # Each count's number of ways over the last's, whose logs cost far less than log factorials.
        ratios = (first - a + 1) * (events - a + 1) / (a * (second - events + a))
        ways = np.log(np.where((least < a) & (a <= most), ratios, 1)).cumsum(axis=1)
        return convolve(np.where(a <= most, ways, -np.inf), observed - least.sum())

    return LatticeLaw([law(totals[row], margins[row, :, None]) for row in rows], index)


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

    def falling_slope(free: Array, rows: Rows) -> Array:
        tied, cells = (level[rows] + slope[rows] * free).clip(0, 1), counts[:, rows]
        pulls = np.where(cells > 0, cells / np.abs([tied, 1 - tied, free, 1 - free]), 0)
        through_tied = np.where(slope[rows] == 0, 0, slope[rows] * (pulls[1] - pulls[0]))
        return through_tied + pulls[3] - pulls[2]

    exits, rows = np.array([-level, 1 - level]) / slope, np.arange(count)
    low = np.fmax(exits.min(axis=0), 0).clip(0, 1)
    high = np.fmin(exits.max(axis=0), 1).clip(low, 1)
    ends = np.where(low < high, [falling_slope(low, rows), falling_slope(high, rows)], 0)
    free = find_roots(falling_slope, low, high, *ends, ftol=LEVEL)
    tied = level + slope * free
    found = np.where(swap, [free, tied], [tied, free]).clip(0, 1)
    return np.where(np.abs(tied - 0.5) < 0.5 + _TOUCHING, found, np.nan).T


def best_at_odds_ratio(y: Array, odds_ratio: Array) -> Array:
    """The risks with that odds ratio. They keep the total of events, which gives a quadratic."""
    psi = odds_ratio.clip(1 / HUGE, HUGE)
    first, second, events = y[:, 0] + y[:, 1], y[:, 2] + y[:, 3], y[:, 0] + y[:, 2]

    def risk(own: Array, other: Array, against: Array) -> Array:
        square, linear = own * (against - 1), (other - events) * against + own + events
        root = np.sqrt(np.maximum(linear**2 + 4 * square * events, 0))
        return np.where(linear > 0, 2 * events / (linear + root), (root - linear) / (2 * square))

    return np.column_stack([risk(first, second, 1 / psi), risk(second, first, psi)]).clip(0, 1)


def crossings(function: Function, level: float, grid: Array) -> Array:
    """The points on a square grid's lines, its edges among them, where a function has a level."""
    lines = np.concatenate([grid, grid.swapaxes(0, 1)])
    gaps = function(lines.reshape(-1, 2)).reshape(lines.shape[:2]) - level
    turns = np.diff(np.sign(gaps))
    line, place = np.nonzero(np.abs(turns) > 0)
    start, step, sign = lines[line, place], np.diff(lines, axis=1)[line, place], turns[line, place]
    ends = sign * gaps[line, [place, place + 1]]

    def miss(share: Array, rows: Rows) -> Array:
        return sign[rows] * (function(start[rows] + share[:, None] * step[rows]) - level)

    points = start + find_roots(miss, 0, 1, *ends, ftol=_TOUCHING * abs(level))[:, None] * step
    # A function can also change sign at a pole, where it is further off than at the ends.
    return points[np.abs(sign * (function(points) - level)) <= np.abs(ends).max(axis=0)]


def square_grid(marks: Array) -> Array:
    """Pairs of risks, of shape (lines, lines, 2), that include `marks` and crowd to the edges."""
    # With 61 lines, Newton's method can finish from the best crossing.
    logits = np.sinh(np.linspace(-1, 1, 61) * np.arcsinh(-np.log(INSIDE) + 1))
    risks = np.unique(np.append(expit(logits), marks).clip(INSIDE, 1 - INSIDE))
    return np.stack(np.meshgrid(risks, risks, indexing="ij"), axis=2)
