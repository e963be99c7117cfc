"""The exact posterior of the signal, under flat priors on it and on every measured rate.

Given the subsidiary counts, a channel's signal and background events are each negative binomial,
or Poisson where the rate is known. Their sum gives the density, and one integral is left.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, ndtri_exp, roots_sh_legendre, xlogy

from confdist._numerics.arrays import IN_CACHE, Array, Mask, blocks, pick
from confdist_toolkit._numerics.special_functions import LOST, log_sum
from confdist_toolkit.counting.channels import Channels

#: A longer sum over signal events keeps `_END_TERMS` at each end, and integrates between them.
_MOST_TERMS, _END_TERMS = 200, 8
#: The width is the first of these multiples of the signal at which the log density falls this far.
_OFFSETS, _FALL = np.append(0, 2.0 ** np.arange(-28, 8)), 1.5

_NODES, _WEIGHTS = roots_sh_legendre(48)
_SPLITS, _SPLIT_WEIGHTS = roots_sh_legendre(_MOST_TERMS - 2 * _END_TERMS)


class FlatPosteriors:
    """The posterior of each row of `y`."""

    def __init__(self, model: Channels, y: Array) -> None:
        self.model, self.y = model, y
        counts, measured = model.split(y)[2], model.acceptance.exposure is not None
        # The density falls off as s to the power of −decay.
        self.decay = (counts + 1).sum(axis=1) if measured else np.full(1, np.inf)
        # The profile likelihood shows where the posterior lies, and roughly how wide it is.
        with_prior = y + (np.arange(y.shape[1]) >= model.count)
        self.centre = model.best_signal(with_prior)
        offsets = np.outer(self.centre + model.rough_signal(y), _OFFSETS)
        heights = model.profile(self.centre[:, None] + offsets, with_prior)
        heights[:, -1] = -np.inf
        beyond = (heights < heights[:, :1] - _FALL).argmax(axis=1)
        self.width = offsets[np.arange(len(y)), beyond]
        self._log_total = np.logaddexp(*(self._tail(self.centre, side) for side in (-1, 1)))

    def scores(self, x: Array) -> Array:
        """The normal score at x, from whichever tail lies away from the bulk. NaN if improper."""
        x = np.broadcast_to(x, max(len(x), len(self.y)))
        side = np.where(x < self.centre + self.width / 4, -1, 1)
        score = -side * ndtri_exp(np.minimum(self._tail(x, side) - self._log_total, 0))
        return np.where(self.decay > 1, np.where(x > 0, score, -np.inf), np.nan)

    def _tail(self, x: Array, side: Array | int) -> Array:
        """The log mass on one side of x, by Gauss's rule in v, where s = x ± width · v/(1 − v)."""
        # Away from the centre a tail first steepens, and on the right then follows its power law.
        distance = np.abs(x - self.centre)
        right = self.width / (1 + distance / self.width) + 2 * distance / self.decay
        left = self.width / (1 + distance / self.width / 4)
        # A stretch narrower than 1e-9 of x would not divide into distinct nodes.
        width = np.where(side > 0, np.maximum(right, 1e-9 * x), left)
        top = np.where(side > 0, 1, x / (x + width))
        v = top * _NODES[:, None]
        s = x + side * width * v / (1 - v)
        terms = int(min(self.y[:, : self.model.count].max() + 1, _MOST_TERMS))
        parts = blocks(len(x), len(s) * self.model.count * terms, 2 * IN_CACHE)
        log_density = np.hstack([self._log_density(s[:, at], pick(self.y, at)) for at in parts])
        log_weights = np.log(top * width * _WEIGHTS[:, None] / (1 - v) ** 2)
        return log_sum(log_density + log_weights, axis=0)

    def _log_density(self, s: Array, y: Array) -> Array:
        """`s` has a column for each row of `y`. Within, the axes are m, row, channel and point."""
        n, b, epsilon = (part[:, :, None] for part in self.model.split(y))
        t, u = self.model.background.exposure, self.model.acceptance.exposure
        s = np.ascontiguousarray(s.T)[:, None]
        if u is None:
            log_rate, log_none = np.log(epsilon * s), -epsilon * s
        else:
            log_rate = -np.log1p(u[:, None] / s)
            log_none = -(epsilon + 1) * np.log1p(s / u[:, None])
        # No signal at all has the weight 1 even at a rate of 0.
        log_rate = np.maximum(log_rate, -(np.finfo(float).max ** 0.5))

        def log_term(m: Array) -> Array:
            """The weight of m of a channel's events being signal."""
            rest = np.maximum(n - m, 0)
            ways = -gammaln(m + 1) - gammaln(rest + 1)
            if u is not None:
                ways += gammaln(epsilon + 1 + m)
            if t is None:
                ways += xlogy(rest, b)
            else:
                ways += gammaln(b + 1 + rest) - rest * np.log1p(t[:, None])
            return np.where(m <= n, ways, -np.inf) + m * log_rate

        if n.max() < _MOST_TERMS:
            terms = log_term(np.arange(n.max() + 1).reshape(-1, 1, 1, 1))
        else:
            most = np.broadcast_to(n, log_rate.shape)
            m, weights = _summation_rule(*_window(log_term, most * (t is None) * (b == 0), most))
            terms = log_term(m) + np.log(weights)
        return (log_sum(terms, axis=0) + log_none).sum(axis=1).T


def _summation_rule(low: Array, high: Array) -> tuple[Array, Array]:
    """Points and weights for a sum over m. The middle of a long run is smooth, so an integral."""
    each, splits, shares = (
        part.reshape(-1, 1, 1, 1) for part in (np.arange(_MOST_TERMS), _SPLITS, _SPLIT_WEIGHTS)
    )
    span, ends = high - low + 1 - 2 * _END_TERMS, each[:_END_TERMS]
    # The cosine crowds the points towards both ends, where a small count makes the terms steep.
    middle = low + _END_TERMS - 0.5 + span * (1 - np.cos(np.pi * splits)) / 2
    points = np.concatenate([low + ends, high - ends, middle])
    weights = np.ones(points.shape)
    weights[2 * _END_TERMS :] = span * np.pi / 2 * np.sin(np.pi * splits) * shares
    long = high - low >= _MOST_TERMS
    return np.where(long, points, low + each), np.where(long, weights, 1)


def _window(log_term: Callable[[Array], Array], least: Array, most: Array) -> tuple[Array, Array]:
    """The range of m outside which the terms, which have one peak, are negligible."""

    def first(is_past: Callable[[Array], Mask], low: Array, high: Array) -> Array:
        while (low < high).any():
            middle = (low + high) // 2
            past = is_past(middle) | (low >= high)
            low, high = np.where(past, low, middle + 1), np.where(past, middle, high)
        return low

    peak = first(lambda m: log_term(m + 1) <= log_term(m), least, most)
    floor = log_term(peak) - LOST
    low = first(lambda m: log_term(m) > floor, least, peak)
    return low, first(lambda m: log_term(m + 1) <= floor, peak, most)
