"""Tests of a common effect in 2×2 tables. The axes of `y` are data set, table and cell."""

import numpy as np
from scipy.special import log_ndtr

from confdist._numerics.arrays import Array, Rows, blocks, pick
from confdist._numerics.tolerances import MAX_EXPONENT
from confdist_toolkit._numerics.saddlepoint import score_below_zero
from confdist_toolkit.counting.binomials import best_at_odds_ratio, best_on_line, tables_law
from confdist_toolkit.extensions.continuity import tail_score

#: Ratios of 0 and ∞ are taken as this and its inverse.
_HUGE = 1e30
#: The furthest tilt, in steps of the statistic. Its tail there is below 1e-80.
_FAR = 200.0
#: About how many working arrays of the tables' size the saddlepoint holds at once.
_COPIES = 10


class CommonTest:
    """The exact test of an odds ratio where that is in reach, and else a saddlepoint's."""

    def __init__(self, measure: str, y: Array) -> None:
        self.measure, self.y = measure, y
        self.law = tables_law(y) if measure == "odds_ratio" else None
        self.exact = self.law.sizes > 0 if self.law else np.zeros(len(y), dtype=bool)

    def scores(self, psi: Array, continuity: bool) -> Array:
        """The normal score of H(ψ). There is one data set, or one ψ."""
        psi = np.broadcast_to(psi, max(len(psi), len(self.y)))
        found = self.law.log_chances(np.log(psi)) if self.law else np.empty((3, len(psi)))
        left = np.flatnonzero(np.broadcast_to(~self.exact, len(psi)))
        for block in blocks(len(left), _COPIES * self.y[0].size):
            rows = left[block]
            y = np.broadcast_to(pick(self.y, rows), (len(rows), *self.y.shape[1:]))
            found[:, rows] = _log_chances(*_statistic(self.measure, y, psi[rows]))
        return tail_score(found, continuity)


def inverse_variance(measure: str, y: Array) -> tuple[Array, Array]:
    """The usual pooled estimate and its SE, on the log scale for ratios. It adds ½ at zeros."""
    a, b, c, d = np.moveaxis(y + 0.5 * (y == 0).any(axis=2, keepdims=True), 2, 0)
    p1, p2 = a / (a + b), c / (c + d)
    estimates, variances = {
        "odds_ratio": (np.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d),
        "ratio": (np.log(p1 / p2), (1 - p1) / a + (1 - p2) / c),
        "difference": (p1 - p2, p1 * (1 - p1) / (a + b) + p2 * (1 - p2) / (c + d)),
    }[measure]
    precision = (1 / variances).sum(axis=1)
    return (estimates / variances).sum(axis=1) / precision, precision**-0.5


def constrained_risks(measure: str, y: Array, psi: Array) -> Array:
    """Each table's most likely risks, given a common effect for each data set."""
    cells, each = y.reshape(-1, 4), np.repeat(psi, y.shape[1])
    if measure == "odds_ratio":
        return best_at_odds_ratio(cells, each).reshape(*y.shape[:2], 2)
    slope, shift = (each, 0 * each) if measure == "ratio" else (1 + 0 * each, each)
    line = np.column_stack([np.ones(len(each)), -slope, -shift])
    return best_on_line(cells, line).reshape(*y.shape[:2], 2)


