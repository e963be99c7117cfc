"""The Laplace and Fisher links, whose null distributions are weighted sums of exponentials.

SciPy has only the case of equal weights, as `stats.gamma`.
Partial fractions cancel catastrophically when weights are close. Two terms have a stable
closed form. More are handled by inverting the moment generating function along a contour
through its saddlepoint, which keeps the relative error small however far out the tail is
(Rice 1980).
"""

import numpy as np
from scipy.special import exprel, gammaln, log_ndtr, ndtri_exp

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.roots import find_roots

_LOG_2 = np.log(2)
# The contour is a hyperbola that leans 22.5° from the vertical, midway between the limits
# of convergence. The trapezoid rule's error is then about exp(−π²/(4·step)).
_LEAN = np.tan(np.pi / 8)
_STEP = 0.08
#: Below this, the first term that the series leaves out is under 1e-11.
_SERIES = 3e-6
#: The contour need only pass within this many of the integrand's widths of the saddlepoint.
_NEAR_SADDLE = 0.05
#: Above this score, −log Φ(z) is Φ(−z) to machine precision.
_HIGH = 8
#: The saddlepoint search stays this far from a pole. The integral stops at terms this small.
_OFF_POLE, _NEGLIGIBLE = 1e-9, 1e-15
#: A product of this many factors cannot overflow.
_FACTORS = 32
_NODE_BLOCKS = _STEP * (np.arange(240) + 0.5).reshape(-1, 20)


def laplace_scores(scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ F₀⁻¹(Hᵢ), for the standard Laplace F₀."""
    total = (weights * np.sign(scores) * -(_LOG_2 + log_ndtr(-np.abs(scores)))).sum(axis=0)
    x = np.abs(total)
    if len(weights) == 2:
        small = weights.min(axis=0)
        log_tail = np.log1p(small / (1 + small) * _two_term_excess(x, small)) - x - _LOG_2
    else:
        poles = np.concatenate([1 / weights, -1 / weights])
        log_tail = _log_tail(x, np.broadcast_to(poles, (len(poles), len(x))), upper=True)
    return -np.sign(total) * ndtri_exp(log_tail)


def fisher_scores(scores: Array, weights: Array) -> Array:
    """Combine by g_c = Σ wᵢ log Hᵢ."""
    k, weights = len(scores), np.broadcast_to(weights, scores.shape)
    x = -(weights * log_ndtr(scores)).sum(axis=0)
    z, correction = np.empty(len(x)), x * (1 / weights).sum(axis=0) / (k + 1)

    # When every Hᵢ is near 1, x may underflow, and the first terms of a series are exact enough.
    near = correction < _SERIES
    high = scores[:, near]
    log_terms = np.where(high > _HIGH, log_ndtr(-high), np.log(-log_ndtr(high.clip(None, _HIGH))))
    log_weights = np.log(weights[:, near])
    log_x = np.logaddexp.reduce(log_weights + log_terms, axis=0)
    z[near] = -ndtri_exp(k * log_x - gammaln(k + 1) - log_weights.sum(axis=0) - correction[near])

    if k == 2:
        rest = x[~near]
        z[~near] = ndtri_exp(np.log1p(_two_term_excess(rest, weights.min(axis=0)[~near])) - rest)
        return z
    upper = x >= weights.sum(axis=0)
    for side, chosen in [(1, upper), (-1, ~upper & ~near)]:
        log_tail = _log_tail(x[chosen], 1 / weights[:, chosen], upper=side > 0)
        z[chosen] = side * ndtri_exp(log_tail)
    return z


def _two_term_excess(x: Array, small: Array) -> Array:
    """eˣ·P(E₁ + small·E₂ > x) − 1, for standard exponentials and small ≤ 1."""
    return x * exprel(-x * (1 - small) / small)


def _log_tail(x: Array, poles: Array, *, upper: bool) -> Array:
    """One log tail of Σ Eⱼ/poleⱼ at x ≥ 0, where the smallest positive pole is 1.

    The tail is the integral of Π(1 − t/poleⱼ)⁻¹ e^(−tx)/t over a contour that crosses the real
    axis just left of an anchor: the pole at 1 for the upper tail, and 0 for the lower.
    """
    anchor = float(upper)
    offsets = np.concatenate([poles, np.zeros((1, len(x)))]) - anchor

    def imbalance(nearness: Array, rows: Rows) -> Array:
        slopes = 1 / (offsets[:, rows] + 1 / nearness)
        return (slopes.sum(axis=0) - x[rows]) / np.sqrt((slopes**2).sum(axis=0))

    # The saddlepoint is found as its inverse distance from the anchor, which keeps its digits.
    low = np.maximum(x / len(offsets), anchor * (1 + _OFF_POLE))
    high = x + anchor * 2 * len(offsets)
    gap = 1 / find_roots(imbalance, low, high, ftol=_NEAR_SADDLE)
    distances = offsets + gap
    width = 1 / np.sqrt((1 / distances**2).sum(axis=0))
    log_height = -np.log(np.abs(distances[:-1] / poles)).sum(axis=0) - (anchor - gap) * x
    area = _contour_area(width / distances, width * x)
    return log_height + np.log(area * width / np.abs(distances[-1]))


def _contour_area(slopes: Array, rate: Array) -> Array:
    """(1/2πi) ∫ Π(1 − slopeⱼ·s)⁻¹ e^(−rate·s) ds along the hyperbola through s = 0."""
    area, rows = np.zeros(len(rate)), np.arange(len(rate))
    for u in _NODE_BLOCKS:
        s, ds = _LEAN * (np.cosh(u) - 1) + 1j * np.sinh(u), _LEAN * np.sinh(u) + 1j * np.cosh(u)
        # Logarithms are slow and products overflow, so take logarithms of short products.
        factors = 1 - slopes[:, rows, None] * s
        products = np.multiply.reduceat(factors, np.arange(0, len(slopes), _FACTORS), axis=0)
        terms = np.exp(-np.log(products).sum(axis=0) - rate[rows, None] * s) * ds
        area[rows] += terms.imag.sum(axis=1)
        rows = rows[np.abs(terms[:, -1]) > _NEGLIGIBLE]
        if not rows.size:
            break
    return area * _STEP / np.pi
