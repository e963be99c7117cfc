"""The exact posterior of the signal, under flat priors on it and on every measured rate.

Given the subsidiary counts, a channel's signal and background events are each negative binomial,
or Poisson where the rate is known. Their sum gives the density, and one integral is left.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, ndtri_exp, roots_legendre, xlogy

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.linalg import pick
from confdist.distribution import Distribution
from confdist.likelihood.failures import quietly
from confdist.models.counting.channels import Channels

_MOST_TERMS = 200
_END_TERMS = 8
_OFFSETS = np.append(0, 2.0 ** np.arange(-28, 8))
_CELLS = 300_000


def _unit_rule(size: int) -> tuple[Array, Array]:
    nodes, weights = roots_legendre(size)
    return (nodes + 1) / 2, weights / 2


_NODES, _WEIGHTS = _unit_rule(48)
_SPLITS, _SPLIT_WEIGHTS = _unit_rule(_MOST_TERMS - 2 * _END_TERMS)


class FlatPosteriors:
    """The posterior of each row of `y`. A measured rate's prior adds `extra` to its count."""

    def __init__(self, model: Channels, y: Array, extra: float = 1.0) -> None:
        self.model, self.y, self.extra = model, y, extra
        counts, measured = model.split(y)[2], model.acceptance.exposure is not None
        # The density falls off as s to the power of −decay.
        self.decay = (counts + extra).sum(axis=1) if measured else np.full(1, np.inf)
        # The profile likelihood shows where the posterior lies, and roughly how wide it is.
        with_prior = y + extra * (np.arange(y.shape[1]) >= model.count)
        self.centre = model.best_signal(with_prior)
        offsets = np.outer(self.centre + model.rough_signal(y), _OFFSETS)
        heights = model.profile(self.centre[:, None] + offsets, with_prior)
        heights[:, -1] = -np.inf
        beyond = (heights < heights[:, :1] - 1.5).argmax(axis=1)
        self.width = offsets[np.arange(len(y)), beyond]
        self._log_total = np.logaddexp(*(self._tail(self.centre, side) for side in (-1, 1)))

    def scores(self, x: Array) -> Array:
        """The normal score at x, from whichever tail lies away from the bulk."""
        x = np.broadcast_to(x, max(len(x), len(self.y)))
        side = np.where(x < self.centre + self.width / 4, -1, 1)
        score = -side * ndtri_exp(np.minimum(self._tail(x, side) - self._log_total, 0))
        return np.where(self.decay > 1.5, np.where(x > 0, score, -np.inf), np.nan)

    def _tail(self, x: Array, side: Array | int) -> Array:
        """The log mass on one side of x, by Gauss's rule in v, where s = x ± width · v/(1 − v)."""
        distance = np.abs(x - self.centre)
        width = self.width / (1 + distance / self.width) + 2 * distance / self.decay
        width = np.where(
            side > 0, np.maximum(width, 1e-9 * x), self.width / (1 + distance / self.width / 4)
        )
        top = np.where(side > 0, 1, x / (x + width))
        v = top[:, None] * _NODES
        s = x[:, None] + (side * width)[:, None] * v / (1 - v)
        rows = max(1, _CELLS // (len(_NODES) * self.model.count * 30))
        log_density = np.vstack(
            [
                self._log_density(s[first : first + rows], pick(self.y, slice(first, first + rows)))
                for first in range(0, len(s), rows)
            ]
        )
        return _log_sum(log_density + np.log(_WEIGHTS / (1 - v) ** 2)) + np.log(top * width)

    def _log_density(self, s: Array, y: Array) -> Array:
        """Axes: row, point, channel, and the number m of events that are signal."""
        n, b, epsilon = (part[:, None, :, None] for part in self.model.split(y))
        t, u = self.model.background.exposure, self.model.acceptance.exposure
        s = s[:, :, None, None]
        z, y = epsilon + self.extra, b + self.extra
        if u is None:
            log_rate, log_none = np.log(epsilon * s), -epsilon * s
        else:
            log_rate, log_none = -np.log1p(u[:, None] / s), -z * np.log1p(s / u[:, None])

        def log_term(m: Array) -> Array:
            rest = np.maximum(n - m, 0)
            ways = -gammaln(m + 1) - gammaln(rest + 1) + (0 if u is None else gammaln(z + m))
            ways += xlogy(rest, b) if t is None else gammaln(y + rest) - rest * np.log1p(t[:, None])
            return np.where(m <= n, ways, -np.inf) + m * np.maximum(log_rate, -1e200)

        if n.max() < _MOST_TERMS:
            terms = log_term(np.arange(n.max() + 1))
        else:
            m, weights = _summation_rule(
                *_window(log_term, np.broadcast_to(n, log_rate.shape), b, t is None)
            )
            terms = log_term(m) + np.log(weights)
        return (_log_sum(terms) + log_none[..., 0]).sum(axis=2)


def _summation_rule(low: Array, high: Array) -> tuple[Array, Array]:
    """Points and weights for a sum over m. The middle of a long run is smooth, so an integral."""
    span, ends = high - low + 1 - 2 * _END_TERMS, np.arange(_END_TERMS)
    # The cosine crowds the points towards both ends, where a small count makes the terms steep.
    middle = low + _END_TERMS - 0.5 + span * (1 - np.cos(np.pi * _SPLITS)) / 2
    points = np.concatenate([low + ends, high - ends, middle], axis=-1)
    weights = np.ones(points.shape)
    weights[..., 2 * _END_TERMS :] = span * np.pi / 2 * np.sin(np.pi * _SPLITS) * _SPLIT_WEIGHTS
    long = high - low >= _MOST_TERMS
    return np.where(long, points, low + np.arange(_MOST_TERMS)), np.where(long, weights, 1)


def _window(
    log_term: Callable[[Array], Array], n: Array, b: Array, known: bool
) -> tuple[Array, Array]:
    """The range of m outside which the terms, which have one peak, are negligible."""

    def first(is_past: Callable[[Array], Mask], low: Array, high: Array) -> Array:
        while (low < high).any():
            middle = (low + high) // 2
            past = is_past(middle) | (low >= high)
            low, high = np.where(past, low, middle + 1), np.where(past, middle, high)
        return low

    least = np.where(known & (b == 0), n, 0)
    peak = first(lambda m: log_term(m + 1) <= log_term(m), least, n)
    floor = log_term(peak) - 36
    return first(lambda m: log_term(m) > floor, least, peak), first(
        lambda m: log_term(m + 1) <= floor, peak, n
    )


def _log_sum(terms: Array) -> Array:
    """`logsumexp` on the last axis. SciPy's is slower, and this is the inner loop."""
    top = terms.max(axis=-1)
    return np.where(
        np.isfinite(top), top + np.log(np.exp(terms - top[..., None]).sum(axis=-1)), top
    )


class ExactPosterior(Distribution):
    tolerance = 1e-10

    @quietly
    def __init__(self, model: Channels, extra: float = 1.0) -> None:
        self._posterior = FlatPosteriors(model, model.y[None], extra)
        super().__init__(
            method="exact posterior (flat prior)",
            center=self._posterior.centre[0] + self._posterior.width[0] / 4,
            scale=self._posterior.width[0] / 2,
            support=(0, np.inf),
            name="signal",
        )

    @quietly
    def _score(self, x: Array) -> Array:
        return self._posterior.scores(x)