def _statistic(measure: str, y: Array, psi: Array) -> tuple[Array, ...]:
    """A sum of Mantel and Haenszel's (1959) kind, then its terms' trials, risks and weights.

    Its mean is 0 whatever the baseline risks, so their estimates affect only its spread and shape.
    """
    psi = psi if measure == "difference" else psi.clip(1 / _HUGE, _HUGE)
    events, trials = y[..., ::2], y[..., ::2] + y[..., 1::2]
    p = constrained_risks(measure, y, psi)
    if measure == "difference":
        sizes, p = trials, _levelled(p, events, trials, psi)
    elif measure == "ratio":
        sizes = trials * np.column_stack([psi, np.ones(len(psi))])[:, None]
    else:
        sizes = trials * p * (1 - p) + 1 / _HUGE
    weights = sizes[..., ::-1] / sizes.sum(axis=2, keepdims=True) * [1, -1]
    terms = (weights * (events - trials * p)).sum(axis=2)
    if measure == "odds_ratio":
        # This makes each term a multiple of ad − ψbc, whose mean is exactly 0.
        first, second = p[..., 0] * trials[..., 0], p[..., 1] * trials[..., 1]
        divisor = first + trials[..., 1] - second + psi[:, None] * (trials[..., 0] - first + second)
        terms += np.nan_to_num(terms**2 * (1 - psi[:, None]) / divisor)
    # Miettinen and Nurminen's (1985) factor N/(N − 1) allows for each estimated baseline.
    counted = trials / (1 - 1 / trials.sum(axis=2, keepdims=True))
    flat = (part.reshape(len(y), -1) for part in (counted, p, weights))
    return terms.sum(axis=1), *flat


def _levelled(p: Array, events: Array, trials: Array, difference: Array) -> Array:
    """Move the baselines together, until on average they are those of the pooled table.

    With rare events a table's own estimate often stops at 0, so their average is too high.
    """
    shares = 1 / (1 / trials).sum(axis=2, keepdims=True)
    shares /= shares.sum(axis=1, keepdims=True)
    mean, size = (shares * events / trials).sum(axis=1), 1 / (shares**2 / trials).sum(axis=1)
    pooled = (np.stack([mean, 1 - mean], axis=2).clip(0) * size[..., None]).reshape(-1, 1, 4)
    room = 1 - np.abs(difference)[:, None, None]
    own = np.nan_to_num(p.min(axis=2, keepdims=True) / room).clip(0, 1)
    wanted = constrained_risks("difference", pooled, difference).min(axis=2, keepdims=True)
    wanted, average = np.nan_to_num(wanted / room), (shares * own).sum(axis=1, keepdims=True)
    up, down = own * wanted * (1 - average), (1 - own) * (1 - wanted) * average
    moved = np.where(up + down > 0, up / (up + down), wanted)
    return (p + room * (moved - own)).clip(0, 1)


def _log_chances(observed: Array, trials: Array, p: Array, weights: Array) -> Array:
    """Those of a centred, weighted sum of binomials being below, at and above the observed."""
    # Counting the rarer outcome changes nothing but the rounding.
    weights, p = np.where(p > 0.5, -weights, weights), np.minimum(p, 1 - p)
    variances = trials * p * (1 - p) * weights**2
    step = (variances * np.abs(weights)).sum(axis=1) / variances.sum(axis=1)
    cuts, steps = np.append(observed - step / 2, observed + step / 2), np.tile(step, 2)

    def cumulants(t: Array, rows: Rows) -> tuple[Array, Array, Array]:
        n, risk, w = (part[rows % len(p)] for part in (trials, p, weights))
        tilt = np.minimum(w * t[:, None], MAX_EXPONENT)
        growth = risk * np.expm1(tilt)
        tilted, rest = risk * np.exp(tilt) / (1 + growth), (1 - risk) / (1 + growth)
        return (
            (n * (np.log1p(growth) - risk * tilt)).sum(axis=1) - t * cuts[rows],
            (n * w * growth * rest).sum(axis=1) - cuts[rows],
            (n * w**2 * tilted * rest).sum(axis=1),
        )

    scores = score_below_zero(cumulants, -_FAR / steps, _FAR / steps, steps).reshape(2, -1)
    # With no variance, the sum is 0 for certain.
    certain = np.where([observed > 0, observed >= 0], np.inf, -np.inf)
    below, through = np.sort(np.where(step > 0, scores, certain), axis=0)
    outer, inner = log_ndtr(np.where(through > -below, [-through, -below], [below, through]))
    tied = inner + np.log(-np.expm1(np.fmin(outer - inner, 0)))
    return np.array([log_ndtr(below), tied, log_ndtr(-through)])
