"""A weighted sum of uniforms: the uniform link's null distribution for three or more sources.

SciPy has only the case of equal weights, as `stats.irwinhall`.
Inclusion–exclusion has 2ᵏ terms and cancels when weights differ widely. Fourier inversion
converges slowly when a few weights dominate. So each does the part that the other cannot.
With Iⱼ(y) = E(y − R)₊ʲ/j! for a sum R, the distribution function is I₀, and taking the largest
term w·U out of R turns Iⱼ(y) into (Iⱼ₊₁(y) − Iⱼ₊₁(y − w))/w. Terms are taken out until y is
past all that remains, where Iⱼ is a polynomial, or until the inversion converges quickly.
"""

import math

import numpy as np
from scipy.special import bernoulli, exprel

from confdist._numerics.arrays import Array, Rows, blocks
from confdist._numerics.roots import find_roots

#: Each term taken out doubles the work, and after this many the inversion is always quick.
_MOST_TAKEN_OUT = 8
_BERNOULLI = bernoulli(_MOST_TAKEN_OUT)
# The trapezoid rule's step, in inverse standard deviations, puts aliases 32 of them away.
_STEP = 2 * np.pi / 32
#: Nodes are added this many at a time, until the integrand is below this.
_BLOCK, _NEGLIGIBLE = 48, 1e-14
#: Inversion is quick if the log of the transform has fallen by the second number at the first,
#: a frequency in inverse SDs.
_REACH, _DECAYED = 150, 30
#: The sum is sub-Gaussian, so less than 1e-17 of it lies this many SDs above its mean.
_TOP = 9
#: The line need only pass within this many of the integrand's widths of the saddlepoint.
_NEAR_SADDLE = 0.05
#: Below this exponential tilt, a term's moments hardly change, and their formulas lose accuracy.
_LEAST_TILT = 1e-3


def uniform_sum_log_cdf(x: Array, weights: Array) -> Array:
    """log P(Σ wᵢUᵢ ≤ x), for x up to the mean."""
    weights = -np.sort(-weights, axis=0)
    y, column, sign = x, np.arange(len(x)), np.ones(len(x))
    columns, signs, logs = [], [], []
    for order in range(min(len(weights), _MOST_TAKEN_OUT) + 1):
        rest = weights[order:]
        total, sd = rest.sum(axis=0), np.sqrt((rest**2).sum(axis=0) / 12)
        past = y >= np.minimum(total, total / 2 + _TOP * sd)[column]
        done = past | _inverts_quickly(rest, sd, order)[column]
        log_value = np.empty(len(y))
        log_value[past] = _log_polynomial(y[past], rest[:, column[past]], order)
        hard = np.flatnonzero(done & ~past)
        for part in blocks(len(hard), 4 * _BLOCK * len(rest)):
            rows = hard[part]
            log_value[rows] = _log_inverse(y[rows], rest[:, column[rows]], order=order)
        columns.append(column[done])
        signs.append(sign[done])
        logs.append(log_value[done] - np.log(weights[:order]).sum(axis=0)[column[done]])
        if done.all():
            break
        y, column, sign = y[~done], column[~done], sign[~done]
        shifted = y - rest[0, column]
        alive = shifted > 0
        y, sign = np.append(y, shifted[alive]), np.append(sign, -sign[alive])
        column = np.append(column, column[alive])

    column, sign, log_term = np.concatenate(columns), np.concatenate(signs), np.concatenate(logs)
    largest = np.full(len(x), -np.inf)
    np.maximum.at(largest, column, log_term)
    return largest + np.log(np.bincount(column, sign * np.exp(log_term - largest[column])))


def _inverts_quickly(weights: Array, sd: Array, order: int) -> np.ndarray:
    """Whether the transform soon becomes negligible."""
    if order + len(weights) <= _MOST_TAKEN_OUT or order == _MOST_TAKEN_OUT:
        return np.full(len(sd), order == _MOST_TAKEN_OUT)
    decay = np.log1p((_REACH * weights / sd) ** 2 / 12).sum(axis=0) / 2
    return decay + order * math.log(_REACH / 3) > _DECAYED


def _log_polynomial(y: Array, weights: Array, order: int) -> Array:
    """log E(y − R)ʲ/j! for j = `order`, from the central moments of R, by way of its cumulants."""
    distance = y - weights.sum(axis=0) / 2
    even = range(2, order + 1, 2)
    cumulants = {r: _BERNOULLI[r] / r * ((weights / distance) ** r).sum(axis=0) for r in even}
    moments = {0: np.ones(len(y))}
    for r in even:
        terms = [math.comb(r - 1, s - 1) * cumulants[s] * moments[r - s] for s in even[: r // 2]]
        moments[r] = np.sum(terms, axis=0)
    series = np.sum([math.comb(order, r) * moment for r, moment in moments.items()], axis=0)
    return order * np.log(distance) + np.log(series) - math.lgamma(order + 1)


def _log_inverse(y: Array, weights: Array, *, order: int) -> Array:
    """log Iⱼ(y), by inverting its Laplace transform on the vertical through the saddlepoint."""
    weights, power = weights / y, order + 1

    def tilted(rate: Array, rows: np.ndarray | slice = slice(None)) -> tuple[Array, Array]:
        """The means and variances of the terms under the weight e^(−rate·R)."""
        w = weights[:, rows]
        a = np.maximum(w * rate, _LEAST_TILT)
        odds = np.exp(-a) / -np.expm1(-a)
        return w * (1 / a - odds), w**2 * (1 / a**2 - odds * (1 + odds))

    def imbalance(length: Array, rows: Rows) -> Array:
        means, variances = tilted(1 / length, rows)
        excess = means.sum(axis=0) + power * length - 1
        return excess / np.sqrt(variances.sum(axis=0) + power * length**2)

    low, high = np.full(len(y), 1 / (len(weights) + power)), np.full(len(y), 1 / power)
    rate = 1 / find_roots(imbalance, low, high, ftol=_NEAR_SADDLE)
    variances = tilted(rate)[1]
    step = _STEP / np.sqrt(variances.sum(axis=0) + power / rate**2)
    heights = exprel(-weights * rate)

    area, rows, nodes = np.zeros(len(y)), np.arange(len(y)), np.arange(_BLOCK) + 0.5
    while rows.size:
        t = step[rows, None] * nodes
        s = rate[rows, None] + 1j * t
        exponent = -weights[:, rows, None] * s
        transform = (np.expm1(exponent) / (exponent * heights[:, rows, None])).prod(axis=0)
        kernel = np.exp(1j * t) * (rate[rows, None] / s) ** power
        area[rows] += (transform * kernel).real.sum(axis=1)
        # The transform has zeros, so stop by a bound on it rather than by its last value.
        bound = np.exp(-np.log1p(variances[:, rows] * t[:, -1] ** 2).sum(axis=0) / 2)
        rows, nodes = rows[bound * np.abs(kernel[:, -1]) > _NEGLIGIBLE], nodes + _BLOCK
    log_height = rate + np.log(heights).sum(axis=0) - power * np.log(rate)
    return log_height + np.log(area * step / np.pi) + order * np.log(y)
