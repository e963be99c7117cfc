"""The exact posterior of the signal, under flat priors on it and on every measured rate.

Given the subsidiary counts, a channel's signal and background events are each negative binomial,
or Poisson where the rate is known. Their sum gives the density, and one integral is left.
"""

import numpy as np
from scipy.special import expit, ndtri_exp, roots_sh_legendre

from confdist._numerics.arrays import IN_CACHE, Array, Function, blocks, pick
from confdist_toolkit._numerics.outcomes import negative_binomial_chance
from confdist_toolkit._numerics.special_functions import LOST, log_sum
from confdist_toolkit.counting.channels import Channels

#: A longer sum over signal events is taken at this many points. See `_stretch`.
_MOST_TERMS = 200
#: The width is the first of these multiples of the signal at which the log density falls this far.
_OFFSETS, _FALL = np.append(0, 2.0 ** np.arange(-28, 8)), 1.5

_NODES, _WEIGHTS = roots_sh_legendre(48)


class FlatPosteriors:
    """The posterior of each row of `y`."""

    def __init__(self, model: Channels, y: Array) -> None:
        self.model, self.y = model, y
        # The density falls off as s to the power of −decay.
        self.decay = (model.split(y)[2] + 1).sum(axis=1)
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
        n, y, z = (part[:, :, None] for part in self.model.split(y))
        scale = np.ascontiguousarray(s.T)[:, None] / self.model.u[:, None]

        def log_term(m: Array) -> Array:
            """The chance of m events of signal and n − m of background."""
            rest = negative_binomial_chance(np.maximum(n - m, 0), y + 1, 1 / self.model.t[:, None])
            return negative_binomial_chance(m, z + 1, scale) + np.where(m <= n, rest, -np.inf)

        m, weights = np.arange(min(n.max() + 1, _MOST_TERMS)).reshape(-1, 1, 1, 1), np.ones(1)
        if n.max() >= _MOST_TERMS:
            m, weights = _stretch(m, *_window(log_term, np.broadcast_to(n, scale.shape)))
        return log_sum(log_term(m) + np.log(weights), axis=0).sum(axis=1).T


def _stretch(steps: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Points and weights that stand for a sum over every m from `low` to `high`.

    They are the terms themselves at each end, and spread out smoothly in the middle, where a sum
    is as good as an integral.
    """
    extra, width = np.maximum(high - low - steps[-1], 0), len(steps) / 32
    share = expit((steps - steps.mean()) / width)
    return low + steps + extra * (share - share[0]), 1 + extra * share * (1 - share) / width


def _window(log_term: Function, most: Array) -> tuple[Array, Array]:
    """The range of m outside which the terms, which have one peak, are negligible."""
    low, high = 0 * most, most
    # Each round narrows a range that is far too wide by a factor of 8.
    for _ in range(int(np.log2(most.max()) / 3) + 1):
        m, step = np.linspace(low, high, 17, retstep=True)
        terms = log_term(m)
        kept = np.where(terms < terms.max(axis=0) - LOST, np.nan, m)
        low = np.floor(np.nanmin(kept, axis=0) - step).clip(low)
        high = np.ceil(np.nanmax(kept, axis=0) + step).clip(0, high)
    return low, high
