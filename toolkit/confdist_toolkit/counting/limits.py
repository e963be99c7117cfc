"""Limits on a signal, from a weighted sum of the channels.

The chance of fewer than n Poisson events is the chance that a gamma variable with shape n exceeds
their mean. A measured rate is averaged over the gamma distribution that its count gives it, so that
with one such rate each tail is an exact conditional p-value. Every tail is therefore the chance
that one sum of gammas exceeds another, and needs neither a fit nor a random draw.

`signal_scores` gives the default interval. `limit_scores` gives CLs (Read, 2002), which is
P(data this low | signal s) / P(data this low | no signal).
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri, gammaln, log_ndtr, ndtri_exp, xlogy

from confdist._numerics.arrays import Array, Rows, blocks, distinct
from confdist._numerics.tolerances import TINY
from confdist_toolkit._numerics.outcomes import likely_top
from confdist_toolkit._numerics.saddlepoint import score_below_zero
from confdist_toolkit._numerics.special_functions import log_sum
from confdist_toolkit.calibration import ALIKE_LEVEL, CHANNEL_VARIATION
from confdist_toolkit.counting.channels import Channels
from confdist_toolkit.extensions.continuity import score_between

#: With more outcomes than this, channels of known rates are added up like the others.
MAX_OUTCOMES = 300_000
#: With more events than this, the saddlepoint takes over from an exact sum.
MAX_EVENTS = 300
#: Two likelihood ratios that agree this closely are tied.
_TIED = 1e-10


class Gammas(NamedTuple):
    """A sum of gamma variables for each data set, with a row for each and a column for each term.

    A term's variance is its `mean` times its `scale`, so a known term has the scale 0.
    """

    mean: Array
    scale: Array

    def plus_one(self) -> Gammas:
        """With one more count, which has the top weight."""
        top = self.scale.max(axis=1, keepdims=True)
        return Gammas(np.hstack([self.mean, top]), np.hstack([self.scale, top]))

    def pooled(self, unit: Array | float = 1.0) -> Gammas:
        """One gamma with the sum's mean and variance (Fay and Feuer, 1997), in a new unit."""
        mean, variance = np.sum([self.mean, self.mean * self.scale], axis=2, keepdims=True)
        return Gammas(mean / unit, np.fmax(variance / mean / unit, TINY))

    def log_chances(self, size: int) -> Array:
        """Those of a Poisson count being 0, 1, …, `size` − 1, if its mean is this one gamma."""
        (mean, scale), k = self, np.arange(size - 1)
        ratios = (mean + np.where(mean > 0, k * scale, 0)) / ((k + 1) * (1 + scale))
        return np.hstack([-mean * np.log1p(scale) / scale, np.log(ratios)]).cumsum(axis=1)


def signal_scores(model: Channels, y: Array, signal: Array, continuity: bool) -> Array:
    """The normal score of H, for data sets `y` and signals, of which either may be one.

    P(N > n) allows for one more event, and P(N ≥ n) for one more of each subsidiary count. A gamma
    grows with its shape, so both fall with each event and rise with each count of background.
    """
    events, *rates = _weighted(model, y, signal[:, None], CHANNEL_VARIATION * (1 - 1 / model.count))
    above = -_score_of_fewer(events.plus_one(), *rates)
    at_least = -_score_of_fewer(events, *(rate.plus_one() for rate in rates))
    return score_between(above, np.where(events.mean.any(axis=1), at_least, np.inf), continuity)


def limit_scores(model: Channels, y: Array, signal: Array) -> Array:
    """The normal score of 1 − CLs. Known rates are summed over their outcomes, if those are few."""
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
    """log CLs, with the weighted sum taken for one count. An upper limit allows for one more."""
    events, *rates = _weighted(model, y, s)
    unit = events.plus_one().pooled().scale
    events, background, signal = (part.pooled(unit) for part in (events.plus_one(), *rates))
    with_signal, without = (
        _log_chance_of_fewer(events, background, signal._replace(mean=mean))
        for mean in (signal.mean, 0 * signal.mean)
    )
    return np.where(signal.mean[:, 0] > 0, with_signal - without, 0)


