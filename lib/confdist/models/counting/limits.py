"""CLs upper limits: P(data this low | signal s) / P(data this low | no signal).

Known rates give exact Poisson tails. With measured ones, the limit is a quantile of the exact
posterior under a prior flat in s and in the *total* background and acceptance. For one channel
that is CLs itself, with the Poisson tails averaged over the measured rates. For several it keeps
its coverage where a continuity-corrected r* does not: under deficits, and with zero counts.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from scipy.special import gammaln, logsumexp, ndtri_exp, xlogy

from confdist._numerics.arrays import Array, Mask
from confdist.distribution import Distribution
from confdist.likelihood.curve import Curve
from confdist.likelihood.profile import Profile
from confdist.models.counting.channels import Channels, Rate
from confdist.models.counting.flat_posterior import ExactPosterior, FlatPosteriors

#: With more outcomes than this, the posterior takes over from exact sums.
MAX_OUTCOMES = 300_000


class _TooManyOutcomesError(Exception):
    pass


def upper_limit(model: Channels, profile: Profile, level: float) -> float:
    if _blind(model, model.y[None])[0]:
        return np.inf
    if not model.exposure.size:
        model, _ = _merged(model, model.y[None])
        if model.count > 1:
            with suppress(_TooManyOutcomesError):
                return float(_ExactCLs(model).ppf(level))
    limit = ExactPosterior(model, extra=1 / model.count).ppf(level)
    if _unseen(model, model.y[None])[0]:
        limit = max(limit, Curve(profile, method="r").ppf(level))
    return float(limit)


def cls_scores(model: Channels, profile: Profile, signal: Array) -> Array:
    """The normal score of 1 − CLs(signal), for each of the profile's data sets."""
    y = profile.y
    if not model.exposure.size:
        model, y = _merged(model, y)
        if model.count > 1:
            distinct, copies = np.unique(y, axis=0, return_inverse=True)
            with suppress(_TooManyOutcomesError):
                return np.array([_exact_score(model, row, signal[0]) for row in distinct])[copies]
    scores = FlatPosteriors(model, y, extra=1 / model.count).scores(signal)
    if (rows := np.flatnonzero(_unseen(model, y))).size:
        scores[rows] = np.fmin(scores[rows], -profile.take(rows).at(signal).r)
    return np.where(_blind(model, y), -np.inf, scores)


def _unseen(model: Channels, y: Array) -> Mask:
    """Whether some acceptance count is 0.

    The posterior then takes that channel's events for background, and with many such channels
    it undercovers. The limit by r does not, so it serves as a floor.
    """
    return (model.split(y)[2].min(axis=1) == 0) & (model.acceptance.exposure is not None)


def _blind(model: Channels, y: Array) -> Mask:
    """Whether the acceptance may be 0 in every channel, which leaves no limit at all."""
    return model.split(y)[2].sum(axis=1) == 0


def _merged(model: Channels, y: Array) -> tuple[Channels, Array]:
    """Add up channels with one ratio of known signal to background, which loses nothing."""
    b, epsilon = model.background.values, model.acceptance.values
    used = epsilon > 0
    _, group = np.unique(np.log(b[used] / epsilon[used]).round(10), return_inverse=True)
    totals = np.eye(group.max() + 1)[group]
    rates = Rate(b[used] @ totals), Rate(epsilon[used] @ totals)
    return Channels(model.y[used] @ totals, *rates), y[:, used] @ totals


def _exact_score(model: Channels, events: Array, signal: float) -> float:
    """Sum over all outcomes whose likelihood ratio favours the signal no more than `events` do."""
    if signal <= 0:
        return -np.inf
    b = np.maximum(model.background.values, 1e-280)
    means = np.array([model.acceptance.values * signal + b, b])
    weights = np.log1p(model.acceptance.values * signal / b)
    room, log_chances = np.array([weights @ events * (1 + 1e-12)]), np.zeros((2, 1))
    for k in np.argsort(-weights):
        most = means[0, k] + events[k] + 10 * np.sqrt(means[0, k]) + 20
        choices = np.minimum(room / weights[k], most).astype(np.int64) + 1
        if choices.sum() > MAX_OUTCOMES:
            raise _TooManyOutcomesError
        parent = np.repeat(np.arange(len(room)), choices)
        n = np.arange(len(parent)) - (np.cumsum(choices) - choices)[parent]
        counts, mean = np.arange(choices.max()), means[:, k, None]
        log_pmf = xlogy(counts, mean) - mean - gammaln(counts + 1)
        room = np.maximum(room[parent] - n * weights[k], 0)
        log_chances = log_chances[:, parent] + log_pmf[:, n]
    with_signal, without = logsumexp(log_chances, axis=1)
    return float(-ndtri_exp(min(with_signal - without, 0)))


class _ExactCLs(Distribution):
    def __init__(self, model: Channels) -> None:
        centre, scale = model.coordinates.values(model.start)[0], model.coordinates.basis[0, 0]
        super().__init__(method="CLs", center=centre, scale=scale, support=(0, np.inf))
        self._model = model

    def _score(self, x: Array) -> Array:
        return np.array([_exact_score(self._model, self._model.y, signal) for signal in x])
