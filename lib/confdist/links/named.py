"""The Laplace, Fisher and uniform links, from normal scores to a normal score.

Each forms g_c, and then its null distribution's smaller tail, in logs. For a prior and one source
of data, that has a closed form. Three or more sources need an integral. The largest weight is 1.
"""

import numpy as np
from scipy.special import exprel, gammaln, log_ndtr, ndtr, ndtri_exp

from confdist._numerics.arrays import Array
from confdist._numerics.weighted_sums import (
    exponential_sum_scores,
    laplace_log_tail,
    uniform_sum_log_cdf,
)

#: Below this, the first term that the series leaves out is under 1e-11.
_SERIES = 3e-6


def laplace_scores(scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ F₀⁻¹(Hᵢ), for the standard Laplace F₀."""
    total = (weights * np.sign(scores) * -(np.log(2) + log_ndtr(-np.abs(scores)))).sum(axis=0)
    x = np.abs(total)
    if len(weights) == 2:
        small = weights.min(axis=0)
        log_tail = np.log1p(small / (1 + small) * _two_term_excess(x, small)) - x - np.log(2)
    else:
        log_tail = laplace_log_tail(x, weights)
    return -np.sign(total) * ndtri_exp(log_tail)


def fisher_scores(scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ log Hᵢ."""
    k, weights = len(scores), np.broadcast_to(weights, scores.shape)
    x = -(weights * log_ndtr(scores)).sum(axis=0)
    z, correction = np.empty(len(x)), x * (1 / weights).sum(axis=0) / (k + 1)

    # When every Hᵢ is near 1, x may underflow, and the first terms of a series are exact enough.
    near = correction < _SERIES
    high = scores[:, near]
    # This is log(−log H), as −log H is 1 − H times a factor that rounds to 1 far out.
    log_terms = log_ndtr(-high) - np.log(exprel(log_ndtr(high)))
    log_weights = np.log(weights[:, near])
    log_x = np.logaddexp.reduce(log_weights + log_terms, axis=0)
    z[near] = -ndtri_exp(k * log_x - gammaln(k + 1) - log_weights.sum(axis=0) - correction[near])

    x, weights = x[~near], weights[:, ~near]
    if k == 2:
        z[~near] = ndtri_exp(np.log1p(_two_term_excess(x, weights.min(axis=0))) - x)
    else:
        z[~near] = exponential_sum_scores(x, weights)
    return z


def _two_term_excess(x: Array, small: Array) -> Array:
    """eˣ·P(E₁ + small·E₂ > x) − 1, for standard exponentials and small ≤ 1."""
    return x * exprel(-x * (1 - small) / small)


def uniform_scores(scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ Hᵢ."""
    # The sum is symmetric, so work from its nearer end.
    side = np.where((weights * (ndtr(scores) - 0.5)).sum(axis=0) > 0, -1, 1)
    log_weights = np.log(weights)
    log_x = np.logaddexp.reduce(log_weights + log_ndtr(side * scores), axis=0)
    # Below the smallest weight the region is a simplex.
    log_tail = len(scores) * log_x - gammaln(len(scores) + 1) - log_weights.sum(axis=0)
    rest = log_x > log_weights.min(axis=0)
    x, weights = np.exp(log_x[rest]), np.broadcast_to(weights, scores.shape)[:, rest]
    if len(scores) == 2:
        log_tail[rest] = np.log(x - weights.min(axis=0) / 2)
    else:
        log_tail[rest] = uniform_sum_log_cdf(x, weights)
    return side * ndtri_exp(log_tail)
