"""CLs upper limits: P(data this low | signal s) / P(data this low | no signal) (Read, 2002).

The channels are added up into one. A measured rate is then averaged over the gamma distribution
that its count gives it, so that with one such rate each tail is an exact conditional p-value.
Known rates in several channels are summed over their outcomes instead, while those are few.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, gammaln, log_ndtr, ndtri_exp, xlogy

from confdist._numerics.arrays import Array, Rows, blocks, distinct
from confdist._numerics.tolerances import TINY
from confdist_toolkit._numerics.outcomes import likely_top
from confdist_toolkit._numerics.saddlepoint import score_below_zero
from confdist_toolkit._numerics.special_functions import log_sum
from confdist_toolkit.calibration import ALIKE_LEVEL
from confdist_toolkit.counting.channels import Channels

#: With more outcomes than this, channels of known rates are added up like the others.
MAX_OUTCOMES = 300_000
#: With more events than this, the saddlepoint takes over from an exact sum.
MAX_EVENTS = 300
#: Two likelihood ratios that agree this closely are tied.
_TIED = 1e-10


class GammaLaw(NamedTuple):
    """A gamma distribution for each data set. Its variance is `mean` times `scale`."""

    mean: Array
    scale: Array

    @classmethod
    def of_sum(cls, counts: Array, weights: Array, *, known: bool = False) -> GammaLaw:
        """With the mean and variance of a weighted sum of Poisson counts (Fay and Feuer, 1997)."""
        mean, variance = (counts * weights).sum(axis=1), (counts * weights**2).sum(axis=1)
        return cls(mean, np.fmax(variance / mean * (not known), TINY))

    def log_chances(self, size: int) -> Array:
        """Those of a Poisson count with such a mean being 0, 1, …, `size` − 1."""
        mean, scale, k = self.mean[:, None], self.scale[:, None], np.arange(size - 1)
        ratios = (mean + np.where(mean > 0, k * scale, 0)) / ((k + 1) * (1 + scale))
        return np.hstack([-mean * np.log1p(scale) / scale, np.log(ratios)]).cumsum(axis=1)


def limit_scores(model: Channels, y: Array, signal: Array) -> Array:
    """The normal score of 1 − CLs, for data sets `y` and signals, of which either may be one."""
    count = max(len(y), len(signal))
    y, signal = np.broadcast_to(y, (count, y.shape[1])), np.broadcast_to(signal, count)
    log_cls = np.full(count, np.nan)
    if not model.exposure.size and model.count > 1:
        rows, copies = distinct(np.column_stack([y, signal]))
        log_cls = np.array([_enumerated(model, y[row], signal[row]) for row in rows])[copies]
    left = np.flatnonzero(np.isnan(log_cls))
    for block in blocks(len(left), MAX_EVENTS + y.shape[1]):
        rows = left[block]
        log_cls[rows] = _added_up(model, y[rows], signal[rows, None])
    return np.where(signal > 0, -ndtri_exp(np.minimum(log_cls, 0)), -np.inf)


def _added_up(model: Channels, y: Array, s: Array) -> Array:
    """log CLs for the weighted sum of the channels that tests the signal s best.

    Weights from noisy subsidiary counts would favour the channels whose counts were lucky. So a
    count is weighted as if it were one less. Since E[z f(z − 1)] = E[z] E[f(z)] for a Poisson z,
    the events' sum then has just the mean that the rates' sums estimate.
    """
    (n, b, epsilon), t, u = model.split(y), model.background.exposure, model.acceptance.exposure
    (b_rate, b_less), (rate, less) = _shrunk(b, t), _shrunk(epsilon, u)
    per_b, per_epsilon = (0 if exposure is None else 1 / exposure for exposure in (t, u))

    def weights(b: Array, epsilon: Array) -> Array:
        """A channel's acceptance, over the variance of its events less their estimated mean."""
        return epsilon / (b * (1 + per_b) + s * epsilon * (1 + s * per_epsilon) + TINY)

    w = weights(b_rate, rate)
    # As for one Poisson count, an upper limit allows for one more event. It has the top weight.
    events = GammaLaw.of_sum(np.column_stack([n, np.ones(len(n))]), np.c_[w, w.max(axis=1)])
    unit = 1 / events.scale[:, None]
    background = GammaLaw.of_sum(
        b, weights(b_less, rate) * unit / (1 if t is None else t), known=t is None
    )
    signal = GammaLaw.of_sum(
        epsilon, s * weights(b_rate, less) * unit / (1 if u is None else u), known=u is None
    )
    with_signal, without = (
        _log_chance_of_fewer(events.mean / events.scale, background, part)
        for part in (signal, GammaLaw(0 * signal.mean, 0 * signal.scale + TINY))
    )
    return np.where(signal.mean > 0, with_signal - without, 0)


