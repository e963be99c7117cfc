"""CLs upper limits: P(data this low | signal s) / P(data this low | no signal) (Read, 2002).

The channels are added up into one, as `gamma_sums` describes. Known rates in several channels are
summed over their outcomes instead, while those are few.
"""

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtri_exp, xlogy

from confdist._numerics.arrays import Array, blocks, distinct
from confdist._numerics.tolerances import TINY
from confdist_toolkit._numerics.outcomes import likely_top, negative_binomial_chance
from confdist_toolkit._numerics.special_functions import log_sum
from confdist_toolkit.counting.channels import Channels
from confdist_toolkit.counting.gamma_sums import Gammas, score_of_fewer, weighted

#: With more outcomes than this, channels of known rates are added up like the others.
MAX_OUTCOMES = 300_000
#: With more events than this, the saddlepoint takes over from an exact sum.
MAX_EVENTS = 300
#: Two likelihood ratios that agree this closely are tied.
_TIED = 1e-10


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
    """log CLs, with the weighted sum taken for one count. An upper limit allows for one more."""
    events, *rates = weighted(model.split(y), model.t, model.u, s)
    unit = events.plus_one().pooled().scale
    events, background, signal = (part.pooled(unit) for part in (events.plus_one(), *rates))
    with_signal, without = (
        _log_chance_of_fewer(events, background, signal._replace(mean=mean))
        for mean in (signal.mean, 0 * signal.mean)
    )
    return np.where(signal.mean[:, 0] > 0, with_signal - without, 0)


def _log_chance_of_fewer(*sums: Gammas) -> Array:
    """The log chance of fewer events, where each sum is one gamma and the events' scale is 1."""
    found, few = np.empty(len(sums[0].mean)), sums[0].mean[:, 0].round(6) <= MAX_EVENTS
    for rows, method in (few, _by_sum), (~few, lambda *some: log_ndtr(score_of_fewer(*some))):
        if rows.any():
            found[rows] = method(*(Gammas(mean[rows], scale[rows]) for mean, scale in sums))
    return found


def _by_sum(events: Gammas, background: Gammas, signal: Gammas) -> Array:
    """Exact for whole numbers of events, and interpolated between them."""
    whole = np.maximum(events.mean, 1).astype(int)
    counts = np.arange(whole.max() + 1)
    of_background, of_signal = (
        negative_binomial_chance(counts, np.maximum(mean / scale, TINY), scale)
        for mean, scale in (background, signal)
    )
    at_most = np.logaddexp.accumulate(of_background, axis=1)
    room = whole - counts - np.array([1, 0])[:, None, None]
    terms = of_signal + np.take_along_axis(at_most[None], room.clip(0), axis=2)
    below, above = log_sum(np.where(room >= 0, terms, -np.inf), axis=2)
    return below + np.maximum(events.mean - whole, 0)[:, 0] * (above - below)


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