def _weighted(model: Channels, y: Array, s: Array, spread: Any = None) -> list[Gammas]:
    """The events, the background and the signal s, under the weights that test s best.

    Weights from noisy subsidiary counts would favour the channels whose counts were lucky. So a
    count is weighted as if it were one less. Since E[z f(z − 1)] = E[z] E[f(z)] for a Poisson z,
    the events' sum then has just the mean that the rates' sums estimate.
    """
    (n, b, epsilon), t, u = model.split(y), model.background.exposure, model.acceptance.exposure
    (b_rate, b_less), (rate, less) = _shrunk(b, t, spread), _shrunk(epsilon, u, spread)
    per_b, per_epsilon = (0 if exposure is None else 1 / exposure for exposure in (t, u))

    def weights(b: Array, epsilon: Array) -> Array:
        """A channel's acceptance, over the variance of its events less their estimated mean."""
        return epsilon / (b * (1 + per_b) + s * epsilon * (1 + s * per_epsilon) + TINY)

    parts = [
        (n, weights(b_rate, rate), 1),
        (b if t is None else b / t, weights(b_less, rate), per_b),
        (epsilon if u is None else epsilon / u, s * weights(b_rate, less), per_epsilon),
    ]
    return [Gammas(*np.broadcast_arrays(w * size, w * step, n)[:2]) for size, w, step in parts]


def _shrunk(counts: Array, exposure: Array | None, spread: Any) -> tuple[Array, Array]:
    """Rates that are pulled towards their pooled value, and the same from one count less.

    `spread` is the rates' squared coefficient of variation. If None, it is what the counts prove.
    """
    if exposure is None:
        return counts, counts
    total = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    pooled = total / exposure.sum()
    expected = pooled * exposure
    if spread is None:
        chi2 = np.square(counts - expected) @ (1 / exposure)[:, None] / pooled
        spread = np.maximum(chi2 - chdtri(max(len(exposure) - 1, 1), ALIKE_LEVEL), 0) / total
    rates = pooled / (1 + spread * expected)
    return rates * (1 + spread * counts), rates * (1 + spread * np.maximum(counts - 1, 0))


def _log_chance_of_fewer(events: Gammas, background: Gammas, signal: Gammas) -> Array:
    """The log chance of fewer events, where each sum is one gamma and the events' scale is 1."""
    found, few = np.empty(len(events.mean)), events.mean[:, 0].round(6) <= MAX_EVENTS
    for rows, method in (few, _by_sum), (~few, lambda *sums: log_ndtr(_score_of_fewer(*sums))):
        if rows.any():
            found[rows] = method(
                *(Gammas(m[rows], c[rows]) for m, c in (events, background, signal))
            )
    return found


def _by_sum(events: Gammas, background: Gammas, signal: Gammas) -> Array:
    """Exact for whole numbers of events, and interpolated between them."""
    whole = np.maximum(events.mean, 1).astype(int)
    size = whole.max() + 1
    at_most = np.logaddexp.accumulate(background.log_chances(size), axis=1)
    room = whole - np.arange(size) - np.array([1, 0])[:, None, None]
    terms = signal.log_chances(size) + np.take_along_axis(at_most[None], room.clip(0), axis=2)
    below, above = log_sum(np.where(room >= 0, terms, -np.inf), axis=2)
    return below + np.maximum(events.mean - whole, 0)[:, 0] * (above - below)


def _score_of_fewer(events: Gammas, *rates: Gammas) -> Array:
    """The saddlepoint's normal score of the chance that the events' gammas exceed the rates'."""
    means, scales = np.concatenate([np.negative(events), *rates], axis=2).mT
    scales = np.where(means * scales == 0, TINY, scales)

    def cumulants(t: Array, rows: Rows) -> tuple[Array, Array, Array]:
        mean, scale = means[:, rows], scales[:, rows]
        rest = np.maximum(1 - scale * t, TINY)
        value = -(mean / scale * np.log1p(-scale * t)).sum(axis=0)
        return value, (mean / rest).sum(axis=0), (mean * scale / rest**2).sum(axis=0)

    # The slope of the cumulants is positive beyond the number of events over the rates' sum.
    count = (means / scales).sum(axis=0, where=means < 0)
    high = np.minimum(1 / scales.max(axis=0), count / (means.clip(0).sum(axis=0) + TINY))
    return score_below_zero(cumulants, 1 / scales.min(axis=0), high, None)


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