def _shrunk(counts: Array, exposure: Array | None) -> tuple[Array, Array]:
    """Rates that are pulled towards their pooled value, and the same from one count less."""
    if exposure is None:
        return counts, counts
    total = counts.sum(axis=1, keepdims=True)
    pooled = np.maximum(total, 1) / exposure.sum()
    expected = pooled * exposure
    excess = np.square(counts - expected) @ (1 / exposure)[:, None] / pooled
    excess -= chdtri(max(len(exposure) - 1, 1), ALIKE_LEVEL)
    # The rates' squared coefficient of variation, as far as the counts prove one.
    spread = np.maximum(excess, 0) / np.maximum(total, 1)
    rates = pooled / (1 + spread * expected)
    return rates * (1 + spread * counts), rates * (1 + spread * np.maximum(counts - 1, 0))


def _log_chance_of_fewer(events: Array, background: GammaLaw, signal: GammaLaw) -> Array:
    """log P(N < `events`), for a Poisson N whose mean is the sum of two gammas."""
    found, few = np.empty(len(events)), events.round(6) <= MAX_EVENTS
    for rows, method in (few, _by_sum), (~few, _by_saddlepoint):
        if rows.any():
            parts = (GammaLaw(part.mean[rows], part.scale[rows]) for part in (background, signal))
            found[rows] = method(events[rows], *parts)
    return found


def _by_sum(events: Array, background: GammaLaw, signal: GammaLaw) -> Array:
    """Exact for whole numbers of events, and interpolated between them."""
    whole = np.maximum(events, 1).astype(int)
    size = whole.max() + 1
    at_most = np.logaddexp.accumulate(background.log_chances(size), axis=1)
    room = whole[:, None] - np.arange(size) - np.array([1, 0])[:, None, None]
    terms = signal.log_chances(size) + np.take_along_axis(at_most[None], room.clip(0), axis=2)
    below, above = log_sum(np.where(room >= 0, terms, -np.inf), axis=2)
    return below + np.maximum(events - whole, 0) * (above - below)


def _by_saddlepoint(events: Array, background: GammaLaw, signal: GammaLaw) -> Array:
    """Fewer than n events come just when a gamma with shape n exceeds their mean."""
    means = np.array([-events, background.mean, signal.mean])
    scales = np.array([-np.ones(len(events)), background.scale, signal.scale])

    def cumulants(t: Array, rows: Rows) -> tuple[Array, Array, Array]:
        mean, scale = means[:, rows], scales[:, rows]
        rest = np.maximum(1 - scale * t, TINY)
        value = -(mean / scale * np.log1p(-scale * t)).sum(axis=0)
        return value, (mean / rest).sum(axis=0), (mean * scale / rest**2).sum(axis=0)

    high = np.minimum(1 / scales.max(axis=0), events / np.maximum(means[1:].sum(axis=0), TINY))
    return log_ndtr(score_below_zero(cumulants, -np.ones(len(events)), high, None))


def _enumerated(model: Channels, events: Array, signal: float) -> float:
    """log CLs over the outcomes that favour the signal no more than `events`; NaN if too many."""
    if signal <= 0:
        return 0.0
    used = model.acceptance.values > 0
    b, epsilon = np.maximum(model.background.values[used], TINY), model.acceptance.values[used]
    # Channels with one ratio of signal to background are added up, which loses nothing.
    group = np.unique(np.round(np.log(b / epsilon) / _TIED), return_inverse=True)[1]
    b, epsilon, events = np.array([b, epsilon, events[used]]) @ np.eye(group.max() + 1)[group]
    means, weights = np.array([epsilon * signal + b, b]), np.log1p(epsilon * signal / b)
    room, log_chances = np.array([weights @ events * (1 + _TIED)]), np.zeros((2, 1))
    for k in np.argsort(-weights):
        most = np.minimum(room / weights[k], events[k] + likely_top(means[0, k]))
        if np.floor(most + 1).sum() > MAX_OUTCOMES:
            return np.nan
        choices = most.astype(int) + 1
        parent = np.repeat(np.arange(len(room)), choices)
        n = np.arange(len(parent)) - (np.cumsum(choices) - choices)[parent]
        counts, mean = np.arange(choices.max()), means[:, k, None]
        log_pmf = xlogy(counts, mean) - mean - gammaln(counts + 1)
        room = np.maximum(room[parent] - n * weights[k], 0)
        log_chances = log_chances[:, parent] + log_pmf[:, n]
    with_signal, without = log_sum(log_chances, axis=1)
    return float(with_signal - without)
