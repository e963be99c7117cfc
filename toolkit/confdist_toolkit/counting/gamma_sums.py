"""The tails of a weighted sum of channels, with neither a fit nor a random draw.

The chance of fewer than n Poisson events is the chance that a gamma variable with shape n exceeds
their mean. A measured rate is averaged over the gamma distribution that its count gives it, so that
with one such rate each tail is a conditional p-value. Every tail is therefore the chance that one
sum of gammas exceeds another. The names are those of `channels`: t and u are the exposures.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.tolerances import TINY
from confdist_toolkit._numerics.outcomes import chances_between
from confdist_toolkit._numerics.saddlepoint import score_below_zero
from confdist_toolkit.calibration import ALIKE_LEVEL, CHANNEL_VARIATION

#: An added count's weight takes this share from the mean weight. With no events, a limit would
#: otherwise ignore all backgrounds but one, and rounding could make it seem to rise with them.
_TRACE = 1e-5

#: n, y and z, with a row for each data set and a column for each channel.
Counts = tuple[Array, Array, Array]


class Gammas(NamedTuple):
    """A sum of gamma variables for each data set, with a row for each and a column for each term.

    A term's variance is its `mean` times its `scale`, so a known term has next to no scale.
    """

    mean: Array
    scale: Array

    def plus_one(self) -> Gammas:
        """With one more count, which has the top weight."""
        top = ((1 - _TRACE) * self.scale.max(axis=1) + _TRACE * self.scale.mean(axis=1))[:, None]
        return Gammas(np.hstack([self.mean, top]), np.hstack([self.scale, top]))

    def pooled(self, unit: Array | float = 1.0) -> Gammas:
        """One gamma with the sum's mean and variance (Fay and Feuer, 1997), in a new unit."""
        mean, variance = np.sum([self.mean, self.mean * self.scale], axis=2, keepdims=True)
        return Gammas(mean / unit, np.fmax(variance / mean / unit, TINY))


def signal_chances(counts: Counts, t: Array, u: Array, signal: Array) -> Array:
    """Rows: log P(N < n), log P(N = n) and log P(N > n). There is one data set, or one signal.

    P(N > n) allows for one more event, and P(N ≥ n) for one more of each subsidiary count. A gamma
    grows with its shape, so both fall with each event and rise with each count of background.
    """
    # A lone channel has no others to differ from.
    spread = CHANNEL_VARIATION * (1 - 1 / len(t))
    events, *rates = weighted(counts, t, u, signal[:, None].clip(0), spread)
    above = -score_of_fewer(events.plus_one(), *rates)
    at_least = -score_of_fewer(events, *(rate.plus_one() for rate in rates))
    return chances_between(above, np.where(events.mean.any(axis=1), at_least, np.inf))


def weighted(counts: Counts, t: Array, u: Array, s: Array, spread: Any = None) -> list[Gammas]:
    """The events, the background and the signal s, under the weights that test s best.

    Weights from noisy subsidiary counts would favour the channels whose counts were lucky. So a
    count is weighted as if it were one less. Since E[z f(z − 1)] = E[z] E[f(z)] for a Poisson z,
    the events' sum then has just the mean that the rates' sums estimate.
    """
    n, y, z = counts
    (b, b_less), (epsilon, less) = _shrunk(y, t, spread), _shrunk(z, u, spread)

    def weights(b: Array, epsilon: Array) -> Array:
        """A channel's acceptance, over the variance of its events less their estimated mean."""
        # The floor stays far above one count of a known rate, which must have no weight.
        return epsilon / (b * (1 + 1 / t) + s * epsilon * (1 + s / u) + np.sqrt(TINY))

    scales = weights(b, epsilon), weights(b_less, epsilon) / t, s * weights(b, less) / u
    full = np.broadcast_arrays(*scales, n)[:-1]
    return [Gammas(count * scale, scale) for count, scale in zip(counts, full, strict=True)]


def _shrunk(counts: Array, exposure: Array, spread: Any) -> tuple[Array, Array]:
    """Rates that are pulled towards their pooled value, and the same from one count less.

    `spread` is the rates' squared coefficient of variation. If None, it is what the counts prove.
    """
    total = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    pooled = total / exposure.sum()
    expected = pooled * exposure
    if spread is None:
        chi2 = np.square(counts - expected) @ (1 / exposure)[:, None] / pooled
        spread = np.maximum(chi2 - chdtri(max(len(exposure) - 1, 1), ALIKE_LEVEL), 0) / total
    rates = pooled / (1 + spread * expected)
    return rates * (1 + spread * counts), rates * (1 + spread * np.maximum(counts - 1, 0))


def score_of_fewer(events: Gammas, *rates: Gammas) -> Array:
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
