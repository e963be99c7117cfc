"""The exact posterior of the signal, under flat priors on it and on every measured rate.

Given the subsidiary counts, a channel's signal and background events are each negative binomial,
or Poisson where the rate is known. Their sum gives the density, and one integral is left.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import gammaln, ndtri_exp, roots_legendre, xlogy

from confdist.checks import Array
from confdist.distribution import Distribution
from confdist.likelihood.failures import quietly
from confdist.likelihood.linalg import Mask, pick
from confdist.models.channels import Channels

_MOST_TERMS = 200
_CELLS = 300_000


def _unit_rule(size: int) -> tuple[Array, Array]:
    nodes, weights = roots_legendre(size)
    return (nodes + 1) / 2, weights / 2


_NODES, _WEIGHTS = _unit_rule(48)
_SPLITS, _SPLIT_WEIGHTS = _unit_rule(_MOST_TERMS)


class FlatPosteriors:
    """The posterior of each row of `y`."""

    def __init__(self, model: Channels, y: Array) -> None:
        self.model, self.y = model, y
        n, b, epsilon = model.split(y)
        t, u = model.background.exposure, model.acceptance.exposure
        # The density falls off as s to the power of −decay.
        self.decay = np.full(1, np.inf) if u is None else (epsilon + 1).sum(axis=1)
        mean_b, mean_epsilon = b if t is None else (b + 1) / t, epsilon + (u is not None)
        mean_epsilon = mean_epsilon if u is None else mean_epsilon / u
        # Where it lies and how wide it is, by weighted least squares. Only roughly needed.
        self.centre = np.zeros(len(y))
        for _ in range(4):
            signal = mean_epsilon * self.centre[:, None]
            variance = np.maximum(signal + mean_b, n) + 1 / model.count
            variance = variance + (0 if t is None else mean_b / t)
            variance = variance + (0 if u is None else signal**2 / (epsilon + 1))
            precision = (mean_epsilon**2 / variance).sum(axis=1)
            excess = (mean_epsilon * (n - mean_b) / variance).sum(axis=1) / precision
            self.centre = np.maximum(excess, 0)
        self.width = 2 / np.sqrt(precision) / (1 + np.maximum(-excess, 0) * np.sqrt(precision) / 2)
        self._log_total = np.logaddexp(*(self._tail(self.centre, side) for side in (-1, 1)))

    def scores(self, x: Array) -> Array:
        """The normal score at x, from whichever tail lies away from the bulk."""
        x = np.broadcast_to(x, max(len(x), len(self.y)))
        side = np.where(x < self.centre + self.width / 4, -1, 1)
        score = -side * ndtri_exp(np.minimum(self._tail(x, side) - self._log_total, 0))
        return np.where(self.decay > 1, np.where(x > 0, score, -np.inf), np.nan)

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
        if u is None:
            log_rate, log_none = np.log(epsilon * s), -epsilon * s
        else:
            log_rate, log_none = (
                -np.log1p(u[:, None] / s),
                -(epsilon + 1) * np.log1p(s / u[:, None]),
            )

        def log_term(m: Array) -> Array:
            rest = np.maximum(n - m, -0.5)
            ways = (
                -gammaln(m + 1) - gammaln(rest + 1) + (0 if u is None else gammaln(epsilon + 1 + m))
            )
            if t is None:
                ways = ways + xlogy(np.maximum(rest, 0), b)
            else:
                ways = ways + gammaln(b + 1 + rest) - rest * np.log1p(t[:, None])
            return np.where(m <= n + 0.5, ways, -np.inf) + m * np.maximum(log_rate, -1e200)

        if n.max() < _MOST_TERMS:
            terms = log_term(np.arange(n.max() + 1))
        else:
            low, high = _window(log_term, np.broadcast_to(n, log_rate.shape), b, t is None)
            m, span = low + np.arange(_MOST_TERMS), high - low + 1
            # A long run of terms is smooth, and its sum is an integral.
            long = span > _MOST_TERMS
            m = np.where(long, low - 0.5 + span * _SPLITS, m)
            terms = log_term(m) + np.where(long, np.log(span * _SPLIT_WEIGHTS), 0)
        return (_log_sum(terms) + log_none[..., 0]).sum(axis=2)


def _window(
    log_term: Callable[[Array], Array], n: Array, b: Array, known: bool
) -> tuple[Array, Array]:
    """The range of m outside which the terms, which are log-concave, are negligible."""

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
    top = terms.max(axis=-1)
    return np.where(
        np.isfinite(top), top + np.log(np.exp(terms - top[..., None]).sum(axis=-1)), top
    )


class ExactPosterior(Distribution):
    tolerance = 1e-10

    @quietly
    def __init__(self, model: Channels, notes: Sequence[str] = ()) -> None:
        self._posterior = FlatPosteriors(model, model.y[None])
        super().__init__(
            method="exact posterior (flat prior)",
            center=self._posterior.centre[0] + self._posterior.width[0] / 4,
            scale=self._posterior.width[0] / 2,
            support=(0, np.inf),
            name="signal",
            notes=notes,
        )

    @quietly
    def _score(self, x: Array) -> Array:
        return self._posterior.scores(x)
